"""The ways in which a remote server fails."""

from tts_server.errors import EngineError, EngineUnavailable


class NotAnswering(EngineUnavailable):
    """The server is not there, or not ready. Waiting may help."""


class Silent(NotAnswering):
    """The server did not answer in time, or asked for patience: it may only be busy."""


class Misdirected(EngineUnavailable):
    """The server refuses our key, or is no server of Orpheus. Waiting does not help at a first start."""


class Interrupted(EngineError):
    """A request broke off, which may or may not mean that the server is lost."""

    def __init__(self, message: str = "The remote server broke off its reply. Its log may say why.") -> None:
        super().__init__(message)
