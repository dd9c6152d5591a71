"""The settings, and their sources in rising priority: defaults, a TOML file, TTS_* variables, flags or keywords."""

import json
import os
import re
import tomllib
import unicodedata
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Annotated, Any, Literal, get_origin

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    ValidationError,
    ValidationInfo,
    field_validator,
)

from tts_server.config.messages import closest_name, explain_toml_error, reason_of
from tts_server.config.tables import (
    AdapterTable,
    CustomVoiceTable,
    Markup,
    NamedKey,
    ProfileTable,
    PronunciationTable,
    VoiceTable,
    parse_json,
    read_adapters,
    read_aliases,
    read_custom_voices,
    read_named_keys,
    read_profiles,
    with_home,
)
from tts_server.errors import InvalidSettings
from tts_server.utils.language_codes import base_of

DEFAULT_MODEL = "unsloth/orpheus-3b-0.1-ft"
DEFAULT_ALIGNER = "facebook/wav2vec2-base-960h"
DEFAULT_CONTEXT = 2560
"""Tokens for the 30 s that Orpheus was tuned on, which is twice the expected length of its longest segment."""
VARIABLE_PREFIX = "TTS_"
_NAMED_CHOICES = ("engine", "codec_device", "quantization")
"""Settings that are a choice among names, though their type does not list the names."""
_PLACEHOLDER = re.compile(r"\W*replace[\W_]?with", re.IGNORECASE)


def _split_commas(value: object) -> object:
    if not isinstance(value, str):
        return value
    if value.lstrip().startswith("["):
        return json.loads(value)
    return [part.strip() for part in value.split(",") if part.strip()]


def _path_as_text(value: object) -> object:
    return os.fspath(value) if isinstance(value, os.PathLike) else value


def _auto_or_off(value: object) -> object:
    """YAML reads off as false."""
    if isinstance(value, bool):
        return "auto" if value else "off"
    word = unicodedata.normalize("NFKC", value).strip().lower() if isinstance(value, str) else None
    return word if word in ("auto", "off") else value


def _check_url(value: str) -> str:
    if not value.startswith(("http://", "https://")):
        raise ValueError("it must start with http:// or https://, as in http://127.0.0.1:8001")
    return value.rstrip("/")


def _default_data_dir() -> Path:
    return Path(os.environ.get("XDG_DATA_HOME") or "~/.local/share").expanduser() / "tts-server"


Name = Annotated[str, Field(min_length=1), BeforeValidator(_path_as_text)]
NameList = Annotated[tuple[Name, ...], BeforeValidator(_split_commas)]
PositiveSeconds = Annotated[float, Field(gt=0)]
HomePath = Annotated[Path, AfterValidator(with_home)]
Port = Annotated[int, Field(ge=0, le=65_535)]


