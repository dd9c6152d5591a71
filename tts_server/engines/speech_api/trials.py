"""Find out by short requests what a server does not tell: which fields it takes, and its sample rate."""

import logging
from collections.abc import Iterator, Mapping
from contextlib import aclosing, suppress
from dataclasses import replace
from http import HTTPStatus
from typing import Any

from tts_server.engines.base import BudgetExhausted, SegmentRequest
from tts_server.engines.peer.connection import Connection
from tts_server.engines.peer.errors import Interrupted, Misdirected, NotAnswering, Refused, Silent
from tts_server.engines.sampling import Sampling
from tts_server.engines.speech_api.fields import Form
from tts_server.engines.speech_api.layout import OPENAI_PCM, Layout, UnusableAudio
from tts_server.engines.speech_api.listing import Listing
from tts_server.engines.speech_api.pieces import Piece, pieces_for
from tts_server.engines.voices import Voice

logger = logging.getLogger(__name__)

TRIAL_TEXT = "Hello there."
# The best first. Only events tell a reply that was cut short from a whole one. Older vLLM-Omni refuses them, and
# streams only if it is told to. Other servers refuse any field that they do not know, or have no pcm.
AUDIO_FIELDS: tuple[Mapping[str, object], ...] = (
    {"response_format": "pcm", "stream_format": "sse"},
    {"response_format": "pcm", "stream_format": "audio", "stream": True},
    {"response_format": "pcm"},
    {"response_format": "wav"},
)


async def find_form(connection: Connection, listing: Listing, extra_fields: Mapping[str, Any]) -> tuple[Form, bool]:
    """The best form that gives audio, and whether such a reply states its own layout."""
    for form in _forms(listing, extra_fields):
        try:
            piece = await _first_piece(connection, form.body(_trial(listing.voices.default, seed=1)))
        except Interrupted:
            raise NotAnswering("The remote server cannot speak yet.") from None
        except (Refused, UnusableAudio) as error:
            if _is_busy(error):
                raise Silent("The remote server has too many requests.") from None
            failure = error
        else:
            return form, piece.layout is not None
    raise Misdirected(failure.message)


async def find_layout(connection: Connection, form: Form, voice: Voice) -> Layout:
    """That of a voice's bare PCM, from the header of the same speech as a WAV file."""
    body = {name: value for name, value in form.body(_trial(voice)).items() if name not in ("stream", "stream_format")}
    try:
        layout = (await _first_piece(connection, {**body, "response_format": "wav"})).layout
    except (Refused, UnusableAudio) as error:
        if _is_busy(error):
            raise
        layout = None
    if layout:
        return replace(layout, sample_type=OPENAI_PCM.sample_type)
    if isinstance(rate := form.extra_fields.get("sample_rate"), int):
        return Layout(rate)
    logger.warning(
        "The remote server does not tell the sample rate of %s, so 24000 Hz is assumed. "
        "If the pitch is wrong, put sample_rate in engine_args.",
        voice.name,
    )
    return OPENAI_PCM


def _forms(listing: Listing, extra_fields: Mapping[str, Any]) -> Iterator[Form]:
    for audio_fields in AUDIO_FIELDS:
        for takes_seed in (True, False) if listing.kind.may_take_seed else (False,):
            yield Form(listing, audio_fields, extra_fields, takes_seed)


def _trial(voice: Voice, seed: int | None = None) -> SegmentRequest:
    return SegmentRequest(TRIAL_TEXT, voice, max_seconds=0, sampling=Sampling(seed=seed))


def _is_busy(error: Refused | UnusableAudio) -> bool:
    return isinstance(error, Refused) and error.status == HTTPStatus.TOO_MANY_REQUESTS


async def _first_piece(connection: Connection, body: Mapping[str, object]) -> Piece:
    with suppress(BudgetExhausted):
        async with aclosing(pieces_for(connection, body)) as pieces:
            async for piece in pieces:
                return piece
    raise UnusableAudio("a reply without any audio")
