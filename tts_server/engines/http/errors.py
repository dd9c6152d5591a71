"""The ways in which a remote server fails."""

from collections.abc import Callable

from tts_server.errors import EngineError, EngineUnavailable

Advice = Callable[[int, bytes], str]
"""Gives the fix for a refusal with this status and body. It never quotes the body, which may hold a user's text."""


class NotAnswering(EngineUnavailable):
    """The server is not there, or not ready. Waiting may help."""


class RemoteTimeout(NotAnswering):
    """The server did not answer in time, or asked for patience: it may only be busy."""


class WrongServer(EngineUnavailable):
    """The server refuses our key, or is of the wrong kind. Waiting does not help at a first start."""


class Refused(EngineError):
    """The server turned one request down, or reported that it failed."""

    def __init__(self, message: str, status: int) -> None:
        super().__init__(message)
        self.status = status


class Interrupted(EngineError):
    """A request broke off, which may or may not mean that the server is lost."""

    def __init__(self, message: str = "The remote server broke off its reply. Its log may say why.") -> None:
        super().__init__(message)
