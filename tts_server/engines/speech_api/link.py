"""The link to a speech server. Short trial requests find out which fields it takes, and its sample rate."""

import asyncio
import logging
import sys
from collections.abc import AsyncGenerator, Iterator, Mapping
from contextlib import aclosing, suppress
from dataclasses import replace
from http import HTTPStatus
from typing import Any, NoReturn, Self

from tts_server.audio.pcm import Samples
from tts_server.config.settings import Settings
from tts_server.engines.base import BudgetExhausted, SegmentRequest
from tts_server.engines.http.connection import HttpConnection
from tts_server.engines.http.errors import Interrupted, NotAnswering, Refused, RemoteTimeout, WrongServer
from tts_server.engines.http.link import Link, LinkTimings
from tts_server.engines.speech_api.custom_voices import CustomVoices
from tts_server.engines.speech_api.fields import BACKGROUND, PRIORITY_HEADER, RequestForm
from tts_server.engines.speech_api.formats import OPENAI_PCM, PcmLayout, UnusableAudio
from tts_server.engines.speech_api.listing import Listing, list_models, list_voices, streams_told
from tts_server.engines.speech_api.replies import PcmBytes, pieces_for, samples_of
from tts_server.engines.speech_api.voice_lookup import VoiceLookup
from tts_server.engines.voices import Sampling, Voice, Voices
from tts_server.errors import EngineUnavailable, Overloaded

logger = logging.getLogger(__name__)

TRIAL_TEXT = "Hello there."
# The best first. Only events tell a reply that was cut short from a whole one. Some servers refuse any field
# that they do not know, or have no pcm.
AUDIO_FIELDS: tuple[Mapping[str, object], ...] = (
    {"response_format": "pcm", "stream_format": "sse"},
    {"response_format": "pcm"},
    {"response_format": "wav"},
)
FILE_FIELDS = {"response_format": "pcm", "stream": False}


class SpeechLink(Link):
    """One speech server as it was found at a start, with its voices and its limit as they are now."""

    def __init__(
        self,
        connection: HttpConnection,
        listing: Listing,
        form: RequestForm,
        settings: Settings,
        custom: CustomVoices,
        timings: LinkTimings,
        *,
        states_layout: bool,
    ) -> None:
        self.streams = settings.max_streams or listing.streams
        super().__init__(sys.maxsize if listing.kind.has_admission else self.streams, timings)
        self._adopt(listing)
        self.voice_lookup = VoiceLookup(self._relist, timings)
        self._connection = connection
        self._form = form
        self._settings = settings
        self._custom = custom
        self._states_layout = states_layout
        self._layouts: dict[str, PcmLayout] = {}
        self._resending = asyncio.Lock()

    @classmethod
    async def open(
        cls, connection: HttpConnection, settings: Settings, custom: CustomVoices, timings: LinkTimings
    ) -> Self:
        listing = await Listing.of(connection, settings, custom, timings.check_timeout)
        try:
            form, states_layout = await _find_form(connection, listing, settings.engine_args)
        except WrongServer:
            if not (named := listing.without_unnamed_voice(settings)):
                raise
            form, states_layout = await _find_form(connection, listing := named, settings.engine_args)
        return cls(connection, listing, form, settings, custom, timings, states_layout=states_layout)

    async def speak(self, request: SegmentRequest, *, is_live: bool) -> AsyncGenerator[Samples, None]:
        async with self._request_slot():
            layout = await self._unstated_layout(request.voice)
            if not self.listing.kind.has_admission:
                pieces = pieces_for(self._connection, self._form.body(request))
            else:
                pieces = self._live_pieces(request) if is_live else self._background_pieces(request)
            async with aclosing(samples_of(pieces, layout, request.max_seconds)) as chunks:
                async for chunk in chunks:
                    self._chunks_received += 1
                    yield chunk

    async def watch(self) -> NoReturn:
        polling = asyncio.create_task(self.voice_lookup.poll())
        try:
            await super().watch()
        finally:
            polling.cancel()

    async def until_resized(self) -> None:
        """Wait until the server tells of another limit, as a cluster does that gains or loses a replica."""
        streams, is_told = self.streams, self.listing.kind.has_admission and not self._settings.max_streams
        while self.streams == streams:
            await (asyncio.sleep(self._timings.list_interval) if is_told else asyncio.Future())
            with suppress(EngineUnavailable):  # That is for `watch` to judge.
                self.streams = streams_told(await list_models(self._connection, self._timings.check_timeout)) or streams

    async def _relist(self) -> None:
        listed = None
        if self.listing.listed is not None:
            with suppress(EngineUnavailable):
                listed = await list_voices(self._connection, self.listing.kind, self._timings.check_timeout)
        if self._settings.recordings:
            await asyncio.to_thread(self._custom.follow_recordings)
        self._adopt(self.listing.relisted(self._settings, self._custom, listed))

    def _adopt(self, listing: Listing) -> None:
        """An open turn keeps the voices that it began with, and its later text may name a newer one."""
        self.listing = listing
        self.voices = Voices([*listing.voices], listing.voices.default.name, unlisted=self._newest_voice)

    def _newest_voice(self, name: str) -> Voice | None:
        return self.listing.voices.find(name) if name in self.listing.voices else None

    async def _live_pieces(self, request: SegmentRequest) -> AsyncGenerator[PcmBytes, None]:
        """A server that refuses a listener, or keeps one in its queue, is only full: the other segments go on."""
        has_begun = False
        try:
            async with aclosing(pieces_for(self._connection, self._form.body(request))) as pieces:
                async for piece in pieces:
                    has_begun = True
                    yield piece
            return
        except Refused as refusal:
            if not _is_busy(refusal):
                raise
        except RemoteTimeout:
            if has_begun:
                raise
            await self._check()
        raise Overloaded("The server that speaks for this one is at capacity. Try again shortly.")

    async def _background_pieces(self, request: SegmentRequest) -> AsyncGenerator[PcmBytes, None]:
        """A segment that nobody listens to yet gives way to the server's own callers, and is sent until it is taken."""
        body, timings = replace(self._form, audio_fields=FILE_FIELDS).body(request), self._timings
        while True:
            pieces = pieces_for(self._connection, body, {PRIORITY_HEADER: BACKGROUND}, timings.background_timeout)
            try:
                async with aclosing(pieces):
                    async for piece in pieces:
                        yield piece
                return
            except Refused as refusal:
                if not _is_busy(refusal):
                    raise
            await asyncio.sleep(timings.retry_interval)
            async with self._resending:
                await asyncio.sleep(timings.resend_interval)

    async def _unstated_layout(self, voice: Voice) -> PcmLayout | None:
        """Asked once for each voice, since one server's voices may differ in their rates, as Piper's do."""
        if self._states_layout or self.listing.kind.pcm_layout:
            return self.listing.kind.pcm_layout
        if voice.name not in self._layouts:
            self._layouts[voice.name] = await _find_layout(self._connection, self._form, voice)
        return self._layouts[voice.name]

    async def _probe(self, timeout: float) -> None:
        if path := self.listing.kind.ready_path:
            await self._connection.fetch(path, timeout)
        elif self.listing.model not in await list_models(self._connection, timeout) and self.listing.lists_model:
            raise NotAnswering("The remote server no longer has its model.")


