"""Orpheus and its relatives: language models that write SNAC codes, run by `vllm` here or on a `remote` server."""
