"""The speech-api engine. It imports `link`, and so aiohttp, only to start."""

import asyncio
import logging
import math
from collections.abc import AsyncGenerator, Collection
from functools import partial
from typing import TYPE_CHECKING, NoReturn

from tts_server.audio.pcm import Samples
from tts_server.config.settings import Settings
from tts_server.engines.base import Capacity, Engine, Feedback, Offer, ReportState, SegmentRequest
from tts_server.engines.fingerprints import audible_arguments, fingerprint_of
from tts_server.engines.http.address import Address
from tts_server.engines.http.link import DEFAULT_TIMINGS, LinkTimings, Reconnector
from tts_server.engines.preflight import Finding, run_check
from tts_server.engines.speech_api.custom_voices import CustomVoices
from tts_server.engines.speech_api.fields import TRANSPORT_FIELDS, advice, check_extra_fields
from tts_server.engines.speech_api.listing import UNNAMED_VOICE, Listing, choose_voices
from tts_server.engines.voices import Voice, Voices, VoicesUnknown
from tts_server.errors import EngineUnavailable

if TYPE_CHECKING:
    from tts_server.engines.http.connection import HttpConnection
    from tts_server.engines.speech_api.link import SpeechLink

logger = logging.getLogger(__name__)

EXTRA = "speech-api"
# No server tells how long a reply may be. This is far more than any segment's budget.
MAX_SECONDS = 120.0
# A book's segments are kept in order, so those that end early must not hold up the next ones.
BOOK_SEGMENTS_PER_STREAM = 2


class SpeechApiEngine(Engine):
    """An engine that has any server with OpenAI's /v1/audio/speech speak each segment."""

    extra = EXTRA
    modules = ("aiohttp",)
    name = "speech-api"
    segment_seconds = 14.0
    remote = True
    verbatim = False

    def __init__(self, settings: Settings, timings: LinkTimings = DEFAULT_TIMINGS) -> None:
        check_extra_fields(settings)
        self._settings = settings
        self._timings = timings
        self._reconnector = Reconnector(settings, self._open_link, partial(advice, settings), timings)
        self._custom = CustomVoices(settings)
        self._link: SpeechLink | None = None
        """The last link, whose voices are offered also while the server is away."""
        self._voices = None if settings.voices is None else choose_voices(settings, self._custom, listed=[])
        self._fingerprint = ""

    @classmethod
    def offer(cls, settings: Settings) -> Offer:
        return Offer(asyncio.run(cls(settings).fetch_voices()), cls.segment_seconds)

    @classmethod
    def preflight(cls, settings: Settings) -> list[Finding]:
        recordings = [run_check("recordings", CustomVoices(settings).read_recordings)] if settings.recordings else []
        return [*recordings, run_check("server", Address.of(settings).check_reachable)]

    @property
    def voices(self) -> Voices:  # type: ignore[override]  # Nothing assigns to an engine's voices.
        if self._link:
            return self._link.voices
        if self._voices is None:
            raise VoicesUnknown
        return self._voices

    async def start(self, report: ReportState) -> Capacity:
        await self._reconnector.prepare(EXTRA)
        await asyncio.to_thread(self._custom.follow_recordings if self._link else self._custom.read_recordings)
        link = self._link = await self._reconnector.connect(report)
        self._warn_if_unnamed(link.listing)
        root, kind, model = self._reconnector.address.root, link.listing.kind.name, link.listing.model
        logger.info("%s is %s, with the model %s. Streams at once: %d.", root, kind, model, link.streams)
        fields = audible_arguments(self._settings.engine_args, TRANSPORT_FIELDS)
        self._fingerprint = fingerprint_of(root, model, link.listing.facts, fields)
        return _capacity_of(link)

    async def next_capacity(self) -> Capacity:
        await (link := self._reconnector.link).until_resized()
        logger.info("%s has changed its size. Streams at once: %d.", self._reconnector.address.root, link.streams)
        return _capacity_of(link)

    async def look_for_voices(self, names: Collection[str]) -> None:
        if self._link:
            await self._link.voice_lookup.look_for(names)

    def fingerprint(self, voice: Voice) -> str:
        return fingerprint_of(self._fingerprint, voice.digest) if voice.digest else self._fingerprint

    async def fetch_voices(self) -> Voices:
        """For an engine that is never started: ask the server once, without waiting for it or having it speak."""
        await self._reconnector.prepare(EXTRA)
        try:
            connection, timeout = self._reconnector.connection(), self._timings.check_timeout
            listing = await Listing.of(connection, self._settings, self._custom, timeout)
            self._voices = listing.voices
            self._warn_if_unnamed(listing)
        except EngineUnavailable as error:
            problem = f"Cannot ask {self._reconnector.address.root} for its voices. {error}"
            if self._voices is None:
                raise EngineUnavailable(
                    f"{problem} Check engine_url, or name the voices in the setting voices."
                ) from None
            logger.warning("%s These are the ones in the settings.", problem)
        finally:
            await self.close()
        return self.voices

    def speak(self, request: SegmentRequest, feedback: Feedback) -> AsyncGenerator[Samples, None]:
        return self._reconnector.link.speak(request, is_live=math.isfinite(feedback.slack()))

    async def watch(self) -> NoReturn:
        await self._reconnector.link.watch()

    async def close(self) -> None:
        await self._reconnector.close()

    async def _open_link(self, connection: "HttpConnection") -> "SpeechLink":
        from tts_server.engines.speech_api.link import SpeechLink

        return await SpeechLink.open(connection, self._settings, self._custom, self._timings)

    def _warn_if_unnamed(self, listing: Listing) -> None:
        settings = self._settings
        if not (listing.listed or settings.voices or settings.voice or settings.custom_voices):
            message = "%s lists no voices, so its own is offered as %r. Name any others in the setting voices."
            logger.warning(message, self._reconnector.address.root, UNNAMED_VOICE)


def _capacity_of(link: "SpeechLink") -> Capacity:
    segments, may_queue = BOOK_SEGMENTS_PER_STREAM * link.streams, link.listing.kind.has_admission
    return Capacity(link.streams, MAX_SECONDS, book_segments=segments, may_queue=may_queue)
