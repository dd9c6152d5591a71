"""The remote engine: Orpheus's tokens from another server, with a module for each kind that needs its own."""
