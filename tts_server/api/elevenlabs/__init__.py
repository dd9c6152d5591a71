from typing import Any

from fastapi import APIRouter

from tts_server.errors import TTSError

router = APIRouter()


def error_body(path: str, error: TTSError) -> dict[str, Any] | None:
    """This dialect's body for `error`, or None if `path` is not one of its routes."""
    return None
