"""The finders of what a paper has for the eye alone: its references, its citations and its tables."""
