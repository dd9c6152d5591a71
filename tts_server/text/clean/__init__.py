"""The steps that rewrite one sentence from what is written into what is said. `wording.py` runs them in order."""
