"""The timing of words in a segment's audio, and the checks on whether that audio says its text.

`word_timer` gives the best times that are known: the engine's, else the `aligner`'s, else an `estimate`, which fits the
text's `phonetics` to the audio's `envelope`. `checks` judges a take without a model. `captions` and `characters` put
word times into the forms that callers ask for.
"""
