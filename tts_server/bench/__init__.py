"""Load a running server as its listeners would, and measure what they would hear."""
