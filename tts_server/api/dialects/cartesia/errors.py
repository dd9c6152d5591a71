"""Errors in Cartesia's shapes."""

from typing import Any

from pydantic import BaseModel

from tts_server.api.errors import describe, status_of
from tts_server.errors import TTSError


class CartesiaErrorBody(BaseModel):
    error_code: str
    title: str
    message: str
    request_id: str


def error_body(error: TTSError) -> dict[str, Any]:
    details = describe(error)
    return {"error_code": details.pop("code"), "title": error.code.replace("_", " ").capitalize(), **details}


def error_reply(error: TTSError, context_id: str | None, request_id: str) -> dict[str, Any]:
    """The last reply of its context. It is not marked `done`, which LiveKit would take for a normal end."""
    about = {"type": "error", "context_id": context_id, "request_id": request_id}
    return {**about, "status_code": status_of(error), "done": False, **error_body(error)}
