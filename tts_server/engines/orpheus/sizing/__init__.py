"""The plans of what fits in a device's memory and how fast it runs, made without torch, vLLM or the weights."""
