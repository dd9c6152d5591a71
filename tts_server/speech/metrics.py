"""The Prometheus metrics of a service."""

import asyncio
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from weakref import WeakSet

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, Metric, ProcessCollector, generate_latest

from tts_server.auth import Caller
from tts_server.errors import Overloaded, TTSError
from tts_server.scheduling.scheduler import ServiceLoad
from tts_server.speech.events import Reason


@dataclass
class _FilteredRegistry:
    """A registry's metrics, with the figures of only those keys that may be shown."""

    registry: CollectorRegistry
    shows_key: Callable[[str], bool]

    def collect(self) -> Iterator[Metric]:
        for family in self.registry.collect():
            family.samples = [
                sample
                for sample in family.samples
                if "key" not in sample.labels or self.shows_key(sample.labels["key"])
            ]
            yield family


class Metrics:
    """The counters, histograms and gauges of one service, in a registry of its own."""

    def __init__(self, load: Callable[[], ServiceLoad], cache_size: Callable[[], int]) -> None:
        self.registry = registry = CollectorRegistry()
        ProcessCollector(registry=registry)
        self._key_requests, self._key_characters, self.key_audio_seconds = (
            Counter(f"tts_key_{name}", meaning, ["key"], registry=registry)
            for name, meaning in (
                ("requests", "Utterances and jobs that each key was served."),
                ("characters", "Characters in them."),
                ("audio_seconds", "Seconds of audio made for each key."),
            )
        )
        self.first_audio = Histogram(
            "tts_first_audio_seconds",
            "Time from a live utterance's request to its first audio, queueing included.",
            buckets=(0.05, 0.1, 0.15, 0.2, 0.3, 0.5, 0.75, 1, 2, 5, 10),
            registry=registry,
        )
        self.real_time_factor = Histogram(
            "tts_real_time_factor",
            "Seconds of generation for each second of a segment's audio; below 1 outruns playback.",
            buckets=(0.05, 0.1, 0.2, 0.3, 0.5, 0.7, 0.8, 0.9, 1, 1.5, 2, 5),
            registry=registry,
        )
        self.chunks = Counter("tts_chunks", "Chunks of audio sent to live streams.", registry=registry)
        self.late_chunks = Counter(
            "tts_late_chunks", "Chunks sent after the audio before them had finished playing.", registry=registry
        )
        self.dropped_frames = Counter(
            "tts_dropped_frames", "Codec frames lost to stray or missing tokens.", registry=registry
        )
        self.retakes = Counter("tts_retakes", "Takes made because the one before looked wrong.", registry=registry)
        self.doubtful_segments = Counter(
            "tts_doubtful_segments", "Segments that were sent although they looked wrong.", registry=registry
        )
        self.cache_hits = Counter("tts_cache_hits", "Segments that were sent from the cache.", registry=registry)
        self.audio_seconds = Counter("tts_audio_seconds", "Seconds of audio sent.", registry=registry)
        self.refused = Counter("tts_refused", "Utterances refused for lack of capacity.", registry=registry)
        self._refused_for_capacity: WeakSet[TTSError] = WeakSet()
        self._key_refusals = Counter(
            "tts_key_refusals", "Refusals for any other cause.", ["key", "route", "code"], registry=registry
        )
        self.utterances = Counter("tts_utterances", "Utterances by how they ended.", ["reason"], registry=registry)
        for reason in Reason:
            self.utterances.labels(reason)

        for name, meaning, read in (
            ("tts_queue_depth", "Utterances waiting for a stream slot.", lambda: load().waiting),
            ("tts_active_streams", "Utterances being spoken.", lambda: load().listeners + load().files),
            ("tts_engine_requests", "Segments in flight in the engine.", lambda: load().in_flight),
            ("tts_stream_limit", "Live streams that speed, cache and CPU allow.", lambda: load().real_time_limit),
            ("tts_host_load", "Share of the host's CPU budget that live streams take.", lambda: load().host),
            ("tts_cache_bytes", "Memory that the cache of segments takes.", cache_size),
            ("tts_tasks", "Tasks on the event loop.", lambda: len(asyncio.all_tasks())),
        ):
            Gauge(name, meaning, registry=registry).set_function(read)

    def as_text(self, shows_key: Callable[[str], bool]) -> bytes:
        """The metrics in Prometheus's text format. `shows_key` tells by a key's name whether to include its usage."""
        return generate_latest(_FilteredRegistry(self.registry, shows_key))

    def count_request(self, caller: Caller, characters: int) -> None:
        self._key_requests.labels(caller.name).inc()
        self._key_characters.labels(caller.name).inc(characters)

    def count_chunk(self, seconds: float, *, live: bool, late: bool) -> None:
        self.audio_seconds.inc(seconds)
        if live:
            self.chunks.inc()
            if late:
                self.late_chunks.inc()

    def count_ending(self, reason: Reason, error: TTSError | None) -> None:
        self.utterances.labels(reason).inc()
        if error and error.code == Overloaded.code:  # A key's own limits have other codes.
            self.refused.inc()
            self._refused_for_capacity.add(error)

    def count_refusal(self, error: TTSError, key: str, route: str) -> None:
        """Count a refusal that a client was given, unless it has been counted as a lack of capacity."""
        if error not in self._refused_for_capacity:
            self._key_refusals.labels(key, route, error.code).inc()
