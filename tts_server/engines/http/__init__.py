"""The HTTP client of the engines on another server: its address, deadlines, health checks and reconnecting."""
