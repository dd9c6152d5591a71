"""Every failure that a user can meet. Each has a stable code, and a message that names the cause and the fix."""

import importlib.util


class TTSError(Exception):
    """Base of all errors of this package. `code` is stable; `retry_after` is in seconds, if waiting can help."""

    code = "internal_error"
    retry_after: float | None = None

    def __init__(self, message: str, *, code: str | None = None) -> None:
        super().__init__(message)
        self.message = message
        if code is not None:
            self.code = code


class TruncationWarning(UserWarning):
    """The model did not finish a segment within its budget, so the segment was cut."""


class MarkupWarning(UserWarning):
    """A streamed text had a wrong tag, which was clamped or passed over."""


class InvalidSettings(TTSError):
    """A setting or a config file is wrong."""

    code = "invalid_settings"


class MissingExtra(TTSError):
    """A package that comes with one of the install's extras is missing."""

    code = "missing_extra"


class ModelUnavailable(TTSError):
    """A model is missing, gated, unreachable or damaged."""

    code = "model_unavailable"


class InvalidInput(TTSError):
    """The request is wrong, and would fail again. `field` names the part at fault, if one is."""

    code = "invalid_request"

    def __init__(self, message: str, *, code: str | None = None, field: str | None = None) -> None:
        super().__init__(message, code=code)
        self.field = field


class TooLarge(InvalidInput):
    """The input is past a stated limit."""

    code = "too_large"


class NotFound(TTSError):
    """The thing asked for does not exist, or is not the caller's."""

    code = "not_found"


class Conflict(TTSError):
    """The thing asked for exists, but its state does not allow this."""

    code = "conflict"


class Unauthorized(TTSError):
    """The key or token is missing, wrong or expired."""

    code = "invalid_api_key"


class Forbidden(TTSError):
    """The request is not allowed from this web page, or with this key or token."""

    code = "origin_not_allowed"


class Overloaded(TTSError):
    """The server or the caller's key has no capacity left just now."""

    code = "overloaded"

    def __init__(self, message: str, *, code: str | None = None, retry_after: float = 1.0) -> None:
        super().__init__(message, code=code)
        self.retry_after = retry_after


class NotReady(TTSError):
    """The server is still starting, or is shutting down."""

    code = "not_ready"
    retry_after = 2.0

    def __init__(self, message: str, *, code: str | None = None, stage: str | None = None) -> None:
        super().__init__(message, code=code)
        self.stage = stage


class StorageError(TTSError):
    """A file or the job store could not be written or read."""

    code = "storage_failed"


class EngineError(TTSError):
    """The engine failed one segment, or could not start."""

    code = "engine_error"


class EngineUnavailable(EngineError):
    """The engine is dead or stalled, so no request can succeed."""

    code = "engine_unavailable"
    retry_after = 2.0


def require_extra(extra: str, *modules: str) -> None:
    """Fail with the install command unless every one of `modules` is installed. Imports none of them."""
    for module in modules:
        if importlib.util.find_spec(module) is None:
            raise MissingExtra(
                f"The package {module} is not installed. It comes with the '{extra}' extra: "
                f'in the tts-server checkout, run pip install ".[{extra}]"'
            )
