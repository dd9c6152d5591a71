"""Errors in ElevenLabs's shapes."""

from typing import Any

from pydantic import BaseModel

from tts_server.api.errors import close_code_of, describe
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


def error_body(error: TTSError) -> dict[str, Any]:
    return {"detail": {**describe(error), "status": _vendor_code(error)}}


def error_frame(error: TTSError) -> dict[str, Any]:
    return {**describe(error), "error": _vendor_code(error), "code": close_code_of(error)}


def _vendor_code(error: TTSError) -> str:
    return _VENDOR_CODES.get(error.code, error.code)
