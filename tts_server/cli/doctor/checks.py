"""What can be checked without loading an engine."""

import socket
import time
from urllib.parse import urlsplit

import numpy as np

from tts_server.audio.pcm import SAMPLE_RATE, from_pcm16
from tts_server.audio.trim import SPEECH_LEVEL
from tts_server.cli.doctor.report import DoctorReport, SentenceTiming
from tts_server.cli.running import running
from tts_server.config.settings import Settings
from tts_server.engines.http.address import Address
from tts_server.engines.orpheus.profiles.choice import choose_profile
from tts_server.engines.orpheus.sizing.device import detect_device
from tts_server.engines.orpheus.sizing.options import read_options
from tts_server.engines.orpheus.vllm.preflight import Preflight
from tts_server.engines.preflight import Finding, run_check
from tts_server.engines.registry import create_engine
from tts_server.engines.voices import VoicesUnknown
from tts_server.errors import EngineError, EngineUnavailable, TTSError, require_extra
from tts_server.speech.options import Options, parse
from tts_server.speech.request import LOCAL_STREAM, UtteranceRequest
from tts_server.speech.service import Service

CONNECT_SECONDS = 10.0
# Each engine on another server, with its extra and the modules that it needs from that.
PACKAGES_FOR_A_SERVER = {
    "remote": ("orpheus", "aiohttp", "torch", "tokenizers"),
    "speech-api": ("speech-api", "aiohttp"),
}


def checks_before_loading(settings: Settings, engine: str) -> list[Finding]:
    named = run_check("settings", lambda: _check_settings(settings, engine))
    if engine == "piper":
        return [named]
    if engine in PACKAGES_FOR_A_SERVER:
        packages = run_check("packages", lambda: _check_extra(*PACKAGES_FOR_A_SERVER[engine]))
        return [named, packages, *([] if named.error else [run_check("server", lambda: _check_server(settings))])]
    packages = run_check("packages", lambda: _check_extra("vllm", "vllm", "torch", "tokenizers"))
    if named.error:
        return [named, packages]
    options = read_options(settings)
    preflight = Preflight(settings, choose_profile(settings), options, detect_device(options.cards))
    return [named, packages, *preflight.findings()]


def _check_settings(settings: Settings, engine: str) -> str:
    if engine == "vllm":
        read_options(settings)
    try:
        voices = create_engine(settings.model_copy(update={"engine": engine})).voices
    except VoicesUnknown:
        return "the voices are those that the server lists"
    return f"the voice is {voices.default.name}"


def _check_extra(extra: str, *modules: str) -> str:
    require_extra(extra, *modules)
    return f"the '{extra}' extra is installed"


def _check_server(settings: Settings) -> str:
    """The engine itself would wait a quarter of an hour for a server that is not there."""
    root = Address.of(settings).root
    url = urlsplit(root)
    try:
        socket.create_connection(
            (url.hostname, url.port or (443 if url.scheme == "https" else 80)), CONNECT_SECONDS
        ).close()
    except (OSError, UnicodeError) as error:
        raise EngineUnavailable(
            f"Nothing answers at {root}: {error}. Start the server, or correct engine_url."
        ) from None
    return f"{root} takes connections"


# MERGED speaking: Load the engine, and judge and time a few sentences.

# Each with its seed, since seeded requests can take another way through the sampler.
SENTENCES = {"The train leaves soon.": None, "Please close the window.": 1, "Thank you for waiting.": None}
MIN_SECONDS = 0.5
"""Nobody says four words faster."""
WINDOW = SAMPLE_RATE // 10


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
    except TTSError as error:
        report.findings.append(Finding("engine", error.message, error))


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
