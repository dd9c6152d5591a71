"""The interface between the service and an engine: one segment in, chunks of samples out."""

import asyncio
import math
import re
from collections.abc import AsyncGenerator, Callable, Collection, Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from typing import ClassVar, NamedTuple, NoReturn, Protocol

from tts_server.audio.pcm import Samples
from tts_server.config.settings import Settings
from tts_server.engines.preflight import Finding
from tts_server.engines.voices import DEFAULT_SAMPLING, Sampling, Voice, Voices
from tts_server.timing import WordTime
from tts_server.utils.ipa import WordPhonemes


class ServiceState(StrEnum):
    """The stage of the service's life. An engine reports the early ones as it starts."""

    DOWNLOADING = "downloading"
    LOADING = "loading"
    WARMING_UP = "warming up"
    READY = "ready"
    RECONNECTING = "reconnecting"
    DRAINING = "draining"
    STOPPED = "stopped"
    FAILED = "failed"


FINAL_STATES = (ServiceState.DRAINING, ServiceState.STOPPED, ServiceState.FAILED)
"""The service will never be ready again."""

ReportState = Callable[[ServiceState], None]

TARGET_COST = 0.8
MIN_READ_DELAY = 0.015
MAX_READ_DELAY = 0.5
READ_DELAY_PER_SLACK = 1 / 2


Frame = Sequence[int]
"""The codes from which an engine that draws tokens decodes FRAME_SAMPLES samples."""


class Beginning(NamedTuple):
    """The part of a take that is kept, from which an engine goes on."""

    frames: Sequence[Frame]
    samples: int
    """How many of their samples are kept too. The engine's audio starts after those."""
    seed: int | None
    """The seed of the request that gave the first frame. The codec's noise follows it."""


@dataclass(frozen=True)
class SegmentRequest:
    """One segment of text for an engine to speak, with its voice and its budget."""

    text: str
    voice: Voice
    max_seconds: float
    """Audio beyond this budget is a runaway."""
    sampling: Sampling = DEFAULT_SAMPLING
    instructions: str | None = None
    """A description of the voice, which only some models take."""
    phonemes: tuple[WordPhonemes, ...] = ()
    """How some words of `text` are to sound. Empty unless the voice `takes_phonemes`."""
    attempt: int = field(default=0, compare=False)
    """How many attempts at this segment came before. Any seed in `sampling` has already been moved on by that."""
    beginning: Beginning | None = field(default=None, compare=False)
    """Only an engine that reports its frames is given one. It counts towards `max_seconds`."""


@dataclass(frozen=True)
class Feedback:
    """The callbacks between an engine and whoever waits for a segment. None of them changes the audio."""

    slack: Callable[[], float] = lambda: math.inf
    """Seconds from now until a listener needs the next chunk: zero or less is urgent, and a file never is."""
    on_dropped_frame: Callable[[], None] = lambda: None
    find_words: Callable[[str], Sequence[re.Match[str]]] = lambda _: ()
    """Which words of the request's text are to be timed, by an engine that knows when it says them."""
    on_word_times: Callable[[Sequence[WordTime]], None] = lambda _: None
    """The times of the next of those words, given before the chunk that they start in."""
    on_frames: Callable[[Sequence[Frame]], None] = lambda _: None
    """The next new frames, given before their samples, by an engine that can go on from any of them."""


@dataclass(frozen=True)
class FastPath:
    """An optimisation that applies only to some machines or models."""

    name: str
    on: bool
    why: str


@dataclass(frozen=True)
class Capacity:
    """The limits of a started engine."""

    streams: int
    """Segments that the engine can hold at once, whatever its speed."""
    max_seconds: float
    """The most audio that one segment can have."""
    cache_seconds: float = math.inf
    """What the segments in flight may add up to, each counted as its budget plus `overhead_seconds`."""
    overhead_seconds: float = 0.0
    fast_paths: tuple[FastPath, ...] = ()
    aligner_device: str | None = None
    """torch's name for the device that has room for an aligner, if the engine has a say in that."""
    weights_seconds: float = math.inf
    """The audio whose cache is as large as the weights that a step reads. Infinite if long segments are no slower."""
    book_segments: int = 0
    """How many segments of one book it takes to keep the engine full, if that is more than any file may have."""
    may_queue: bool = False
    """A request may wait behind another server's own callers. The engine then ends it in time, with Overloaded."""


def target_cost(alone: float) -> float:
    """The most seconds that live streams may take for a second of their audio, where one stream takes `alone`.

    An engine that barely keeps up with one may still carry many, so it gets a thinner margin.
    """
    return (1 + min(1.0, alone)) / 2 if alone > 0.7 else TARGET_COST


