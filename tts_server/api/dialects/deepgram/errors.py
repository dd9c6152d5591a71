"""Errors in Deepgram's shapes."""

from typing import Any, Literal

from pydantic import BaseModel

from tts_server.api.errors import describe
from tts_server.errors import TTSError


class DeepgramErrorBody(BaseModel):
    err_code: str
    err_msg: str
    request_id: str


def error_body(error: TTSError) -> dict[str, Any]:
    details = describe(error)
    return {"err_code": details.pop("code"), "err_msg": details.pop("message"), **details}


def problem_frame(kind: Literal["Warning", "Error"], error: TTSError) -> dict[str, Any]:
    """The SDK reads `description`, and LiveKit `warn_msg`."""
    details = describe(error)
    message = details.pop("message")
    return {"type": kind, "description": message, **({"warn_msg": message} if kind == "Warning" else {}), **details}
