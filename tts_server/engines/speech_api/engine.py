"""Speech from any server with OpenAI's /v1/audio/speech."""

import logging
from collections.abc import AsyncGenerator
from functools import partial
from typing import TYPE_CHECKING, NoReturn

from tts_server.audio.pcm import Samples
from tts_server.config.settings import Settings
from tts_server.engines.base import Capacity, Feedback, ReportState, SegmentRequest
from tts_server.engines.fingerprints import audible_arguments, fingerprint_of
from tts_server.engines.http.link import CHECK_TIMEOUT, Reconnector
from tts_server.engines.speech_api.fields import advice, check_extra_fields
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
_TRANSPORT_FIELDS = ("response_format", "stream", "stream_format")


class SpeechApiEngine:
    name = "speech-api"
    segment_seconds = 14.0
    remote = True
    verbatim = False

    def __init__(self, settings: Settings) -> None:
        check_extra_fields(settings.engine_args)
        self._settings = settings
        self._dialer = Reconnector(settings, self._open_link, partial(advice, settings.engine_args))
        self._voices = None if settings.voices is None else choose_voices(settings, listed=[])
        self._fingerprint = ""

    @property
    def voices(self) -> Voices:
        if self._voices is None:
            raise VoicesUnknown
        return self._voices

    async def start(self, report: ReportState) -> Capacity:
        await self._dialer.prepare(EXTRA)
        link = await self._dialer.connect(report)
        self._adopt(link.listing)
        root, kind, model = self._dialer.address.root, link.listing.kind.name, link.listing.model
        logger.info("%s is %s, with the model %s. Streams at once: %d.", root, kind, model, link.streams)
        fields = audible_arguments(self._settings.engine_args, _TRANSPORT_FIELDS)
        self._fingerprint = fingerprint_of(root, model, link.listing.account, fields)
        return Capacity(link.streams, MAX_SECONDS)

    def fingerprint(self, voice: Voice) -> str:
        return self._fingerprint

    async def fetch_voices(self) -> Voices:
        """For an engine that is never started: ask the server once, without waiting for it or having it speak."""
        await self._dialer.prepare(EXTRA)
        try:
            self._adopt(await Listing.of(self._dialer.connection(), self._settings, CHECK_TIMEOUT))
        except EngineUnavailable as error:
            problem = f"Cannot ask {self._dialer.address.root} for its voices. {error}"
            if self._voices is None:
                raise EngineUnavailable(
                    f"{problem} Check engine_url, or name the voices in the setting voices."
                ) from None
            logger.warning("%s These are the ones in the settings.", problem)
        finally:
            await self.close()
        return self.voices

    def speak(self, request: SegmentRequest, feedback: Feedback) -> AsyncGenerator[Samples, None]:
        return self._dialer.link.speak(request)

    async def watch(self) -> NoReturn:
        await self._dialer.link.watch()

    async def close(self) -> None:
        await self._dialer.close()

    async def _open_link(self, connection: "HttpConnection") -> "SpeechLink":
        from tts_server.engines.speech_api.link import SpeechLink

        return await SpeechLink.open(connection, self._settings)

    def _adopt(self, listing: Listing) -> None:
        self._voices = listing.voices
        if not listing.names_voices:
            message = "%s lists no voices, so its own is offered as %r. Name any others in the setting voices."
            logger.warning(message, self._dialer.address.root, UNNAMED_VOICE)
