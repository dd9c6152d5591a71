"""What the middleware share."""

from abc import ABC, abstractmethod
from dataclasses import dataclass

from starlette.types import ASGIApp, Receive, Scope, Send

OPENING_MESSAGES = {"http.response.start", "websocket.accept", "websocket.http.response.start"}


def route_path(scope: Scope) -> str:
    return str(scope["path"]).removeprefix(scope.get("root_path", "").rstrip("/"))


@dataclass
class Middleware(ABC):
    """Sees each HTTP request and each socket. It refuses one by raising a TTSError."""

    app: ASGIApp

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        await (self.app if scope["type"] == "lifespan" else self.handle)(scope, receive, send)

    @abstractmethod
    async def handle(self, scope: Scope, receive: Receive, send: Send) -> None: ...
