"""The sockets and replies that all dialects share."""
