"""Orpheus's tokens from vLLM's AsyncLLMEngine, in child processes that live and die with this one.

`source`, `process`, `arguments` and `log` run in the service and import neither vLLM nor torch. `host` and `engine`
run in its child, and `slots` and `output_layer` in vLLM's worker. `messages` is what passes between the first two.
"""