class Settings(BaseModel):
    """All settings. Each field is a TOML key, a --flag, a TTS_ variable and a Python keyword alike."""

    model_config = ConfigDict(extra="forbid", frozen=True, use_attribute_docstrings=True, allow_inf_nan=False)

    engine: str = "auto"  # The registry of engines checks the name.
    """The name of the engine that speaks, or auto."""
    model: Name | None = None
    """Hub id or folder of the Orpheus model; for piper, a voice's name or .onnx file; for speech-api, a name."""
    tokenizer: Name | None = None
    """Hub id or folder of the tokenizer, if it is not the model's own."""
    profile: Name | None = None
    """How the model is prompted, such as orpheus, plain or maya1. Unset, it is recognised from model."""
    profiles: Annotated[dict[str, ProfileTable], BeforeValidator(read_profiles)] = {}
    """Profiles of your own, by name."""
    adapters: Annotated[dict[str, AdapterTable], BeforeValidator(read_adapters)] = {}
    """More voices, each the folder or hub id of a LoRA adapter for the model."""
    skip_opening: bool = False
    """Put a voice's own opening silence into the prompt, so that the first sound comes sooner."""
    codec: Name = "hubertsiuzdak/snac_24khz"
    """Hub id or folder of the SNAC codec."""
    engine_url: Annotated[str, AfterValidator(_check_url)] | None = None
    """Address of the server that runs Orpheus for the remote engine, or that speaks for speech-api."""
    engine_api_key: Name | None = Field(None, repr=False)
    """Key for the server at engine_url."""

    aliases: Annotated[dict[str, str], BeforeValidator(read_aliases)] = {}
    """Other names for voices, such as a vendor's voice ids. They win over the built-in ones."""
    voice: Name | None = None
    """The voice that speaks unless a request or the text names another."""
    voices: NameList | None = None
    """The voices on offer, for a fine-tune or for several Piper voices."""
    custom_voices: Annotated[dict[str, CustomVoiceTable], BeforeValidator(read_custom_voices)] = {}
    """More voices for speech-api, each with its own fields, such as a recording to clone and its transcript."""
    tags: NameList | None = None
    """The emotion tags that a fine-tune knows, without angle brackets."""
    language: Name | None = None
    """The language of a fine-tune, as a code such as en or de."""
    markup: Markup = "auto"
    """auto obeys tags and pause marks, and drops Markdown and hidden text. With none, every character is text."""
    pronunciations: PronunciationTable = {}
    """Words to respell before they are spoken."""
    dictionaries: Annotated[dict[Name, PronunciationTable], BeforeValidator(parse_json)] = {}
    """Named tables of pronunciations, which other vendors' clients select by their dictionary id."""

    max_model_len: int = Field(DEFAULT_CONTEXT, ge=256)
    """Tokens in one prompt and its reply."""
    gpu_memory_utilization: float | None = Field(None, gt=0, le=1)
    """Share of the card's memory for vLLM. By default the memory plan chooses it, leaving room for the codec."""
    dtype: Literal["auto", "bfloat16", "float16", "float32"] = "auto"
    """Number type of the model's weights. auto is bfloat16, or float16 on a card without it."""
    quantization: Name | None = None
    """vLLM's quantization method, such as fp8."""
    engine_args: Annotated[dict[str, Any], BeforeValidator(parse_json)] = Field({}, repr=False)
    """Any other arguments for vLLM. For speech-api, more fields for each request."""

    codec_device: str = Field("auto", pattern=r"^(auto|cpu|cuda(:\d+)?)$")
    """Where the codec runs: auto, cpu, cuda or cuda:N."""
    codec_precision: Literal["auto", "float32"] = "auto"
    """auto uses reduced precision where it is fast and inaudible; float32 never does."""
    codec_compile: bool | None = None
    """Unset, the codec compiles its faster kernels if it can. true also warns if it cannot, and false never tries."""
    aligner: Annotated[Name, BeforeValidator(_auto_or_off)] = "auto"
    """The CTC model that times and checks the words: auto, off, or a hub id or folder. It runs on codec_device."""

    max_streams: int | None = Field(None, ge=1)
    """Utterances that speak at once. By default, what the engine can hold."""
    max_queue: int | None = Field(None, ge=0)
    """Utterances that wait for a turn. By default twice max_streams, and at least 16."""
    queue_timeout: PositiveSeconds = 30.0
    """Seconds that an utterance waits for its turn before it is refused."""
    stall_timeout: PositiveSeconds = 30.0
    """Seconds without audio after which the engine counts as stalled."""
    client_timeout: PositiveSeconds = 30.0
    """Seconds that a client may stop reading audio, or stop sending what it began."""
    drain_timeout: float = Field(600.0, ge=0)
    """Seconds for which open sockets and running requests are still served after SIGTERM."""
    max_lead: PositiveSeconds = 30.0
    """Seconds of audio that a socket's stream may be ahead of playback when its next segment starts."""
    max_text_length: int = Field(100_000, ge=1)
    """Characters in one utterance on the server. Jobs have a limit of their own."""
    max_audio_hours: float = Field(12.0, gt=0)
    """Hours of audio that one utterance on the server may make."""
    cache_mb: float = Field(0, ge=0)
    """Megabytes of memory for segments that are asked for again, such as greetings."""
    max_sockets: int = Field(1024, ge=1)
    """Sockets that may be open at once."""

    host: Name = "127.0.0.1"
    """Address to listen on."""
    port: Port = 8000
    """Port to listen on; 0 takes a free one."""
    tls_cert: HomePath | None = None
    """PEM file of the certificate and its chain. With it, the server speaks HTTPS and WSS."""
    tls_key: HomePath | None = None
    """PEM file of the certificate's private key, unless tls_cert holds that too."""
    api_keys: NameList = Field((), repr=False)
    """Keys that clients must present. Without these or named keys, the server is open."""
    keys: Annotated[dict[str, NamedKey], BeforeValidator(read_named_keys)] = Field({}, repr=False)
    """Named keys, each with its secret and its own limits, voices, pronunciations and markup."""
    metrics_key: Name | None = Field(None, repr=False)
    """The key that sees every customer's figures at /metrics. It cannot speak."""
    allowed_origins: NameList = ()
    """Other web origins whose pages may use the server, such as https://app.example.com, or *."""
    wyoming_host: Name = "127.0.0.1"
    """Address of the Wyoming listener."""
    wyoming_port: Port | None = None
    """Port of the Wyoming listener, which is off without one."""

    data_dir: HomePath = Field(default_factory=_default_data_dir)
    """Folder that holds jobs, and the work that say keeps for long texts."""
    job_ttl_hours: float | None = Field(None, gt=0)
    """Hours that a job is kept after it has ended, and say's work after its last use. Unset, nothing expires."""
    list_jobs: bool = False
    """On a server without keys, let anyone list all jobs, and so use them."""
    max_job_hours: float = Field(72.0, gt=0)
    """Hours of audio that one job may make."""

    log_format: Literal["text", "json"] = "text"
    """The server's log as text, or as one JSON object a line."""

    @property
    def key_secrets(self) -> tuple[str, ...]:
        """Every key that a client may present, named or not."""
        return (*self.api_keys, *(key.secret for key in self.keys.values()))

    @property
    def for_all_voices(self) -> VoiceTable:
        """What `language` and `tags` say of every voice."""
        tags = None if self.tags is None else tuple(tag for tag in self.tags if tag.strip("<> "))
        return VoiceTable(language=self.language, tags=tags)

    @property
    def recordings(self) -> list[Path]:
        """The files from which custom voices are cloned."""
        return [voice.ref_audio for voice in self.custom_voices.values() if isinstance(voice.ref_audio, Path)]

    @property
    def named_aligner(self) -> str | None:
        return None if self.aligner in ("auto", "off") else self.aligner

    def aligner_for(self, engine: str, languages: Iterable[str]) -> str | None:
        """The aligner to load beside an engine whose voices speak these languages."""
        if self.aligner == "auto" and engine == "vllm" and "en" in map(base_of, languages):
            return DEFAULT_ALIGNER
        return self.named_aligner

    @field_validator("*", mode="before")
    @classmethod
    def _forgive_case_and_spaces(cls, value: object, info: ValidationInfo) -> object:
        kind = cls.model_fields[str(info.field_name)].annotation
        if not isinstance(value, str) or kind is Path:  # A folder of jobs may have any name.
            return value
        is_choice = get_origin(kind) is Literal or kind in (bool, bool | None) or info.field_name in _NAMED_CHOICES
        return (unicodedata.normalize("NFKC", value).lower() if is_choice else value).strip()

    @field_validator("voice")
    @classmethod
    def _follow_an_alias(cls, voice: str | None, info: ValidationInfo) -> str | None:
        """Engines read this setting, and know no aliases."""
        aliases = {alias.casefold(): meant for alias, meant in info.data.get("aliases", {}).items()}
        return voice and aliases.get(voice.casefold(), voice)

    @field_validator("voices", mode="before")
    @classmethod
    def _only_names(cls, voices: object) -> object:
        if isinstance(voices, Mapping):
            raise ValueError("it is a list of names. A voice with fields of its own goes in [custom_voices.NAME]")
        return voices

    @field_validator("custom_voices")
    @classmethod
    def _need_a_speech_server(cls, voices: dict[str, CustomVoiceTable], info: ValidationInfo) -> object:
        if voices and info.data.get("engine") != "speech-api":
            raise ValueError("only a speech server takes them. Set engine to speech-api, or take them out")
        return voices

    @field_validator("tls_key")
    @classmethod
    def _has_its_certificate(cls, key: Path | None, info: ValidationInfo) -> Path | None:
        if key and not info.data.get("tls_cert", True):  # A wrong tls_cert is missing here, and has its own error.
            raise ValueError("a private key needs its certificate. Set tls_cert too")
        return key

    @field_validator("api_keys", "keys", "metrics_key")
    @classmethod
    def _refuse_placeholders(cls, value: str | tuple[str, ...] | dict[str, NamedKey] | None) -> object:
        given = [key.secret for key in value.values()] if isinstance(value, dict) else value or ()
        if any(map(_PLACEHOLDER.match, [given] if isinstance(given, str) else given)):
            raise ValueError("a secret is still the placeholder from the docs. Make one with 'openssl rand -hex 32'")
        return value

    @field_validator("keys")
    @classmethod
    def _keep_secrets_out_of_names(cls, keys: dict[str, NamedKey], info: ValidationInfo) -> dict[str, NamedKey]:
        if keys.keys() & {*info.data.get("api_keys", ()), *(key.secret for key in keys.values())}:
            raise ValueError("a key's name is also a secret, and names stand in the log. Rename it")
        return keys


