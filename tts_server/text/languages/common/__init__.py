"""The parts that every language but English is built from: a table of words, a grammar, and rules that use both."""
