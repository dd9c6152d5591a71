"""The voices, as Cartesia lists them."""

from typing import Annotated

from fastapi import APIRouter, Query, Request
from pydantic import BaseModel

from tts_server.api.dialects.cartesia.messages import CartesiaErrorBody
from tts_server.api.errors import documented
from tts_server.api.transport.requests import service_of
from tts_server.engines.voices import Voice, resolve_voice

router = APIRouter(prefix="/voices", responses=documented(400, 404, body=CartesiaErrorBody))


class CartesiaLocale(BaseModel):
    locale: str
    is_native: bool = True


class CartesiaVoice(BaseModel):
    id: str
    name: str
    language: str
    locales: list[CartesiaLocale]
    description: str = ""
    tagline: str = ""
    created_at: str = "1970-01-01T00:00:00Z"
    is_owner: bool = False
    access: str = "public"
    visibility: str = "all"


class CartesiaVoicePage(BaseModel):
    data: list[CartesiaVoice]
    has_more: bool


@router.get("")
async def list_cartesia_voices(
    request: Request,
    limit: Annotated[int, Query(ge=1)] = 100,
    starting_after: str | None = None,
    ending_before: str | None = None,
) -> CartesiaVoicePage:
    """A page of voices. The SDK asks for the next until one is empty. Filters are ignored."""
    voices = service_of(request).engine.voices
    listed = list(voices)
    start = listed.index(voices.find(starting_after)) + 1 if starting_after else 0
    end = listed.index(voices.find(ending_before)) if ending_before else len(listed)
    between = listed[start:end]
    page = between[-limit:] if ending_before else between[:limit]
    return CartesiaVoicePage(data=[*map(_described, page)], has_more=len(page) < len(between))


@router.get("/{voice_id}")
async def get_cartesia_voice(request: Request, voice_id: str) -> CartesiaVoice:
    """One voice, by its name or an alias."""
    voices = service_of(request).engine.voices
    return _described(voices.find(resolve_voice(voices, voice_id)))


def _described(voice: Voice) -> CartesiaVoice:
    locales = [CartesiaLocale(locale=voice.language)]
    return CartesiaVoice(id=voice.name, name=voice.name, language=voice.language, locales=locales)
