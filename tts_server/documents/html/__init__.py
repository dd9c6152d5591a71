"""HTML: a page of its own, a file of an EPUB, or what a Word file is turned into."""
