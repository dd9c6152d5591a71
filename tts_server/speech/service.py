"""The service, from which every caller gets its utterances."""

import asyncio
import contextlib
import math
from collections.abc import AsyncGenerator, Awaitable, Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from functools import partial

from tts_server.auth import ANONYMOUS, Caller, Keyring
from tts_server.config.settings import Settings
from tts_server.engines.base import Engine, ServiceState
from tts_server.engines.registry import create_engine
from tts_server.engines.voices import Voices, VoicesUnknown
from tts_server.errors import InvalidInput
from tts_server.scheduling.policy import Priority
from tts_server.scheduling.scheduler import ServiceLoad
from tts_server.speech.cache import CallerCache, SegmentCache
from tts_server.speech.checker import Checker
from tts_server.speech.items import ItemSplitter, SpeechItem
from tts_server.speech.metrics import Metrics
from tts_server.speech.options import Options
from tts_server.speech.quota import Quota
from tts_server.speech.reading import offered_voices, text_rules, writing_check
from tts_server.speech.report import TextWarnings
from tts_server.speech.request import UtteranceRequest
from tts_server.speech.supervisor import Supervisor
from tts_server.speech.text_input import TextInput, WholeText
from tts_server.speech.utterance import Utterance
from tts_server.text import Segmenter, TextRules

# A segment may last this many times its expected length and still fit the engine's context. Slow, sad speech takes 1.6
# times, and its opening and closing silence up to 5 s more.
CONTEXT_MARGIN = 2.0
# The most that the pauses in one text may add up to, in seconds.
MAX_TOTAL_PAUSE = 3_600.0
# A turn that is running when its token expires accepts text for this much longer.
# There must be a limit, since some dialects' turns last a whole call.
TOKEN_GRACE = 60.0
# How long an open turn waits for more text. A chat model may wait minutes for a tool, and an idle turn holds no slot.
MAX_TEXT_WAIT = 3_600.0


