"""The engines, which turn one segment of text into audio. Start with `base` and `registry`."""
