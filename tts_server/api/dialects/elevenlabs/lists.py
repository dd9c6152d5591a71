"""Voices and models, as ElevenLabs lists them. `GET /v1/voices` is the native route."""

from fastapi import APIRouter, Request
from pydantic import BaseModel

from tts_server.api.dialects.base import MODEL_ID
from tts_server.api.dialects.native.rest import VoiceList, list_voices
from tts_server.engines.voices import Voices

router = APIRouter()


class VoicePage(VoiceList):
    has_more: bool = False
    total_count: int


class ModelLanguage(BaseModel):
    language_id: str
    name: str


class ElevenLabsModel(BaseModel):
    model_id: str = MODEL_ID
    name: str = MODEL_ID
    can_do_text_to_speech: bool = True
    languages: list[ModelLanguage]


def models_for(voices: Voices) -> list[ElevenLabsModel]:
    codes = dict.fromkeys(voice.language for voice in voices)
    return [ElevenLabsModel(languages=[ModelLanguage(language_id=code, name=code) for code in codes])]


@router.get("/v2/voices")
async def search_voices(request: Request) -> VoicePage:
    """All the voices on one page. Filters are ignored."""
    listed = await list_voices(request)
    return VoicePage(voices=listed.voices, total_count=len(listed.voices))
