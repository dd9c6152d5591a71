"""What can be checked without loading an engine."""

import socket
from urllib.parse import urlsplit

from tts_server.config.settings import Settings
from tts_server.engines.factory import create_engine
from tts_server.engines.findings import Finding, attempt
from tts_server.engines.orpheus.profiles.choice import choose_profile
from tts_server.engines.orpheus.sizing.device import detect_device
from tts_server.engines.orpheus.sizing.options import read_options
from tts_server.engines.orpheus.vllm.preflight import Preflight
from tts_server.engines.peer.address import Address
from tts_server.engines.voices import VoicesUnknown
from tts_server.errors import EngineUnavailable, require_extra

CONNECT_SECONDS = 10.0
# Each engine on another server, with its extra and the modules that it needs from that.
PACKAGES_FOR_A_SERVER = {
    "remote": ("orpheus", "aiohttp", "torch", "tokenizers"),
    "speech-api": ("speech-api", "aiohttp"),
}


def checks_before_loading(settings: Settings, engine: str) -> list[Finding]:
    named = attempt("settings", lambda: _check_settings(settings, engine))
    if engine == "piper":
        return [named]
    if engine in PACKAGES_FOR_A_SERVER:
        packages = attempt("packages", lambda: _check_extra(*PACKAGES_FOR_A_SERVER[engine]))
        return [named, packages, *([] if named.error else [attempt("server", lambda: _check_server(settings))])]
    packages = attempt("packages", lambda: _check_extra("vllm", "vllm", "torch", "tokenizers"))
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
