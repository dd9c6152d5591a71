"""The connections, requests and replies that all dialects share."""