class Service(Supervisor):
    """A supervised engine that accepts requests. It holds what they share: API keys, quota, cache and metrics."""

    def __init__(self, settings: Settings, engine: Engine | None = None, *, calibrate: bool = True) -> None:
        super().__init__(settings, engine or create_engine(settings), calibrate=calibrate)
        self._check_voice_names(settings)
        self.keys = Keyring(settings)
        self._cache = SegmentCache(settings.cache_mb)
        self.metrics = Metrics(lambda: self.load, lambda: self._cache.size)
        self.quota = Quota(self.metrics.count_request)
        self.on_reload: list[Callable[[], None]] = []
        """The callbacks of whatever was built from settings. They run when `settings` has been replaced."""
        self.count_replicas: Callable[[], Awaitable[int]] = lambda: asyncio.sleep(0, result=1)
        """Gives the number of services that share this one's address, as in a cluster, or 0 if it is unknown."""

    @property
    def load(self) -> ServiceLoad:
        return self._scheduler.load

    def use_settings(self, settings: Settings) -> None:
        """Raises InvalidSettings before anything has changed. Running utterances keep the settings that they have."""
        self._check_voice_names(settings)
        self.keys.update(settings)
        if settings.cache_mb != self.settings.cache_mb:
            self._cache = SegmentCache(settings.cache_mb)
        super().use_settings(settings)
        for callback in self.on_reload:
            callback()

    def speak(
        self, request: UtteranceRequest, text: WholeText | AsyncGenerator[SpeechItem, None] | None = None
    ) -> Utterance:
        """Make an utterance of a whole text, of items that were split before, or of text that is yet to be pushed.

        Raises at once for whatever is wrong with the request. Nothing is admitted until the utterance is entered.
        """
        settings, limited = self.settings, request.delivery.limited
        self.check_serving(may_queue=limited)
        max_pause, max_hours = (MAX_TOTAL_PAUSE, settings.max_audio_hours) if limited else (math.inf, math.inf)
        if limited:  # A socket may have logged in before the keys were reloaded.
            request = replace(request, caller=self.keys.current(request.caller))
        voices = self.voices_for(request.caller)
        options = request.options.with_voices_of(voices)
        request = replace(request, options=options)
        on_growth = partial(self.quota.charge_more, request.caller)
        warnings = TextWarnings()
        # A whole text can be refused before it is spoken. One that is still being written must go on.
        on_bad_markup = warnings.add if text is None else None
        rules = self.rules_for(options, request.caller, manuscript=request.manuscript)
        rules = replace(rules, on_growth=on_growth, on_bad_markup=on_bad_markup)
        max_wait = settings.client_timeout if request.delivery.expires else MAX_TEXT_WAIT
        splitter = self.splitter(
            options, rules, max_pause=max_pause, max_hours=max_hours, streamed=text is None, live=request.delivery.live
        )
        text_input = TextInput(
            splitter,
            max_length=settings.max_text_length if limited else math.inf,
            timeout=request.text_timeout or (max_wait if limited else None),
            max_buffer=None if options.max_buffer_ms is None else options.max_buffer_ms / 1000,
            max_stall=settings.client_timeout if limited else math.inf,
            delivery=request.delivery,
            charge=partial(self._charge, request.caller),
        )
        if isinstance(text, Sequence):
            text_input.push_whole(text)
        return Utterance(
            request,
            text_input,
            text if isinstance(text, AsyncGenerator) else text_input.items(),
            warnings=warnings,
            voices=voices,
            scheduler=self._scheduler,
            workers=self.workers,
            checker=Checker(request, rules.language, self.aligner, verbatim=self.engine.verbatim),
            cache=self._cache_for(request),
            quota=self.quota,
            metrics=self.metrics,
            max_lead=settings.max_lead,
            max_hours=max_hours,
        )

    def voices_for(self, caller: Caller = ANONYMOUS) -> Voices:
        """The voices that a caller may list and use. Look up every name that a caller gives in these."""
        return offered_voices(self.settings, self.engine.voices, caller)

    async def look_for_voices(self, names: Iterable[str | None]) -> None:
        """Await this before a caller's names are looked up, since the engine may have gained one of them just now."""
        if self.state is ServiceState.READY and (wanted := {name for name in names if name}):
            voices = self.voices_for()
            if unknown := [name for name in wanted if not voices.knows(name)]:
                await self.engine.look_for_voices(unknown)

    async def refresh_voices(self) -> None:
        """Await this before the voices are listed."""
        if self.state is ServiceState.READY:
            await self.engine.look_for_voices(())

    def rules_for(self, options: Options, caller: Caller = ANONYMOUS, *, manuscript: bool = False) -> TextRules:
        return text_rules(self.settings, self.engine.voices, options, caller, manuscript=manuscript)

    def splitter(
        self,
        options: Options,
        rules: TextRules,
        *,
        max_pause: float = math.inf,
        max_hours: float = math.inf,
        streamed: bool = False,
        live: bool = False,
    ) -> ItemSplitter:
        """A splitter whose segments fit the engine. With `streamed`, it releases each sentence as soon as that ends.

        Otherwise it packs several sentences into a segment.
        """
        assert self.capacity is not None
        seconds = min(self.engine.segment_seconds, self.capacity.max_seconds / CONTEXT_MARGIN)
        writing = writing_check(self.voices_for(), options, streamed=streamed)
        first = self.engine.first_segment_seconds if live else None
        segmenter = Segmenter(rules, max_seconds=seconds, streamed=streamed, first_seconds=first)
        return ItemSplitter(segmenter, options, max_pause, max_hours, writing)

    def dictionary(self, name: str) -> Mapping[str, str]:
        """The pronunciations that another vendor's dictionary id selects."""
        if name not in self.settings.dictionaries:
            message = (
                f"There is no dictionary {name[:60]!r}. Add it to the server's setting dictionaries, or leave it out."
            )
            raise InvalidInput(message, code="unknown_dictionary")
        return self.settings.dictionaries[name]

    def _check_voice_names(self, settings: Settings) -> None:
        """Raises InvalidSettings if an alias or a key names a voice that the engine does not have."""
        by_key = {name: key.voices or () for name, key in settings.keys.items()}
        with contextlib.suppress(VoicesUnknown):
            self.engine.voices.check_names(settings.aliases, by_key)

    def _charge(self, caller: Caller, characters: int, has_begun: bool) -> None:
        caller.check_expiry(grace=TOKEN_GRACE)
        self.quota.charge(caller, characters, has_begun=has_begun)

    def _cache_for(self, request: UtteranceRequest) -> CallerCache | None:
        """Books bypass the cache: a book repeats little, and would push all else out."""
        is_used = self.settings.cache_mb and request.delivery.priority is not Priority.JOB
        return CallerCache(self._cache, request.caller.identity) if is_used else None