def load_settings(config: str | os.PathLike[str] | None = None, /, **overrides: object) -> Settings:
    """Merge all sources. An override of None means that it was not given."""
    values: dict[str, object] = {}
    origins: dict[str, str] = {}
    if config is not None:
        for name, value in _read_file(Path(config)).items():
            values[name], origins[name] = value, f"{name} in {config}"
    for name, value in _read_variables(os.environ).items():
        values[name], origins[name] = value, VARIABLE_PREFIX + name.upper()
    for name, value in overrides.items():
        if value is not None or name not in Settings.model_fields:
            values[name], origins[name] = value, name
    is_from_file = origins.get("custom_voices") == f"custom_voices in {config}"
    try:
        return Settings.model_validate(values, context=Path(config).parent if config and is_from_file else None)
    except ValidationError as error:
        # Pydantic's own text quotes the values, and some of them are keys.
        raise InvalidSettings(_explain(error, origins)) from None


def _read_file(path: Path) -> dict[str, object]:
    try:
        text = path.read_text(encoding="utf-8-sig")
        return tomllib.loads(text)
    except OSError as error:
        raise InvalidSettings(f"Cannot read the config file {path}: {error.strerror}. Check the path.") from None
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        problem = f"line {line} is in another encoding. Save the file as UTF-8"
    except tomllib.TOMLDecodeError as error:
        problem = explain_toml_error(text, error)
    raise InvalidSettings(f"The config file {path} is not valid UTF-8 TOML: {problem}.")


