"""Prometheus metrics, in a registry of each service's own."""

import asyncio

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector

from tts_server.speech.events import Reason
from tts_server.speech.scheduler import Scheduler


class Metrics:
    def __init__(self, scheduler: Scheduler) -> None:
        self.registry = registry = CollectorRegistry()
        ProcessCollector(registry=registry)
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
        self.audio_seconds = Counter("tts_audio_seconds", "Seconds of audio sent.", registry=registry)
        self.refused = Counter("tts_refused", "Utterances refused for overload.", registry=registry)
        self.utterances = Counter("tts_utterances", "Utterances by how they ended.", ["reason"], registry=registry)
        for reason in Reason:
            self.utterances.labels(reason)

        admission = scheduler.admission
        for name, meaning, read in (
            ("tts_queue_depth", "Utterances waiting for a turn.", lambda: admission.queue_depth),
            ("tts_active_streams", "Utterances being spoken.", lambda: admission.listeners + admission.files),
            ("tts_engine_requests", "Segments in flight in the engine.", lambda: scheduler.meter.in_flight),
            ("tts_stream_limit", "Live streams that the measured speed allows.", scheduler.real_time_limit),
            ("tts_tasks", "Tasks on the event loop.", lambda: len(asyncio.all_tasks())),
        ):
            Gauge(name, meaning, registry=registry).set_function(read)
