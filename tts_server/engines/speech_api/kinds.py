"""What is known beforehand of some servers. Of any other, it is found out by asking."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from tts_server.engines.speech_api.layout import OPENAI_PCM, Layout


@dataclass(frozen=True)
class Kind:
    name: str = "a speech server"
    streams: int = 4
    """Requests at once, unless max_streams is set. No server tells its own limit."""
    pcm_layout: Layout | None = None
    """That of all its pcm replies, if they never differ."""
    may_take_seed: bool = True
    voices_paths: tuple[str, ...] = ("/v1/audio/voices", "/v1/voices")
    default_voice: str | None = None
    """The listed voice that it speaks in if a request names none. Otherwise the first is taken for that."""
    lists_tags: bool = False
    """Whether the tags in its list of voices are ones that a text may hold, and not mere labels."""
    ready_path: str | None = None
    """For a server that lists its model even while it cannot speak."""
    languages_by_initial: Mapping[str, str] = field(default_factory=dict)
    """For a server whose voices' names begin with a letter for their language."""


_BY_OWNER = {
    "vllm": Kind("vLLM-Omni", streams=16, default_voice="default"),
    "kokoro": Kind(
        "Kokoro-FastAPI",
        pcm_layout=OPENAI_PCM,
        may_take_seed=False,
        default_voice="af_heart",
        languages_by_initial={"e": "es", "f": "fr", "h": "hi", "i": "it", "j": "ja", "p": "pt-BR", "z": "zh"},
    ),
    "tts-server": Kind(
        "tts-server",
        streams=16,
        pcm_layout=OPENAI_PCM,
        may_take_seed=False,
        voices_paths=("/v1/voices",),  # This list has each voice's language and tags.
        lists_tags=True,
        ready_path="/ready",
    ),
}


def kind_of(owner: str | None) -> Kind:
    """`owner` is what the server's list of models has for owned_by."""
    return _BY_OWNER.get(owner or "", Kind())
