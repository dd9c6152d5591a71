"""The streaming splitter, which finds paragraphs, sentences and pauses in text and packs them into segments."""
