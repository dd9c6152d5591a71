"""The Orpheus engine: text to a prompt, a source's ids to frames, and frames to samples."""

import logging
import math
import os
import zlib
from collections.abc import AsyncGenerator, Sequence
from contextlib import aclosing
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, NoReturn

from tts_server.audio.pcm import Samples
from tts_server.config.settings import Settings
from tts_server.engines.base import (
    Beginning,
    Capacity,
    Engine,
    FastPath,
    Feedback,
    Frame,
    Offer,
    ReportState,
    SegmentRequest,
    ServiceState,
)
from tts_server.engines.fingerprints import file_digests, fingerprint_of
from tts_server.engines.hub import fetch_folder
from tts_server.engines.orpheus.frames import frames_of, ids_of
from tts_server.engines.orpheus.openings import learn_opening
from tts_server.engines.orpheus.profiles.choice import choose_profile, voices_for
from tts_server.engines.orpheus.profiles.profile import MAX_DESCRIPTION, Profile
from tts_server.engines.orpheus.prompt import Prompter
from tts_server.engines.orpheus.sizing.device import card_uuids
from tts_server.engines.orpheus.sizing.options import stream_ceiling
from tts_server.engines.orpheus.source import GenerationRequest, Slack, TokenSource, no_slack
from tts_server.engines.voices import Voice
from tts_server.errors import EngineError, EngineUnavailable, require_extra
from tts_server.snac import SLOTS, TOKENS_PER_SECOND
from tts_server.utils.aio import in_daemon_thread
from tts_server.utils.scratch import sweep

if TYPE_CHECKING:
    from tts_server.codec import Codec

logger = logging.getLogger(__name__)

CODEC_FILES = ["config.json", "pytorch_model.bin"]
NOT_RUNNING = "The engine is not running."

# A prompt has its control ids and the voice's name, then text: about 4 tokens a second in English, more in Hindi.
PROMPT_OVERHEAD = 16
TEXT_TOKENS_PER_SECOND = 8
DESCRIPTION_TOKENS = MAX_DESCRIPTION // 4


def announce_profile(settings: Settings) -> Profile:
    """Choose the profile for a new engine, and log the choice."""
    profile = choose_profile(settings)
    level = logging.WARNING if profile.is_doubtful else logging.INFO
    logger.log(level, "Using the %s profile, because %s.", profile.name, profile.why)
    return profile


