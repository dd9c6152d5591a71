"""The load test: it calls a running server as listeners would, and measures what they would hear."""
