"""The reader of PDF files that have text."""
