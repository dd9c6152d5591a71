"""The remote engine and its token source. They import the rest of the package, and so aiohttp, only to start."""

import logging
from collections.abc import AsyncGenerator, Sequence
from http import HTTPStatus
from typing import TYPE_CHECKING, NoReturn

from tts_server.config.settings import Settings
from tts_server.engines.base import ReportState
from tts_server.engines.http.address import Address
from tts_server.engines.http.link import DEFAULT_TIMINGS, LinkTimings, Reconnector
from tts_server.engines.orpheus.engine import OrpheusEngine, announce_profile
from tts_server.engines.orpheus.profiles.profile import Profile
from tts_server.engines.orpheus.prompt import Vocabulary
from tts_server.engines.orpheus.source import GenerationRequest, Slack, SourceLimits, no_slack
from tts_server.engines.preflight import Finding, run_check
from tts_server.utils.aio import in_daemon_thread

if TYPE_CHECKING:
    from tts_server.engines.http.connection import HttpConnection
    from tts_server.engines.orpheus.remote.link import TokenLink

logger = logging.getLogger(__name__)


class RemoteEngine(OrpheusEngine):
    """Orpheus with its language model on the server at engine_url."""

    extra = "orpheus"
    modules = ("aiohttp", "torch", "tokenizers")

    def __init__(self, settings: Settings) -> None:
        profile = announce_profile(settings)
        super().__init__(settings, profile, RemoteSource(settings, profile), "remote")

    @classmethod
    def preflight(cls, settings: Settings) -> list[Finding]:
        return [run_check("server", Address.of(settings).check_reachable)]


class RemoteSource:
    """The token source that asks another server."""

    remote = True

    def __init__(self, settings: Settings, profile: Profile, timings: LinkTimings = DEFAULT_TIMINGS) -> None:
        self._settings = settings
        self._profile = profile
        self._timings = timings
        self._reconnector = Reconnector(settings, self._open_link, _advice, timings)
        self._vocabulary: Vocabulary | None = None
        self._fingerprints: dict[str | None, str] = {}

    async def prepare(self) -> None:
        await self._reconnector.prepare("orpheus")

    async def start(self, report: ReportState) -> SourceLimits:
        link = await self._reconnector.connect(report)
        server, self._fingerprints = link.server, link.fingerprints(self._reconnector.address.root)
        logger.info(
            "%s is %s. Streams at once: %d, of %d tokens each.",
            self._reconnector.address.root,
            server.kind,
            server.limits.streams,
            server.limits.context,
        )
        return server.limits

    def fingerprint(self, adapter: str | None) -> str:
        return self._fingerprints.get(adapter, "")

    def generate(self, request: GenerationRequest, slack: Slack = no_slack) -> AsyncGenerator[Sequence[int], None]:
        return self._reconnector.link.generate(request, slack)

    async def watch(self) -> NoReturn:
        await self._reconnector.link.watch()

    async def close(self) -> None:
        await self._reconnector.close()

    async def _open_link(self, connection: "HttpConnection") -> "TokenLink":
        from tts_server.engines.orpheus.remote.link import TokenLink

        return await TokenLink.open(connection, self._settings, self._profile, self._timings, self._load_vocabulary)

    async def _load_vocabulary(self) -> Vocabulary:
        """Only a server that takes text needs it, to turn a prompt's ids back into text."""
        if self._vocabulary is None:
            self._vocabulary = await in_daemon_thread(lambda: Vocabulary.load(self._settings, self._profile))
        return self._vocabulary


def _advice(status: int, body: bytes) -> str:
    if any(words in body.lower() for words in (b"context size", b"context length")):
        return "Its context is full. Give it a larger one, or lower max_model_len."
    if status == HTTPStatus.NOT_FOUND:
        return "Check that it has the model. If it makes audio and not tokens, set engine to speech-api."
    return "Check that it runs an Orpheus model, and see its log."
