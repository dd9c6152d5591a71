"""Finds paragraphs, sentences and pauses in text as it arrives, and packs them into segments."""
