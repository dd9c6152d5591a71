"""The doctor's checks: first those that load nothing, then a start of the engine and a few timed sentences."""

import time

import numpy as np

from tts_server.audio.pcm import SAMPLE_RATE, from_pcm16
from tts_server.audio.trim import SPEECH_LEVEL
from tts_server.cli.doctor.openings import try_skipping_the_opening
from tts_server.cli.doctor.report import DoctorReport, SentenceTiming
from tts_server.cli.running import running
from tts_server.config.settings import Settings
from tts_server.engines.orpheus.engine import OrpheusEngine
from tts_server.engines.preflight import Finding, run_check
from tts_server.engines.registry import create_engine, engine_class
from tts_server.engines.voices import VoicesUnknown
from tts_server.errors import EngineError, TTSError, require_extra
from tts_server.speech.options import Options, parse
from tts_server.speech.request import LOCAL_STREAM, UtteranceRequest
from tts_server.speech.service import Service

# Each with its seed, since seeded requests can take another way through the sampler.
SENTENCES = {"The train leaves soon.": None, "Please close the window.": 1, "Thank you for waiting.": None}
MIN_SECONDS = 0.5
"""Nobody says four words faster."""
WINDOW = SAMPLE_RATE // 10


def checks_before_loading(settings: Settings, name: str) -> list[Finding]:
    """The settings and the packages of the engine `name`, and then its own preflight if the settings allow."""
    engine, packages = engine_class(name), []
    if extra := engine.extra:
        packages.append(run_check("packages", lambda: _check_extra(extra, engine.modules)))
    try:
        voice = _default_voice(settings.model_copy(update={"engine": name}))
        return [Finding("settings", voice), *packages, *engine.preflight(settings)]
    except TTSError as error:
        return [Finding("settings", error.message, error), *packages]


async def load_and_speak(settings: Settings, report: DoctorReport) -> None:
    began = time.monotonic()
    try:
        async with running(settings) as service:
            assert service.capacity is not None
            report.fast_paths += service.capacity.fast_paths
            ready = f"ready in {time.monotonic() - began:.0f} s, for up to {service.capacity.streams} streams"
            report.findings.append(Finding("engine", ready))
            for text, seed in SENTENCES.items():
                report.findings.append(await _speak(service, text, seed, report.timings))
            if report.ok and isinstance(service.engine, OrpheusEngine):
                report.opening = await try_skipping_the_opening(service, service.engine, SENTENCES)
    except TTSError as error:
        report.findings.append(Finding("engine", error.message, error))


def _default_voice(settings: Settings) -> str:
    try:
        return f"the voice is {create_engine(settings).voices.default.name}"
    except VoicesUnknown:
        return "the voices are those that the server lists"


def _check_extra(extra: str, modules: tuple[str, ...]) -> str:
    require_extra(extra, *modules)
    return f"the '{extra}' extra is installed"


async def _speak(service: Service, text: str, seed: int | None, timings: list[SentenceTiming]) -> Finding:
    began, first_sound, pcm = time.monotonic(), 0.0, bytearray()
    try:
        async with service.speak(UtteranceRequest(parse(Options, {"seed": seed}), LOCAL_STREAM), text) as utterance:
            async for event in utterance:
                if isinstance(event, bytes):
                    first_sound = first_sound or time.monotonic() - began
                    pcm += event
    except TTSError as error:
        return Finding("speech", f"{text!r} failed. {error}", error)
    timings.append(SentenceTiming(first_sound, time.monotonic() - began, utterance.output.duration))
    truncated = any(segment.truncated for segment in utterance.output.segments)
    return run_check("speech", lambda: _judge(text, bytes(pcm), truncated=truncated))


def _judge(text: str, pcm: bytes, *, truncated: bool) -> str:
    samples = from_pcm16(pcm)
    seconds = len(samples) / SAMPLE_RATE
    advice = "Check that the model, its tokenizer, the codec and the voice belong together, and try it unquantized."
    if truncated:
        raise EngineError(f"{text!r} was truncated: the model had not ended it after {seconds:.1f} s. {advice}")
    if seconds < MIN_SECONDS:
        raise EngineError(f"{text!r} ended after only {seconds:.2f} s. {advice}")
    windows = samples[: len(samples) // WINDOW * WINDOW].reshape(-1, WINDOW)
    if (level := np.sqrt(np.square(windows).mean(axis=1)).max()) < SPEECH_LEVEL:
        raise EngineError(f"{text!r} is silent: its level never passes {level:.4f}. {advice}")
    return f"{text!r} gave {seconds:.1f} s of sound"
