"""What every request passes before a route sees it or its body is read. `app.py` gives their order.

All are plain ASGI, because Starlette's BaseHTTPMiddleware hides a client's leaving from the route.
"""
