"""Errors in ElevenLabs's shapes."""

from typing import Any

from pydantic import BaseModel

from tts_server.api.errors import describe
from tts_server.api.sockets import POLICY_VIOLATION
from tts_server.errors import TTSError

_VENDOR_CODES = {
    "unknown_voice": "voice_not_found",
    "text_too_long": "max_character_limit_exceeded",
    "text_timeout": "input_timeout_exceeded",
}


class ElevenLabsError(BaseModel):
    status: str
    message: str


class ElevenLabsErrorBody(BaseModel):
    detail: ElevenLabsError


def error_body(path: str, error: TTSError) -> dict[str, Any] | None:
    """This dialect's body for `error`, or None if `path` is not one of its routes."""
    if not path.startswith(("/v1/text-to-", "/v2/")):
        return None
    return {"detail": {**describe(error), "status": _vendor_code(error)}}


def error_frame(error: TTSError) -> dict[str, Any]:
    return {**describe(error), "error": _vendor_code(error), "code": POLICY_VIOLATION}


def _vendor_code(error: TTSError) -> str:
    return _VENDOR_CODES.get(error.code, error.code)