def read_delay(slack: float, longest: float = MAX_READ_DELAY) -> float:
    """The seconds for which tokens may gather unread, while their listener has `slack` seconds of audio in hand.

    Waking for each token costs more than all else that is done with it. 0 if the delay is not worth its timer.
    """
    seconds = min(slack * READ_DELAY_PER_SLACK, longest)
    return seconds if seconds >= MIN_READ_DELAY else 0.0


class ChosenProfile(Protocol):
    """The way of prompting that an engine has chosen for its model, as commands report it."""

    @property
    def name(self) -> str: ...

    @property
    def why(self) -> str: ...


class Offer(NamedTuple):
    """The facts about an engine that it takes to list voices and to split text, without starting the engine."""

    voices: Voices
    segment_seconds: float
    profile: ChosenProfile | None = None
    advice: str | None = None


class BudgetExhausted(Exception):
    """The end of a segment that was cut at its budget or at the context's end, raised after all of its audio."""


class Engine(Protocol):
    """A speech model that speaks one segment at a time.

    An engine in the registry derives from this class, and so gets its defaults. The class methods answer commands
    that start no engine. The asynchronous methods all run on one event loop, and never block it.
    """

    extra: ClassVar[str | None] = None
    """The extra of this package that it needs."""
    modules: ClassVar[tuple[str, ...]] = ()
    """The modules that it needs from that extra."""
    takes_adapters: ClassVar[bool] = False
    varies_unseeded: ClassVar[bool] = True
    """Whether a request without a seed gives another take each time."""
    advice: ClassVar[str | None] = None
    """How a user gets more voices."""
    first_segment_seconds: ClassVar[float | None] = None
    """About how long a live turn's first segment should be, if no sound comes until a whole segment is made."""

    name: str
    segment_seconds: float
    """The longest segment that it speaks well. Text is split to stay within it."""
    remote: bool
    """A lost engine is started again: a remote one for ever, and any other a few times."""
    verbatim: bool
    """It cannot skip, repeat or stop early, so its speech is not checked."""
    voices: Voices
    """An engine that takes them from another server raises VoicesUnknown until it has first started."""

    def __init__(self, settings: Settings) -> None:
        """Check the settings, and load nothing. Raises InvalidSettings."""

    @classmethod
    def offer(cls, settings: Settings) -> Offer:
        """What it would offer under these settings. This may block, but loads no model."""
        engine = cls(settings)
        engine.trust_callers()
        return Offer(engine.voices, engine.segment_seconds, advice=cls.advice)

    @classmethod
    def preflight(cls, settings: Settings) -> list[Finding]:
        """The doctor's checks before anything is loaded. Blocks. Raises InvalidSettings if it cannot even begin."""
        return []

    async def start(self, report: ReportState) -> Capacity:
        """Download and load, or wait for the back end. Raises a TTSError that says why it cannot.

        It is called again after the engine was lost, and must then end whatever is left of the last run.
        """

    def trust_callers(self) -> None:
        """Take a voice's name for a model to download or a file to load. A server never calls this."""

    async def look_for_voices(self, names: Collection[str]) -> None:
        """Bring `voices` up to date, for a caller who names some that it lacks, or who lists them and names none.

        Names that stay unknown are no error.
        """

    async def prepare(self, voice: Voice) -> None:
        """Get what `voice` needs before a segment's clock starts, such as its files. Raises a TTSError if it cannot."""

    def fingerprint(self, voice: Voice) -> str:
        """A digest of the model that speaks `voice`, as it was loaded. It may block to load a voice that is new.

        It changes with the weights and with each setting that changes the sound, and with nothing else: recordings
        are reused for as long as it stays the same. It holds no secret.
        """

    def speak(self, request: SegmentRequest, feedback: Feedback) -> AsyncGenerator[Samples, None]:
        """Yield the segment's audio, in chunks that are never empty. Closing the generator aborts the work.

        Raises BudgetExhausted, EngineError if this segment failed, or EngineUnavailable if all will.
        """

    async def watch(self) -> NoReturn:
        """Wait for as long as the engine lives, then raise EngineUnavailable."""

    async def next_capacity(self) -> Capacity:
        """Wait until the limits of a started engine change, as a cluster's do, and give the new ones."""
        return await asyncio.Future[Capacity]()

    async def close(self) -> None:
        """Free everything, child processes included. Safe at any time, also after a failed or cancelled start."""
