"""What the engines on another server share: its address, HTTP with deadlines, waiting for it, and losing it."""
