"""The profiles of the published Orpheus models, of their fine-tunes, and of other makers' related models."""

from collections.abc import Iterable
from dataclasses import replace

from tts_server.engines.orpheus.profiles.profile import Profile, PromptLayout, TokenIds
from tts_server.engines.voices import DEFAULT_SAMPLING, Sampling, Voice

# Llama 3's own ids, and those that Orpheus adds.
BEGIN_OF_TEXT, END_OF_TURN = 128_000, 128_009
START_OF_SPEECH, START_OF_HUMAN, END_OF_HUMAN, START_OF_AI = 128_257, 128_259, 128_260, 128_261
ONLY_VOICE = "default"
"""The name of a single-speaker model's voice."""


def _voices(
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
    voices=_voices("en", "tara leah jess leo dan mia zac zoe", _ENGLISH_TAGS),
    segment_seconds=14.0,  # It was tuned on short clips, and its voice drifts on long ones.
)

# What Unsloth's notebook trains on data that names no speaker.
PLAIN = replace(
    ORPHEUS,
    name="plain",
    prompt=replace(ORPHEUS.prompt, form="{text}"),
    voices=_voices("en", ONLY_VOICE, _ENGLISH_TAGS, Sampling(top_p=0.95)),
)

RELEASES = {
    "3b-0.1-ft": ORPHEUS,
    "tts-0.1-finetune-prod": ORPHEUS,
    "3b-fr-ft": replace(ORPHEUS, voices=_voices("fr", "pierre amelie marie", [*_ENGLISH_TAGS, "whimper"])),
    "3b-de-ft": replace(ORPHEUS, voices=_voices("de", "jana thomas max", _ENGLISH_TAGS)),
    "3b-es_it-ft": replace(
        ORPHEUS,
        voices=_voices("es", "javi sergio maria", _SPANISH_TAGS) + _voices("it", "pietro giulia carlo", _ITALIAN_TAGS),
    ),
    "3b-ko-ft": replace(ORPHEUS, voices=_voices("ko", "유나 준서", _KOREAN_TAGS)),
    "3b-zh-ft": replace(ORPHEUS, voices=_voices("zh", "长乐 白芷", _CHINESE_TAGS)),
    "3b-hi-ft": replace(ORPHEUS, voices=_voices("hi", "ऋतिका")),
}
"""By the part of its name that tells each from the others."""


# Other makers' models that speak in SNAC codes, in Orpheus's order. docs/voices.md names the sources.


def _words(text: str) -> tuple[str, ...]:
    return tuple(text.split())


def _maya_voice(sex: str, age: int, accent: str, pitch: str, timbre: str, pacing: str) -> str:
    """The form of description that Maya1 was trained on."""
    return (
        f"Realistic {sex} voice in the {age}s age with {accent} accent. "
        f"{pitch.capitalize()} pitch, {timbre} timbre, {pacing} pacing."
    )


_MAYA_TAGS = frozenset(
    _words(
        "angry appalled chuckle cry curious disappointed excited exhale gasp giggle gulp laugh laugh_harder "
        "mischievous sarcastic scream sigh sing snort whisper"
    )
)
_MAYA_PRESETS = {
    "american_female": _maya_voice("female", 30, "american", "normal", "warm", "conversational"),
    "american_male": _maya_voice("male", 30, "american", "normal", "warm", "conversational"),
    "british_female": _maya_voice("female", 20, "british", "normal", "warm", "conversational"),
    "british_male": _maya_voice("male", 40, "british", "low", "deep", "slow"),
}
_MAYA_FORM = '<description="{description}"> {text}'
MAYA1 = replace(
    ORPHEUS,
    name="maya1",
    prompt=replace(
        ORPHEUS.prompt,
        # It never speaks without a description.
        form=_MAYA_FORM.replace("{description}", _MAYA_PRESETS["american_female"]),
        described_form=_MAYA_FORM,
        tag_tokens=_MAYA_TAGS,
    ),
    voices=tuple(
        Voice(name, "en", _MAYA_TAGS, Sampling(0.4, 0.9), description=description)
        for name, description in _MAYA_PRESETS.items()
    ),
)

VEENA = replace(
    ORPHEUS,
    name="veena",
    prompt=PromptLayout(
        opening=(START_OF_HUMAN,),
        form="<spk_{voice}> {text}",
        closing=(END_OF_HUMAN, START_OF_AI, START_OF_SPEECH),
        form_tokens=("<spk_{voice}>",),
    ),
    voices=_voices("hi", "kavya agastya maitri vinaya", sampling=Sampling(0.4, 0.9, 1.05)),
    segment_seconds=8.0,  # Its makers stop at 700 tokens.
    may_have_other_voices=True,
)

