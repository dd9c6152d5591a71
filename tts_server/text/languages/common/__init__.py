"""What every language but English is built from: a table of words, a grammar, and the rules that use the two."""
