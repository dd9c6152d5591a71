"""The profiles of the published Orpheus models, and which of them the settings mean."""

import re
from dataclasses import replace
from pathlib import PurePath

from tts_server.engines.orpheus.profiles.profile import Profile, PromptLayout, TokenIds
from tts_server.engines.voices import Voice, Voices
from tts_server.settings import DEFAULT_MODEL, Settings


def _speakers(language: str, names: str, tags: list[str]) -> tuple[Voice, ...]:
    return tuple(Voice(name, language, frozenset(tags)) for name in names.split())


_ENGLISH_TAGS = ["laugh", "chuckle", "sigh", "cough", "sniffle", "groan", "yawn", "gasp"]
_SPANISH_TAGS = ["groan", "chuckle", "gasp", "resoplido", "laugh", "yawn", "cough"]
_ITALIAN_TAGS = ["sigh", "laugh", "cough", "sniffle", "groan", "yawn", "gemito", "gasp"]
_KOREAN_TAGS = ["한숨", "헐", "헛기침", "훌쩍", "하품", "낄낄", "신음", "작은 웃음", "기침", "으르렁"]
_CHINESE_TAGS = ["嬉笑", "轻笑", "呻吟", "大笑", "咳嗽", "抽鼻子", "咳"]

ORPHEUS = Profile(
    ids=TokenIds(first_custom=128_256),
    prompt=PromptLayout(
        opening=(128_259, 128_000),  # Start of human, begin of text.
        form="{voice}: {text}",
        closing=(128_009, 128_260, 128_261, 128_257),  # End of text, end of human, start of AI, start of speech.
        text_ids=range(128_000),
        special_tokens=((128_000, "<|begin_of_text|>"), (128_009, "<|eot_id|>")),
    ),
    voices=_speakers("en", "tara leah jess leo dan mia zac zoe", _ENGLISH_TAGS),
    segment_seconds=14.0,  # It was tuned on short clips, and its voice drifts on long ones.
)

_MODELS = {
    "3b-0.1-ft": ORPHEUS,
    "tts-0.1-finetune-prod": ORPHEUS,
    "3b-fr-ft": replace(ORPHEUS, voices=_speakers("fr", "pierre amelie marie", [*_ENGLISH_TAGS, "whimper"])),
    "3b-de-ft": replace(ORPHEUS, voices=_speakers("de", "jana thomas max", _ENGLISH_TAGS)),
    "3b-es_it-ft": replace(
        ORPHEUS,
        voices=_speakers("es", "javi sergio maria", _SPANISH_TAGS)
        + _speakers("it", "pietro giulia carlo", _ITALIAN_TAGS),
    ),
    "3b-ko-ft": replace(ORPHEUS, voices=_speakers("ko", "유나 준서", _KOREAN_TAGS)),
    "3b-zh-ft": replace(ORPHEUS, voices=_speakers("zh", "长乐 白芷", _CHINESE_TAGS)),
    "3b-hi-ft": replace(ORPHEUS, voices=_speakers("hi", "ऋतिका", [])),
}

# What a copy may add to a model's name and still be that model. Anything else marks a fine-tune of it.
_COPY_WORDS = re.compile(
    r"canopylabs|orpheus|research|release|unsloth|gguf|awq|gptq|bnb|mlx|dynamic"
    r"|\dbit|(bf|fp|f|int)\d+|w\da\d+|i?q\d(_[a-z0-9]+)*|[-_.]"
)
_HUB_CACHE_FOLDER = re.compile(r"models--.+?--([^/\\]+)[/\\]snapshots[/\\]")


def choose_profile(settings: Settings) -> Profile:
    """That of the nearest published model. One that is unknown, or unnamed on a remote server, is a fine-tune."""
    name = _base_name(settings.model or (DEFAULT_MODEL if settings.engine_url is None else ""))
    published = next((published for published in _MODELS if published in name), "")
    is_copy = published and not _COPY_WORDS.sub("", name.replace(published, ""))
    return replace(_MODELS.get(published, ORPHEUS), may_have_other_voices=not is_copy and settings.voices is None)


def voices_for(settings: Settings, profile: Profile) -> Voices:
    """The profile's voices, as far as the settings voices, voice, tags and language do not override it."""
    table = profile.voices
    published = Voices(table)
    names = [voice.name for voice in table] if settings.voices is None else list(settings.voices)
    if profile.may_have_other_voices and settings.voice and settings.voice not in published:
        names.insert(0, settings.voice)

    voices = [published.find(name) if name in published else replace(table[0], name=name) for name in names]
    if settings.tags is not None:
        tags = frozenset(tag.strip("<> ") for tag in settings.tags)
        voices = [replace(voice, tags=tags) for voice in voices]
    if settings.language is not None:
        voices = [replace(voice, language=settings.language) for voice in voices]
    return Voices(voices, settings.voice)


def _base_name(model: str) -> str:
    cached = _HUB_CACHE_FOLDER.search(model)
    return (cached[1] if cached else PurePath(model).name).lower()