def _read_variables(environment: Mapping[str, str]) -> dict[str, str]:
    values = {}
    for variable, value in environment.items():
        # Kubernetes sets TTS_PORT=tcp://… and more for a Service named tts.
        if not variable.startswith(VARIABLE_PREFIX) or not value or value.startswith("tcp://"):
            continue
        name = variable.removeprefix(VARIABLE_PREFIX).lower()
        if name == "key" and not value.lstrip().startswith("{"):  # A client's own key, and no mistyped table.
            continue
        # Other programs use the prefix too, so only a near miss is taken for a typing mistake.
        if name in Settings.model_fields or closest_name(name, Settings.model_fields, cutoff=0.85):
            values[name] = value
    return values


def _explain(error: ValidationError, origins: Mapping[str, str]) -> str:
    problems = []
    for problem in error.errors():
        name = str(problem["loc"][0])
        if problem["type"] != "extra_forbidden":
            problems.append(f"The setting {origins[name]} is wrong: {reason_of(problem)}.")
        elif closest := closest_name(name, Settings.model_fields, cutoff=0.6):
            problems.append(f"Unknown setting {origins[name]}. Did you mean {closest}?")
        else:
            problems.append(f"Unknown setting {origins[name]}. Options for vLLM itself go in engine_args.")
    return " ".join(problems)