_SVARA_AUDIO_MARK = 156_939
_SVARA_MOODS = _words("happy sad anger fear clear")
_SVARA_LANGUAGES = {
    "hi": "Hindi", "bn": "Bengali", "mr": "Marathi", "te": "Telugu", "kn": "Kannada", "bh": "Bhojpuri",
    "mag": "Magahi", "hne": "Chhattisgarhi", "mai": "Maithili", "as": "Assamese", "brx": "Bodo", "doi": "Dogri",
    "gu": "Gujarati", "ml": "Malayalam", "pa": "Punjabi", "ta": "Tamil", "en": "English", "ne": "Nepali",
    "sa": "Sanskrit",
}  # fmt: skip
SVARA = replace(
    ORPHEUS,
    name="svara",
    prompt=PromptLayout(
        opening=(BEGIN_OF_TEXT, START_OF_HUMAN, _SVARA_AUDIO_MARK),
        form="{voice}: {text}",
        closing=(END_OF_HUMAN, END_OF_TURN, START_OF_AI, START_OF_SPEECH),
        described_form="{voice}: {text} <{description}>",
        moods=_SVARA_MOODS,
    ),
    voices=tuple(
        Voice(f"{code}_{sex.lower()}", code, frozenset(_SVARA_MOODS), Sampling(0.75, 0.9), f"{language} ({sex})")
        for code, language in _SVARA_LANGUAGES.items()
        for sex in ("Male", "Female")
    ),
    may_have_other_voices=True,
)

INDIC_SPEAK = replace(
    ORPHEUS,
    name="indic-speak",
    ids=replace(ORPHEUS.ids, end_name="<|end_of_speech|>"),
    prompt=replace(
        ORPHEUS.prompt,
        form="<|speaker>{voice}<speaker|>\n{text}",
        described_form="<|speaker>{voice}<speaker|>\n<|style>{description}<style|>\n{text}",
        form_tokens=("<|speaker>", "<speaker|>", "<|style>", "<style|>"),
    ),
    # Each speaks all of its languages, so a request should name the one that it is in.
    voices=_voices("hi", "Amit Anagha Sourav Kavya Bharati", sampling=Sampling(top_p=0.95)),
    may_have_other_voices=True,
)

KARTOFFEL = replace(
    ORPHEUS,
    name="kartoffel",
    voices=_voices(
        "de",
        "Jakob Anton Julian Jan Alexander Emil Ben Elias Felix Jonas Noah Maximilian "
        "Sophie Marie Mia Maria Sophia Lina Lea",
    ),
    may_have_other_voices=True,
)

KARTOFFEL_SYNTHETIC = replace(
    KARTOFFEL,
    name="kartoffel-synthetic",
    prompt=replace(
        ORPHEUS.prompt,
        described_form="{voice} - {description}: {text}",
        moods=_words("Neutral Happy Sad Excited Surprised Humorous Angry Calm Disgust Fear Proud Romantic"),
    ),
    voices=tuple(replace(voice, description="Neutral") for voice in _voices("de", "Martin Luca Anne Emma")),
)


def _vyvo(name: str, first_custom: int, begin_of_text: tuple[int, ...], end_of_text: int) -> Profile:
    """Orpheus's layout on another text model. Its makers write a speaker's name only if they are given one."""
    start_of_speech, start_of_human, end_of_human, start_of_ai = (first_custom + place for place in (1, 3, 4, 5))
    closing = (end_of_text, end_of_human, start_of_ai, start_of_speech)
    return replace(
        ORPHEUS,
        name=name,
        ids=TokenIds(first_custom),
        prompt=replace(ORPHEUS.prompt, opening=(start_of_human, *begin_of_text), closing=closing),
        voices=(Voice(ONLY_VOICE, sampling=Sampling(repetition_penalty=1.3), speaker=""),),
        may_have_other_voices=True,
    )


VYVO_LFM2 = _vyvo("vyvo-lfm2", 64_400, begin_of_text=(1,), end_of_text=7)
VYVO_QWEN3 = _vyvo("vyvo-qwen3", 151_669, begin_of_text=(), end_of_text=151_645)

RELATIVES = {
    "kartoffel.*orpheus.*synthetic": KARTOFFEL_SYNTHETIC,
    "kartoffel.*orpheus": KARTOFFEL,
    # These are first names too, which a fine-tune of Orpheus may bear.
    "^(?!.*orpheus).*maya-?1(?![0-9a-z])": MAYA1,
    "^(?!.*orpheus)(maya.research[-_.])?veena": VEENA,
    "svara.tts": SVARA,
    "indic.speak": INDIC_SPEAK,
    "vyvo.*lfm2": VYVO_LFM2,
    "vyvo.*qwen3": VYVO_QWEN3,
}
"""By a pattern for the model's name in lower case. The first that matches counts."""

OTHER_CODEC = "vyvo.*(lfm2[._]5|mimi)"
"""These have the same control ids, and Mimi's codes behind them."""
