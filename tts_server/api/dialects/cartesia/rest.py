"""`POST /tts/bytes` and `POST /tts/sse`."""

from collections.abc import AsyncGenerator
from functools import partial

from fastapi import APIRouter, Request, Response

from tts_server.api.dialects.base import EVENT_STREAM, SPEECH_ERRORS, server_sent_event
from tts_server.api.dialects.cartesia.messages import (
    CartesiaErrorBody,
    ChunkedGeneration,
    ContextReplies,
    Generation,
    error_reply,
)
from tts_server.api.errors import documented
from tts_server.api.transport.replies import AUDIO_REPLY, spoken_stream
from tts_server.api.transport.requests import json_body, read_json, ready_service_of
from tts_server.errors import TTSError
from tts_server.speech.utterance import Utterance

router = APIRouter(
    prefix="/tts",
    default_response_class=Response,
    responses=documented(*SPEECH_ERRORS, body=CartesiaErrorBody),
)


@router.post("/bytes", openapi_extra=json_body(Generation), responses={200: AUDIO_REPLY})
async def generate_bytes(request: Request) -> Response:
    """Audio as it is made."""
    service = ready_service_of(request)
    body = await read_json(request, Generation)
    return spoken_stream(request, body.transcript, body.options(service), body.encoding())


@router.post("/sse", openapi_extra=json_body(ChunkedGeneration), responses={200: {"content": {EVENT_STREAM: {}}}})
async def generate_events(request: Request) -> Response:
    """Server-sent events of the types chunk and timestamps, and then done or error."""
    service = ready_service_of(request)
    body = await read_json(request, ChunkedGeneration)
    events = partial(_events, ContextReplies(body.context_id))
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
    yield server_sent_event(replies.done(utterance.reason))
