"""The voices, emotion tags and languages of the published Orpheus models, and of users' fine-tunes."""

import re
from dataclasses import replace
from pathlib import PurePath

from tts_server.engines.voices import Voice, Voices
from tts_server.settings import DEFAULT_MODEL, Settings


def _speakers(language: str, names: str, tags: list[str]) -> list[Voice]:
    return [Voice(name, language, frozenset(tags)) for name in names.split()]


_ENGLISH_TAGS = ["laugh", "chuckle", "sigh", "cough", "sniffle", "groan", "yawn", "gasp"]
_SPANISH_TAGS = ["groan", "chuckle", "gasp", "resoplido", "laugh", "yawn", "cough"]
_ITALIAN_TAGS = ["sigh", "laugh", "cough", "sniffle", "groan", "yawn", "gemito", "gasp"]
_KOREAN_TAGS = ["한숨", "헐", "헛기침", "훌쩍", "하품", "낄낄", "신음", "작은 웃음", "기침", "으르렁"]
_CHINESE_TAGS = ["嬉笑", "轻笑", "呻吟", "大笑", "咳嗽", "抽鼻子", "咳"]
_ENGLISH = _speakers("en", "tara leah jess leo dan mia zac zoe", _ENGLISH_TAGS)

_MODELS = {
    "3b-0.1-ft": _ENGLISH,
    "tts-0.1-finetune-prod": _ENGLISH,
    "3b-fr-ft": _speakers("fr", "pierre amelie marie", [*_ENGLISH_TAGS, "whimper"]),
    "3b-de-ft": _speakers("de", "jana thomas max", _ENGLISH_TAGS),
    "3b-es_it-ft": [
        *_speakers("es", "javi sergio maria", _SPANISH_TAGS),
        *_speakers("it", "pietro giulia carlo", _ITALIAN_TAGS),
    ],
    "3b-ko-ft": _speakers("ko", "유나 준서", _KOREAN_TAGS),
    "3b-zh-ft": _speakers("zh", "长乐 白芷", _CHINESE_TAGS),
    "3b-hi-ft": _speakers("hi", "ऋतिका", []),
}

# What a copy may add to a model's name and still be that model. Anything else marks a fine-tune of it.
_COPY_WORDS = re.compile(
    r"canopylabs|orpheus|research|release|unsloth|gguf|awq|gptq|bnb|mlx|dynamic"
    r"|\dbit|(bf|fp|f|int)\d+|w\da\d+|i?q\d(_[a-z0-9]+)*|[-_.]"
)
_HUB_CACHE_FOLDER = re.compile(r"models--.+?--([^/\\]+)[/\\]snapshots[/\\]")


def voices_for(settings: Settings) -> Voices:
    """The model's own table, as far as the settings voices, voice, tags and language do not override it."""
    table, _ = _look_up(settings)
    published = Voices(table)
    names = [voice.name for voice in table] if settings.voices is None else list(settings.voices)
    if may_have_other_voices(settings) and settings.voice and settings.voice not in published:
        names.insert(0, settings.voice)

    voices = [published.find(name) if name in published else replace(table[0], name=name) for name in names]
    if settings.tags is not None:
        tags = frozenset(tag.strip("<> ") for tag in settings.tags)
        voices = [replace(voice, tags=tags) for voice in voices]
    if settings.language is not None:
        voices = [replace(voice, language=settings.language) for voice in voices]
    return Voices(voices, settings.voice)


def may_have_other_voices(settings: Settings) -> bool:
    """Whether this is a fine-tune whose voices the settings do not list."""
    return settings.voices is None and not _look_up(settings)[1]


def _look_up(settings: Settings) -> tuple[list[Voice], bool]:
    """The nearest published model's voices, and whether this model is known to have no others."""
    if settings.model is None and settings.engine_url is not None:
        return _ENGLISH, False
    name = _base_name(settings.model or DEFAULT_MODEL)
    for published, table in _MODELS.items():
        if published in name:
            return table, not _COPY_WORDS.sub("", name.replace(published, ""))
    return _ENGLISH, False


def _base_name(model: str) -> str:
    cached = _HUB_CACHE_FOLDER.search(model)
    return (cached[1] if cached else PurePath(model).name).lower()
