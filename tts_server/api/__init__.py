"""The HTTP, WebSocket and Wyoming server. `server.py` runs it, and `app.py` puts its routes together."""
