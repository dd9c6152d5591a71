"""The vllm engine: Orpheus's tokens from vLLM's AsyncLLMEngine, in child processes that end with this one.

`source`, `preflight`, `weights`, `arguments` and `process` run in the service, and import neither vLLM nor torch.
`host` and `driver` run in its child, the host, and `messages` passes between the two. `scheduler` runs in vLLM's
engine core, and `runners` and `sampler` in its worker.
"""
