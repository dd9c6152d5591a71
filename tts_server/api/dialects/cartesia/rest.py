"""Cartesia's routes: `POST /tts/bytes`, `POST /tts/sse` and the list of voices."""

from collections.abc import AsyncGenerator
from functools import partial
from typing import Annotated

from fastapi import APIRouter, Query, Request, Response
from pydantic import BaseModel

from tts_server.api.dialects.base import EVENT_STREAM, SPEECH_ERRORS, server_sent_event, wanted_voice
from tts_server.api.dialects.cartesia.messages import (
    CartesiaErrorBody,
    ChunkedGeneration,
    ContextReplies,
    Generation,
    error_reply,
)
from tts_server.api.errors import documented
from tts_server.api.transport.replies import AUDIO_REPLY, spoken_stream
from tts_server.api.transport.requests import json_body, read_json, ready_service_of, service_of, voices_of
from tts_server.engines.voices import Voice
from tts_server.errors import TTSError
from tts_server.speech.utterance import Utterance

speech_router = APIRouter(
    prefix="/tts",
    default_response_class=Response,
    responses=documented(*SPEECH_ERRORS, body=CartesiaErrorBody),
)
voices_router = APIRouter(prefix="/voices", responses=documented(400, 401, 404, body=CartesiaErrorBody))


@speech_router.post("/bytes", openapi_extra=json_body(Generation), responses={200: AUDIO_REPLY})
async def generate_bytes(request: Request) -> Response:
    """Audio as it is made."""
    service = ready_service_of(request)
    body = await read_json(request, Generation)
    await service.look_for_voices([wanted_voice(body.voice)])
    return spoken_stream(request, body.transcript, body.options(service), body.encoding())


@speech_router.post(
    "/sse", openapi_extra=json_body(ChunkedGeneration), responses={200: {"content": {EVENT_STREAM: {}}}}
)
async def generate_events(request: Request) -> Response:
    """Server-sent events of the types chunk and timestamps, and then done or error."""
    service = ready_service_of(request)
    body = await read_json(request, ChunkedGeneration)
    await service.look_for_voices([wanted_voice(body.voice)])
    events = partial(_events, ContextReplies(body.context_id, body.transcript))
    return spoken_stream(request, body.transcript, body.options(service), body.encoding(), events, EVENT_STREAM)


async def _events(replies: ContextReplies, utterance: Utterance) -> AsyncGenerator[bytes, None]:
    has_begun = False
    try:
        async for event in utterance:
            for reply in replies.to(event):
                has_begun = True
                yield server_sent_event(reply)
    except TTSError as error:
        if has_begun:  # Otherwise it can still be an ordinary error reply.
            yield server_sent_event(error_reply(error, replies.context_id, utterance.request.id))
        raise
    yield server_sent_event(replies.done(utterance))


class CartesiaLocale(BaseModel):
    """A locale that a voice speaks."""

    locale: str
    is_native: bool = True


class CartesiaVoice(BaseModel):
    """A voice, with the fields that Cartesia's SDK requires."""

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
    """A page of voices."""

    data: list[CartesiaVoice]
    has_more: bool


@voices_router.get("")
async def list_cartesia_voices(
    request: Request,
    limit: Annotated[int, Query(ge=1)] = 100,
    starting_after: str | None = None,
    ending_before: str | None = None,
) -> CartesiaVoicePage:
    """A page of voices. The SDK asks for the next until one is empty. Filters are ignored."""
    await service_of(request).refresh_voices()
    voices = voices_of(request)
    listed = list(voices)
    start = listed.index(voices.find(starting_after)) + 1 if starting_after else 0
    end = listed.index(voices.find(ending_before)) if ending_before else len(listed)
    between = listed[start:end]
    page = between[-limit:] if ending_before else between[:limit]
    return CartesiaVoicePage(data=[*map(_described, page)], has_more=len(page) < len(between))


@voices_router.get("/{voice_id}")
async def get_cartesia_voice(request: Request, voice_id: str) -> CartesiaVoice:
    """One voice, by its name or an alias."""
    await service_of(request).look_for_voices([voice_id])
    return _described(voices_of(request).find(voice_id))


def _described(voice: Voice) -> CartesiaVoice:
    locales = [CartesiaLocale(locale=voice.language)]
    return CartesiaVoice(id=voice.name, name=voice.name, language=voice.language, locales=locales)
