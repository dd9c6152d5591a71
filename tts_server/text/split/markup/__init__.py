"""Reads the markup that can reach beyond a sentence, as text arrives: code, HTML and links."""
