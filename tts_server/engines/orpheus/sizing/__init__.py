"""What fits in a device's memory and how fast it can run, worked out without torch, vLLM or the weights."""
