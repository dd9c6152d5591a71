"""Orpheus's tokens from vLLM's AsyncLLMEngine, in child processes that live and die with this one.

`source`, `preflight`, `arguments`, `weights`, `adapters`, `attention`, `process` and `log` run in the service, and
import neither vLLM nor torch. `host`, `driver` and `whole_frames` run in its child, the host, and `messages` passes
between the two. `runners`, `output_layer` and `sampler` run in vLLM's worker.
"""
