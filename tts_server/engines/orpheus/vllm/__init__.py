"""Orpheus's tokens from vLLM's AsyncLLMEngine, in child processes that live and die with this one.

`source`, `process`, `arguments` and `log` run in the service and import neither vLLM nor torch. `host`, `driver` and
`whole_frames` run in its child, and `runners`, `output_layer` and `sampler` in vLLM's worker. `messages` is what passes
between the first two.
"""
