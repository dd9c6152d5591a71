"""The checking of takes: always by heuristics on their audio, and word by word where there is an aligner."""

import asyncio
import logging

from tts_server.alignment.aligner import Aligner
from tts_server.alignment.aligner.align import UNALIGNED, Alignment
from tts_server.alignment.checks import Symptom, Verdict, check_heuristics, verdict_of, worse_of
from tts_server.audio.pcm import Samples
from tts_server.config.settings import DEFAULT_ALIGNER, Settings
from tts_server.engines.base import Capacity, Engine
from tts_server.errors import TTSError
from tts_server.speech.request import UtteranceRequest
from tts_server.speech.take import Take
from tts_server.text import Segment
from tts_server.utils.language_codes import base_of

logger = logging.getLogger(__name__)

_TRUNCATED = verdict_of([Symptom("truncated", 1.0)])


async def start_aligner(settings: Settings, engine: Engine, capacity: Capacity) -> Aligner | None:
    """Start the aligner that suits a started engine, or log why there is none.

    If it cannot be loaded, that is an error only where the settings name it.
    """
    if engine.verbatim:
        if settings.named_aligner:
            logger.warning("The aligner is not loaded, since the %s engine knows what it says and when.", engine.name)
        return None
    if settings.aligner == "off":
        logger.info("Words go unchecked, since aligner is off.")
        return None
    languages = {base_of(voice.language) for voice in engine.voices}
    if (model := settings.aligner_for(engine.name, languages)) is None:
        advice = DEFAULT_ALIGNER if "en" in languages else "a CTC model for the voices' language"
        logger.warning("Words go unchecked, so a skipped one is not noticed. Set aligner to %s, or to off.", advice)
        return None
    aligner = Aligner(model, capacity.aligner_device or settings.codec_device)
    try:
        await aligner.start()
    except TTSError as error:
        if settings.named_aligner:
            raise
        logger.warning("Words go unchecked, since the aligner cannot be had. %s", " ".join(error.message.split()))
        return None
    return aligner


class Checker:
    """The judge of one utterance's takes.

    `language` applies to segments that have none of their own. The takes of a `verbatim` engine pass unchecked.
    """

    def __init__(self, request: UtteranceRequest, language: str, aligner: Aligner | None, *, verbatim: bool) -> None:
        self._request = request
        self._language = language
        self._aligner = aligner
        self.verbatim = verbatim
        self._aligning: set[asyncio.Task[None]] = set()

    def check(self, take: Take, timeout: float) -> None:
        """Give a complete take its verdict. The aligner may change that later, in the task `take.aligning`."""
        take.is_checked = True
        if self.verbatim:
            return
        heuristic = _heuristic_verdict(take)
        take.verdict = worse_of(heuristic, _TRUNCATED) if take.truncated else heuristic
        if not self._can_align(take.segment):
            self._log(take)
            return
        take.aligning = aligning = asyncio.create_task(self._finish_check(take, take.raw_samples(), timeout))
        self._aligning.add(aligning)
        aligning.add_done_callback(self._aligning.discard)

    async def verdict_so_far(self, take: Take, timeout: float) -> Verdict:
        """The verdict that an unfinished take would get if it ended now."""
        verdict = _heuristic_verdict(take)
        return worse_of(verdict, (await self._align(take.segment, take.raw_samples(), timeout)).verdict)

    def stop(self) -> None:
        for aligning in self._aligning:
            aligning.cancel()

    def _can_align(self, segment: Segment) -> bool:
        return self._aligner is not None and self._aligner.knows(base_of(segment.style.language or self._language))

    async def _finish_check(self, take: Take, samples: Samples, timeout: float) -> None:
        alignment = await self._align(take.segment, samples, timeout)
        take.timer.from_aligner = alignment.word_times
        take.verdict = worse_of(take.verdict, alignment.verdict)
        self._log(take)

    async def _align(self, segment: Segment, samples: Samples, timeout: float) -> Alignment:
        if self._aligner and self._can_align(segment):
            try:
                async with asyncio.timeout(timeout):
                    return await self._aligner.align(segment.spoken, samples, urgent=self._request.delivery.live)
            except TimeoutError:
                logger.warning("%s: the aligner did not reach a segment in %g s.", self._request.id, timeout)
        return UNALIGNED

    def _log(self, take: Take) -> None:
        verdict, segment = take.verdict, take.segment
        level = logging.INFO if verdict.doubt else logging.DEBUG
        if logger.isEnabledFor(level):
            place = {"request_id": self._request.id, "text_start": segment.start, "text_end": segment.end}
            scores = ", ".join(f"{name} {score}" for name, score in verdict.scores.items())
            message = "%s: a take of characters %d to %d has doubt %s (%s)"
            fields = {**place, "doubt": verdict.doubt, "scores": dict(verdict.scores)}
            logger.log(level, message, *place.values(), verdict.doubt or "none", scores, extra={"fields": fields})


def _heuristic_verdict(take: Take) -> Verdict:
    return check_heuristics(take.segment.spoken, take.segment.expected_seconds, take.timer.envelope)