async def _find_form(
    connection: HttpConnection, listing: Listing, extra_fields: Mapping[str, Any]
) -> tuple[RequestForm, bool]:
    """The best form that gives audio, and whether such a reply states its own layout."""
    for form in _forms(listing, extra_fields):
        try:
            piece = await _first_piece(connection, form.body(_trial(listing.voices.default, seed=1)))
        except Interrupted:
            raise NotAnswering("The remote server cannot speak yet.") from None
        except (Refused, UnusableAudio) as error:
            if _is_busy(error):
                raise RemoteTimeout("The remote server has too many requests.") from None
            failure = error
        else:
            return form, piece.layout is not None
    raise WrongServer(failure.message)


async def _find_layout(connection: HttpConnection, form: RequestForm, voice: Voice) -> PcmLayout:
    """The layout of a voice's bare PCM, from the header of the same speech as a WAV file."""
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
        return PcmLayout(rate)
    logger.warning(
        "The remote server does not tell the sample rate of %s, so 24000 Hz is assumed. "
        "If the pitch is wrong, put sample_rate in engine_args.",
        voice.name,
    )
    return OPENAI_PCM


def _forms(listing: Listing, extra_fields: Mapping[str, Any]) -> Iterator[RequestForm]:
    for audio_fields in AUDIO_FIELDS:
        for takes_seed in (True, False) if listing.kind.may_take_seed else (False,):
            yield RequestForm(listing.model, {**audio_fields, **listing.kind.stream_fields}, extra_fields, takes_seed)


def _trial(voice: Voice, seed: int | None = None) -> SegmentRequest:
    return SegmentRequest(TRIAL_TEXT, voice, max_seconds=0, sampling=Sampling(seed=seed))


def _is_busy(error: Refused | UnusableAudio) -> bool:
    return isinstance(error, Refused) and error.status == HTTPStatus.TOO_MANY_REQUESTS


async def _first_piece(connection: HttpConnection, body: Mapping[str, object]) -> PcmBytes:
    with suppress(BudgetExhausted):
        async with aclosing(pieces_for(connection, body)) as pieces:
            async for piece in pieces:
                return piece
    raise UnusableAudio("a reply without any audio")