class OrpheusEngine(Engine):
    """An engine that takes token ids from a `TokenSource`, and decodes them with a codec in this process."""

    takes_adapters = True
    verbatim = False

    def __init__(self, settings: Settings, profile: Profile, source: TokenSource, name: str) -> None:
        self.name = name
        self.profile = profile
        self.voices = voices_for(settings, profile)
        self.segment_seconds = profile.segment_seconds
        self.remote = source.remote
        self.openings: dict[str, Sequence[Frame]] = {}
        """The silent frames that a first attempt starts from, by the voice's name. Empty without `skip_opening`."""
        self._settings = settings
        self._source = source
        self._max_streams = stream_ceiling(settings)
        self._overhead = PROMPT_OVERHEAD + DESCRIPTION_TOKENS * profile.prompt.takes_free_description
        self._prompter: Prompter | None = None
        self._codec: Codec | None = None
        self._codec_paths: tuple[FastPath, ...] = ()
        self._device = settings.codec_device
        self._files: list[str] = []
        """The digests of the tokenizer and the codec."""
        self._context = 0
        self._closed = False

    @classmethod
    def offer(cls, settings: Settings) -> Offer:
        """It needs neither the engine's extra nor its server."""
        profile = choose_profile(settings)
        return Offer(voices_for(settings, profile), profile.segment_seconds, profile)

    async def start(self, report: ReportState) -> Capacity:
        if self._codec is None:
            await self._load(report)
        limits = await self._source.start(report)
        self._context, self.openings = limits.context, {}
        if self._settings.skip_opening:
            report(ServiceState.WARMING_UP)
            self.openings = {voice.name: await learn_opening(self, voice) for voice in self.voices}
        tokens_per_second = TOKENS_PER_SECOND + TEXT_TOKENS_PER_SECOND
        return Capacity(
            streams=min(limits.streams, self._max_streams),
            max_seconds=(limits.context - self._overhead) / tokens_per_second,
            cache_seconds=limits.cache / tokens_per_second,
            # A budget is rounded up to whole frames, and its place in the cache to whole blocks.
            overhead_seconds=(self._overhead + SLOTS + limits.block) / tokens_per_second,
            fast_paths=limits.fast_paths + self._codec_paths,
            aligner_device="cpu" if limits.crowds_out_aligner else self._device,
            weights_seconds=limits.weights_tokens / tokens_per_second,
        )

    def fingerprint(self, voice: Voice) -> str:
        layout = self.profile.prompt
        forms = layout.form, layout.described_form, layout.moods, layout.form_tokens, layout.tag_tokens
        prompt = self.profile.ids.first_custom, layout.opening, layout.closing, forms
        opening = ["skip_opening"] if self._settings.skip_opening else []
        return fingerprint_of(self._source.fingerprint(voice.adapter), self._files, prompt, *opening)

    async def speak(self, request: SegmentRequest, feedback: Feedback) -> AsyncGenerator[Samples, None]:
        if self._codec is None:
            raise EngineUnavailable(NOT_RUNNING)
        # A later attempt does without the opening, which may be what the first went wrong on.
        if not (request.beginning or request.attempt) and (opening := self.openings.get(request.voice.name)):
            request = replace(request, beginning=Beginning(opening, 0, request.sampling.seed))
            feedback.on_frames(opening)
        earlier, skip, seed = request.beginning or Beginning((), 0, request.sampling.seed)
        if seed is None:  # Any noise will do, but a take that goes on needs the one that it began with.
            seed = zlib.crc32(request.text.encode())
        async with (
            aclosing(self.token_ids(request, feedback.slack)) as ids,
            aclosing(frames_of(ids, self.profile.ids, feedback)) as frames,
            aclosing(self._codec.decode(frames, seed=seed, slack=feedback.slack, earlier=earlier, skip=skip)) as chunks,
        ):
            async for chunk in chunks:
                yield chunk

    def token_ids(self, request: SegmentRequest, slack: Slack = no_slack) -> AsyncGenerator[Sequence[int], None]:
        if self._prompter is None or not self._context:
            raise EngineUnavailable(NOT_RUNNING)
        prompt = self._prompter.encode(request.voice, request.text, request.instructions)
        spoken = ids_of(request.beginning.frames, self.profile.ids) if request.beginning else []
        max_tokens = max(1, self._max_tokens(len(prompt), request.max_seconds) - len(spoken))
        return self._source.generate(
            GenerationRequest([*prompt, *spoken], max_tokens, request.sampling, request.voice.adapter, len(spoken)),
            slack,
        )

    async def watch(self) -> NoReturn:
        await self._source.watch()

    async def close(self) -> None:
        self._closed = True
        try:
            await self._source.close()
        finally:
            self._close_codec()

    async def _load(self, report: ReportState) -> None:
        require_extra("orpheus" if self.remote else "vllm", "torch", "tokenizers")
        report(ServiceState.DOWNLOADING)
        await in_daemon_thread(sweep)
        await self._source.prepare()
        self._prompter = await in_daemon_thread(lambda: Prompter.load(self._settings, self.profile))
        self._prompter.check(self.voices)
        folder = await in_daemon_thread(lambda: fetch_folder(self._settings.codec, CODEC_FILES))
        report(ServiceState.LOADING)
        await in_daemon_thread(lambda: self._load_codec(folder))
        files = [self._prompter.vocabulary.path, *(folder / name for name in CODEC_FILES)]
        self._files = await in_daemon_thread(lambda: file_digests(filter(Path.is_file, files)))
        if self._codec:
            self._codec_paths = tuple(FastPath(f"codec {name}", on, why) for name, on, why in self._codec.choices)

    def _load_codec(self, folder: Path) -> None:
        from tts_server.codec import Codec

        self._device = self._codec_device()
        self._codec = Codec.load(
            folder,
            device=self._device,
            precision=self._settings.codec_precision,
            compile=self._settings.codec_compile,
            max_streams=self._max_streams,
        )
        if self._closed:  # The start was given up on while this thread loaded.
            self._close_codec()

    def _codec_device(self) -> str:
        """torch's name for the codec's device. The setting numbers cards as vLLM does, and torch from the fastest."""
        from tts_server.codec.hardware import name_of_card

        name = self._settings.codec_device
        uuids = [] if self.remote or name == "cpu" else card_uuids()
        if (index := int(name.partition(":")[2] or 0)) >= len(uuids):
            return name
        if "CUDA_VISIBLE_DEVICES" in os.environ:  # Or its numbers could hide that very card from this process.
            os.environ.setdefault("CUDA_DEVICE_ORDER", "PCI_BUS_ID")
        return name_of_card(uuids[index]) or name

    def _close_codec(self) -> None:
        codec, self._codec = self._codec, None
        if codec is not None:
            codec.close()

    def _max_tokens(self, prompt_length: int, max_seconds: float) -> int:
        """Whole frames for the budget and one id to end the speech, as far as the context has room."""
        room = self._context - prompt_length
        if room <= SLOTS:
            raise EngineError(
                f"A segment of {prompt_length} tokens leaves no room for speech in a context of {self._context}. "
                "Give the model a larger context."
            )
        # A rare script takes up to four tokens a letter. What the cache did not count on comes out of this segment's
        # own budget, and not out of the room of the others.
        excess = max(0.0, prompt_length - self._overhead - max_seconds * TEXT_TOKENS_PER_SECOND)
        frames = max(1, math.ceil(min(max_seconds * TOKENS_PER_SECOND - excess, room) / SLOTS))
        return min(frames * SLOTS + 1, room)
