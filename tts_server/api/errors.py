"""The API's own errors, and the form of any error on the wire: status, close code, headers and native body."""

import json
import math
import re
from collections.abc import Mapping
from typing import Any

from pydantic import BaseModel
from starlette.responses import Response

from tts_server import errors
from tts_server.engines.base import FINAL_STATES
from tts_server.errors import TTSError

# WebSocket close codes.
POLICY_VIOLATION = 1008
SERVICE_RESTART = 1012
TRY_AGAIN_LATER = 1013

# An absolute path of two parts or more, but not a URL or one of the routes.
_PATH = re.compile(r"""(?<![\w:/.\]])(?!/v\d/)(?:~|[A-Z]:)?(?:[/\\][^\s/\\'":,)]*[^\s/\\'":,).]){2,}""")


class ClientGone(Exception):
    """The sign that a client has left, or has stopped reading for too long. No reply can be sent."""


class RequestTimeout(TTSError):
    """The error for a client that is too slow to send its request."""

    code = "request_timeout"


class OutOfOrder(errors.InvalidInput):
    """The error for a socket's message that would be right at another time."""

    code = "out_of_order"


class TooManySockets(errors.Overloaded):
    """The error for a socket that is refused or closed because all sockets are in use."""

    code = "too_many_sockets"


_STATUSES: dict[type[TTSError], int] = {
    errors.InvalidInput: 400,
    errors.Unauthorized: 401,
    errors.Forbidden: 403,
    errors.NotFound: 404,
    RequestTimeout: 408,
    errors.Conflict: 409,
    errors.TooLarge: 413,
    errors.Overloaded: 429,
    errors.EngineError: 502,
    errors.NotReady: 503,
    errors.EngineUnavailable: 503,
    errors.StorageError: 507,
}


class ErrorDetail(BaseModel):
    """An error's stable code, and its message for a person."""

    code: str
    message: str


class ErrorBody(BaseModel):
    """The body of a native error reply."""

    error: ErrorDetail


def status_of(error: TTSError) -> int:
    return next((_STATUSES[kind] for kind in type(error).__mro__ if kind in _STATUSES), 500)


def close_code_of(error: TTSError) -> int:
    if isinstance(error, errors.NotReady) and error.stage in FINAL_STATES:
        return SERVICE_RESTART
    return TRY_AGAIN_LATER if isinstance(error, TooManySockets) else POLICY_VIOLATION


def public_message(error: TTSError) -> str:
    """The message for a client. The server's own failures may name its files, so paths are taken out of those."""
    return _PATH.sub("<path>", error.message) if status_of(error) >= 500 else error.message


def describe(error: TTSError) -> dict[str, Any]:
    detail: dict[str, Any] = {"code": error.code, "message": public_message(error)}
    if error.retry_after is not None:
        detail["retry_after_ms"] = round(error.retry_after * 1000)
    if isinstance(error, errors.NotReady) and error.stage:
        detail["stage"] = error.stage
    return detail


def error_body(error: TTSError) -> dict[str, Any]:
    return {"error": describe(error)}


def error_response(error: TTSError, body: Mapping[str, Any] | None = None) -> Response:
    """The native reply for `error`, or the same status and headers around a dialect's own `body`."""
    headers = {}
    if error.retry_after is not None:
        headers["Retry-After"] = str(math.ceil(error.retry_after))
    if isinstance(error, errors.Unauthorized):
        headers["WWW-Authenticate"] = "Bearer"
    content = json.dumps(body or error_body(error))
    return Response(content, status_of(error), headers, "application/json")


def documented(*statuses: int, body: type[BaseModel] = ErrorBody) -> dict[int | str, dict[str, Any]]:
    """A route's error replies, for the OpenAPI schema."""
    return {status: {"model": body} for status in statuses}


def concerns_one_request(error: TTSError) -> bool:
    """Whether a socket can go on after this error."""
    return isinstance(error, errors.InvalidInput | errors.Overloaded)
