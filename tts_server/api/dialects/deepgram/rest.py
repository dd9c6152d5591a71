"""`POST /v1/speak`."""

from typing import Annotated

from fastapi import APIRouter, Query, Request, Response

from tts_server.api.dialects.base import MODEL_ID, SPEECH_ERRORS, ForeignModel
from tts_server.api.dialects.deepgram.errors import DeepgramErrorBody
from tts_server.api.dialects.deepgram.options import RestQuery
from tts_server.api.errors import documented
from tts_server.api.transport.replies import AUDIO_REPLY, spoken_stream
from tts_server.api.transport.requests import json_body, read_json, ready_service_of
from tts_server.errors import InvalidInput

router = APIRouter()


class DeepgramSpeechRequest(ForeignModel):
    text: str
    """What to say."""


@router.post(
    "/v1/speak",
    response_class=Response,
    openapi_extra=json_body(DeepgramSpeechRequest),
    responses={200: AUDIO_REPLY, **documented(*SPEECH_ERRORS, body=DeepgramErrorBody)},
)
async def speak(request: Request, query: Annotated[RestQuery, Query()]) -> Response:
    """Audio as it is made. A body of the type text/plain is the text itself."""
    service = ready_service_of(request)
    if request.query_params.get("callback"):
        raise InvalidInput("This server makes no callbacks. Leave callback out, and read the reply.", field="callback")
    text = await _text_of(request)
    reply = spoken_stream(request, text, query.options(service.engine.voices), query.audio_encoding())
    about = {"dg-request-id": request.state.request_id, "dg-model-name": MODEL_ID, "dg-char-count": str(len(text))}
    reply.headers.update(about)
    return reply


async def _text_of(request: Request) -> str:
    if not request.headers.get("content-type", "").lower().startswith("text/plain"):
        return (await read_json(request, DeepgramSpeechRequest)).text
    try:
        return (await request.body()).decode("utf-8-sig")
    except UnicodeDecodeError:
        raise InvalidInput("The text is not UTF-8. Encode it so, or send JSON.", field="text") from None
