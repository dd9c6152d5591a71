"""The models and voices that a speech server lists, and the settings' choice among them."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Self

from pydantic import AliasChoices, BaseModel, Field, RootModel

from tts_server.config.settings import Settings
from tts_server.engines.http.errors import WrongServer
from tts_server.engines.speech_api.formats import OPENAI_PCM, PcmLayout
from tts_server.engines.voices import Voice, Voices
from tts_server.utils.language_codes import base_of

if TYPE_CHECKING:
    from tts_server.engines.http.connection import HttpConnection

MODELS_PATH = "/v1/models"
USUAL_MODEL = "tts-1"
"""OpenAI's name, which the servers that imitate it accept."""
UNNAMED_VOICE = "default"
"""The one voice of a server that lists none."""


@dataclass(frozen=True)
class ServerKind:
    """The facts known beforehand about one kind of server. The defaults fit an unknown one."""

    name: str = "a speech server"
    streams: int = 4
    """Requests at once, unless max_streams is set. No server tells its own limit."""
    pcm_layout: PcmLayout | None = None
    """The layout of all its pcm replies, if they never differ."""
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


# By the owned_by in a server's list of models.
_KINDS_BY_OWNER = {
    "vllm": ServerKind("vLLM-Omni", streams=16, default_voice="default"),
    "kokoro": ServerKind(
        "Kokoro-FastAPI",
        pcm_layout=OPENAI_PCM,
        may_take_seed=False,
        default_voice="af_heart",
        languages_by_initial={
            "a": "en",
            "b": "en",
            "e": "es",
            "f": "fr",
            "h": "hi",
            "i": "it",
            "j": "ja",
            "p": "pt-BR",
            "z": "zh",
        },
    ),
    "tts-server": ServerKind(
        "tts-server",
        streams=16,
        pcm_layout=OPENAI_PCM,
        may_take_seed=False,
        voices_paths=("/v1/voices",),  # This list has each voice's language and tags.
        lists_tags=True,
        ready_path="/ready",
    ),
}


class _SpeechModel(BaseModel):
    id: str
    owned_by: str | None = None
    root: object = None
    """Where vLLM-Omni loaded it from."""


class _SpeechModels(BaseModel):
    data: list[_SpeechModel]


class _ListedVoice(BaseModel):
    name: str = Field(validation_alias=AliasChoices("voice_id", "id", "name"))
    language: object = None
    tags: object = None


class _VoiceListing(BaseModel):
    voices: list[str | _ListedVoice] = Field(validation_alias=AliasChoices("voices", "data"))
    default_voice: object = None


_VoicesReply = RootModel[_VoiceListing | list[str | _ListedVoice]]


@dataclass(frozen=True)
class Listing:
    """The model and the voices to use on a server, which need list neither."""

    kind: ServerKind
    model: str
    lists_model: bool
    voices: Voices
    names_voices: bool
    """False if neither the server nor the settings name a voice, so that requests name none."""
    facts: tuple[object, ...] = ()
    """What the server says of the model, beyond its name."""

    @classmethod
    async def of(cls, connection: "HttpConnection", settings: Settings, timeout: float) -> Self:
        models = await list_models(connection, timeout)
        owners = {name: each.owned_by for name, each in models.items()}
        model = settings.model or _choose_model(list(owners))
        kind = _KINDS_BY_OWNER.get(owners.get(model) or next(iter(owners.values()), None) or "", ServerKind())
        # A server that does not list the name speaks with one of those that it does list.
        candidates = [model] if model in models else sorted(models)
        facts = tuple((name, models[name].owned_by, models[name].root) for name in candidates)
        listed = await _list_voices(connection, kind, timeout)
        names_voices = bool(listed or settings.voices or settings.voice)
        return cls(kind, model, model in owners, choose_voices(settings, listed), names_voices, facts)

    def without_unnamed_voice(self, settings: Settings) -> Self | None:
        """vLLM-Omni lists that voice even for a model that needs a named one. None if it was asked for, or is alone."""
        default, *others = self.voices
        if default.name != UNNAMED_VOICE or settings.voice or settings.voices or not others:
            return None
        return replace(self, voices=Voices(others))


async def list_models(connection: "HttpConnection", timeout: float) -> dict[str, _SpeechModel]:
    """The server's models, by name."""
    models = await connection.get(MODELS_PATH, _SpeechModels, timeout)
    return {model.id: model for model in models.data} if models else {}


def choose_voices(settings: Settings, listed: list[Voice]) -> Voices:
    """The setting voices may name some that the server does not list, such as a blend of Kokoro's."""
    voices = listed or [Voice(settings.voice or UNNAMED_VOICE, is_language_known=False)]
    if settings.voices is not None:
        known = Voices(voices)
        voices = [
            known.find(name) if name in known else Voice(name, is_language_known=False) for name in settings.voices
        ]
    return Voices([voice.changed_by(settings.for_all_voices) for voice in voices], settings.voice)


def _choose_model(names: list[str]) -> str:
    if len(names) == 1:
        return names[0]
    if not names or USUAL_MODEL in names:
        return USUAL_MODEL
    raise WrongServer(f"The remote server has several models: {', '.join(names[:20])}. Set model to one of them.")


async def _list_voices(connection: "HttpConnection", kind: ServerKind, timeout: float) -> list[Voice]:
    """With the server's own default first."""
    for path in kind.voices_paths:
        if page := await connection.get(path, _VoicesReply, timeout):
            entries = page.root.voices if isinstance(page.root, _VoiceListing) else page.root
            voices = [voice for entry in entries if (voice := _voice_of(entry, kind)).name.strip()]
            default = getattr(page.root, "default_voice", None) or kind.default_voice
            return sorted(voices, key=lambda voice: voice.name != default)
    return []


def _voice_of(entry: str | _ListedVoice, kind: ServerKind) -> Voice:
    name, language, tags = (entry, None, None) if isinstance(entry, str) else (entry.name, entry.language, entry.tags)
    # Some servers write a language's name here, which says nothing to the rules that read numbers.
    if not (isinstance(language, str) and len(base_of(language)) in (2, 3)):
        language = kind.languages_by_initial.get(name[:1], Voice.language)
    tags = frozenset(map(str, tags) if kind.lists_tags and isinstance(tags, list) else ())
    # The language that a server lists is often only the accent of a voice that speaks many.
    return Voice(name, language, tags, is_language_known=name[:1] in kind.languages_by_initial)
