"""The profiles of the published Orpheus models, and of their fine-tunes."""

from collections.abc import Iterable
from dataclasses import replace

from tts_server.engines.orpheus.profiles.profile import Profile, PromptLayout, TokenIds
from tts_server.engines.sampling import DEFAULT_SAMPLING, Sampling
from tts_server.engines.voices import Voice

# Llama 3's own ids, and those that Orpheus adds.
BEGIN_OF_TEXT, END_OF_TURN = 128_000, 128_009
START_OF_SPEECH, START_OF_HUMAN, END_OF_HUMAN, START_OF_AI = 128_257, 128_259, 128_260, 128_261
ONLY_VOICE = "default"
"""The name of a single-speaker model's voice."""


def speakers(
    language: str, names: str, tags: Iterable[str] = (), sampling: Sampling = DEFAULT_SAMPLING
) -> tuple[Voice, ...]:
    return tuple(Voice(name, language, frozenset(tags), sampling) for name in names.split())


_ENGLISH_TAGS = ["laugh", "chuckle", "sigh", "cough", "sniffle", "groan", "yawn", "gasp"]
_SPANISH_TAGS = ["groan", "chuckle", "gasp", "resoplido", "laugh", "yawn", "cough"]
_ITALIAN_TAGS = ["sigh", "laugh", "cough", "sniffle", "groan", "yawn", "gemito", "gasp"]
_KOREAN_TAGS = ["한숨", "헐", "헛기침", "훌쩍", "하품", "낄낄", "신음", "작은 웃음", "기침", "으르렁"]
_CHINESE_TAGS = ["嬉笑", "轻笑", "呻吟", "大笑", "咳嗽", "抽鼻子", "咳"]

ORPHEUS = Profile(
    name="orpheus",
    ids=TokenIds(first_custom=128_256),
    prompt=PromptLayout(
        opening=(START_OF_HUMAN, BEGIN_OF_TEXT),
        form="{voice}: {text}",
        closing=(END_OF_TURN, END_OF_HUMAN, START_OF_AI, START_OF_SPEECH),
    ),
    voices=speakers("en", "tara leah jess leo dan mia zac zoe", _ENGLISH_TAGS),
    segment_seconds=14.0,  # It was tuned on short clips, and its voice drifts on long ones.
)

# What Unsloth's notebook trains on data that names no speaker.
PLAIN = replace(
    ORPHEUS,
    name="plain",
    prompt=replace(ORPHEUS.prompt, form="{text}"),
    voices=speakers("en", ONLY_VOICE, _ENGLISH_TAGS, Sampling(top_p=0.95)),
)

RELEASES = {
    "3b-0.1-ft": ORPHEUS,
    "tts-0.1-finetune-prod": ORPHEUS,
    "3b-fr-ft": replace(ORPHEUS, voices=speakers("fr", "pierre amelie marie", [*_ENGLISH_TAGS, "whimper"])),
    "3b-de-ft": replace(ORPHEUS, voices=speakers("de", "jana thomas max", _ENGLISH_TAGS)),
    "3b-es_it-ft": replace(
        ORPHEUS,
        voices=speakers("es", "javi sergio maria", _SPANISH_TAGS)
        + speakers("it", "pietro giulia carlo", _ITALIAN_TAGS),
    ),
    "3b-ko-ft": replace(ORPHEUS, voices=speakers("ko", "유나 준서", _KOREAN_TAGS)),
    "3b-zh-ft": replace(ORPHEUS, voices=speakers("zh", "长乐 白芷", _CHINESE_TAGS)),
    "3b-hi-ft": replace(ORPHEUS, voices=speakers("hi", "ऋतिका")),
}
"""By the part of its name that tells each from the others."""
