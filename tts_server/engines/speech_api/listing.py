"""The models and voices that a speech server lists, and the settings' choice among them."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Self

from pydantic import AliasChoices, BaseModel, Field, OnErrorOmit, RootModel

from tts_server.config.settings import Settings
from tts_server.engines.fingerprints import fingerprint_of
from tts_server.engines.http.errors import WrongServer
from tts_server.engines.speech_api.custom_voices import CustomVoices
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
MAX_TOLD_STREAMS = 1024
"""Each stream of a book takes a connection and a few megabytes here."""


@dataclass(frozen=True)
class ServerKind:
    """The facts known beforehand about one kind of server. The defaults fit an unknown one."""

    name: str = "a speech server"
    streams: int = 4
    """Requests at once, unless max_streams is set or the server tells its own limit."""
    pcm_layout: PcmLayout | None = None
    """The layout of all its pcm replies, if they never differ."""
    may_take_seed: bool = True
    stream_fields: Mapping[str, object] = field(default_factory=dict)
    """Its own way to ask for audio as it is made."""
    voices_paths: tuple[str, ...] = ("/v1/audio/voices", "/v1/voices")
    default_voice: str | None = None
    """The listed voice that it speaks in if a request names none. Otherwise the first is taken for that."""
    lists_tags: bool = False
    """Whether the tags in its list of voices are ones that a text may hold, and not mere labels."""
    ready_path: str | None = None
    """For a server that lists its model even while it cannot speak."""
    has_admission: bool = False
    """Whether it queues or refuses what it cannot speak at once, and takes work for the background."""
    languages_by_initial: Mapping[str, str] = field(default_factory=dict)
    """For a server whose voices' names begin with a letter for their language, as in af_heart."""


_KOKORO = ServerKind(
    "Kokoro-FastAPI",
    pcm_layout=OPENAI_PCM,
    may_take_seed=False,
    default_voice="af_heart",
    languages_by_initial={
        "a": "en", "b": "en", "e": "es", "f": "fr", "h": "hi", "i": "it", "j": "ja", "p": "pt-BR", "z": "zh",
    },
)  # fmt: skip
# By the owned_by in a server's list of models.
_KINDS_BY_OWNER = {
    "vllm": ServerKind("vLLM-Omni", streams=16, default_voice="default"),
    "sglang-omni": ServerKind("SGLang-Omni", streams=16, default_voice="default"),
    "kokoro": _KOKORO,
    # It speaks one request at a time, so the others would wait there without a sign of life.
    "fastkokoro": replace(_KOKORO, name="fastkokoro", streams=2, stream_fields={"stream": True}),
    "tts-server": ServerKind(
        "tts-server",
        streams=16,
        pcm_layout=OPENAI_PCM,
        may_take_seed=False,
        voices_paths=("/v1/voices",),  # This list has each voice's language and tags.
        lists_tags=True,
        ready_path="/ready",
        has_admission=True,
    ),
}


class _SpeechModel(BaseModel):
    id: str
    owned_by: str | None = None
    root: object = None
    """Where vLLM-Omni loaded it from."""
    max_streams: object = None
    """What a tts-server speaks at once, on all the replicas of a cluster."""


class _SpeechModels(BaseModel):
    data: list[_SpeechModel]


class _ListedVoice(BaseModel):
    name: str = Field(validation_alias=AliasChoices("voice_id", "id", "name"))
    language: object = None
    tags: object = None


class _UploadedVoice(BaseModel):
    """A clone on vLLM-Omni or SGLang-Omni. Another upload under its name replaces it."""

    name: str = ""
    created_at: object = None
    file_size: object = None


class _VoiceListing(BaseModel):
    voices: list[str | _ListedVoice] = Field(validation_alias=AliasChoices("voices", "data"))
    default_voice: object = None
    uploaded_voices: list[OnErrorOmit[_UploadedVoice]] | None = None


_VoicesReply = RootModel[_VoiceListing | list[str | _ListedVoice]]


@dataclass(frozen=True)
class Listing:
    """The model and the voices to use on a server, which need list neither."""

    kind: ServerKind
    model: str
    lists_model: bool
    streams: int
    """The requests that it takes at once, as far as that is known."""
    listed: list[Voice] | None
    """The server's own voices. None if it has no list."""
    voices: Voices
    facts: tuple[object, ...] = ()
    """What the server says of the model, beyond its name."""
    hides_unnamed_voice: bool = False

    @classmethod
    async def of(cls, connection: "HttpConnection", settings: Settings, custom: CustomVoices, timeout: float) -> Self:
        models = await list_models(connection, timeout)
        owners = {name: each.owned_by for name, each in models.items()}
        model = settings.model or _choose_model(list(owners))
        kind = _KINDS_BY_OWNER.get(owners.get(model) or next(iter(owners.values()), None) or "", ServerKind())
        # A server that does not list the name speaks with one of those that it does list.
        candidates = [model] if model in models else sorted(models)
        facts = tuple((name, models[name].owned_by, models[name].root) for name in candidates)
        listed = await list_voices(connection, kind, timeout)
        voices = choose_voices(settings, custom, listed or [])
        return cls(kind, model, model in owners, streams_told(models) or kind.streams, listed, voices, facts)

    def without_unnamed_voice(self, settings: Settings) -> Self | None:
        """vLLM-Omni lists that voice even for a model that needs a named one. None if it was asked for, or is alone."""
        default, *others = self.voices
        if default.name != UNNAMED_VOICE or settings.voice or settings.voices or not others:
            return None
        return replace(self, voices=Voices(others), hides_unnamed_voice=True)

    def relisted(self, settings: Settings, custom: CustomVoices, listed: list[Voice] | None) -> Self:
        """With the server's present voices, if it told them. The default voice stays, even if it is gone from there."""
        listed, default = self.listed if listed is None else listed, self.voices.default
        voices = _on_offer(settings, custom, listed or [])
        voices = [voice for voice in voices if not (self.hides_unnamed_voice and voice.name == UNNAMED_VOICE)]
        if default.name not in (voice.name for voice in voices):
            voices.insert(0, default)
        return replace(self, listed=listed, voices=Voices(voices, default.name))


async def list_models(connection: "HttpConnection", timeout: float) -> dict[str, _SpeechModel]:
    """The server's models, by name."""
    models = await connection.get(MODELS_PATH, _SpeechModels, timeout)
    return {model.id: model for model in models.data} if models else {}


def streams_told(models: Mapping[str, _SpeechModel]) -> int | None:
    told = (model.max_streams for model in models.values())
    return next((min(streams, MAX_TOLD_STREAMS) for streams in told if isinstance(streams, int) and streams > 0), None)


def choose_voices(settings: Settings, custom: CustomVoices, listed: list[Voice]) -> Voices:
    voices = _on_offer(settings, custom, listed)
    if not listed and settings.voices is None:
        fields = {} if settings.voice else {"voice": None}
        unlisted = Voice(settings.voice or UNNAMED_VOICE, is_language_known=False, request_fields=fields)
        voices.insert(0, unlisted.changed_by(settings.for_all_voices))
    return Voices(voices, settings.voice)


def _on_offer(settings: Settings, custom: CustomVoices, listed: list[Voice]) -> list[Voice]:
    """The setting voices may name some that the server does not list, such as a blend of Kokoro's."""
    voices = listed
    if settings.voices is not None:
        known = Voices([*(Voice(name, is_language_known=False) for name in settings.voices), *listed])
        voices = [known.find(name) for name in settings.voices]
    return [*(voice.changed_by(settings.for_all_voices) for voice in voices), *custom.beside(listed)]


def _choose_model(names: list[str]) -> str:
    if len(names) == 1:
        return names[0]
    if not names or USUAL_MODEL in names:
        return USUAL_MODEL
    raise WrongServer(f"The remote server has several models: {', '.join(names[:20])}. Set model to one of them.")


async def list_voices(connection: "HttpConnection", kind: ServerKind, timeout: float) -> list[Voice] | None:
    """The server's own default comes first. Uploads come last, so that none takes over a built-in alias."""
    for path in kind.voices_paths:
        if reply := await connection.get(path, _VoicesReply, timeout):
            page = reply.root if isinstance(reply.root, _VoiceListing) else _VoiceListing(voices=reply.root)
            if kind == ServerKind() and _KOKORO.default_voice in (getattr(it, "name", it) for it in page.voices):
                kind = _KOKORO  # Many servers run this model, and its voices tell so.
            uploads = {
                it.name.lower(): fingerprint_of(it.created_at, it.file_size) for it in page.uploaded_voices or ()
            }
            named = (voice for entry in page.voices if (voice := _voice_of(entry, kind)).name.strip())
            voices = [replace(voice, digest=uploads.get(voice.name.lower(), "")) for voice in named]
            default = page.default_voice or kind.default_voice
            return sorted(voices, key=lambda voice: (voice.name != default, bool(voice.digest)))
    return None


def _voice_of(entry: str | _ListedVoice, kind: ServerKind) -> Voice:
    name, language, tags = (entry, None, None) if isinstance(entry, str) else (entry.name, entry.language, entry.tags)
    by_initial = kind.languages_by_initial.get(name[0]) if name[1:3] in ("f_", "m_") else None
    # Some servers write a language's name here, which says nothing to the rules that read numbers.
    if not (isinstance(language, str) and len(base_of(language)) in (2, 3)):
        language = by_initial or Voice.language
    tags = frozenset(map(str, tags) if kind.lists_tags and isinstance(tags, list) else ())
    # The language that a server lists is often only the accent of a voice that speaks many.
    return Voice(name, language, tags, is_language_known=bool(by_initial))
