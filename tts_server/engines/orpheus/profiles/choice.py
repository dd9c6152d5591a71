"""The profile and the voices that the settings ask for, by name or by what the model's own name says."""

import re
from dataclasses import replace
from pathlib import PurePath
from typing import Any

from pydantic import BaseModel

from tts_server.config.settings import DEFAULT_MODEL, Settings
from tts_server.config.tables import ProfileTable, VoiceTable
from tts_server.engines.hub import local_path
from tts_server.engines.orpheus.profiles.catalog import ONLY_VOICE, ORPHEUS, OTHER_CODEC, PLAIN, RELATIVES, RELEASES
from tts_server.engines.orpheus.profiles.profile import MAX_DESCRIPTION, Profile
from tts_server.engines.voices import Voice, Voices
from tts_server.errors import InvalidSettings

_SHIPPED = {profile.name: profile for profile in (ORPHEUS, PLAIN, *RELATIVES.values())}

# What a copy may add to a model's name and still be that model. Anything else marks a fine-tune of it.
_COPY_WORDS = re.compile(
    r"canopylabs|orpheus|research|release|unsloth|gguf|awq|gptq|bnb|mlx|dynamic"
    r"|\dbit|(bf|fp|f|int)\d+|w\da\d+|i?q\d(_[a-z0-9]+)*|[-_.]"
)
_HUB_CACHE_FOLDER = re.compile(r"models--.+?--([^/\\]+)[/\\]snapshots[/\\]")
_HUB_ID = re.compile(r"\w[\w.-]*/[\w.-]+")
_LAYOUT_FIELDS = {"opening", "form", "closing", "described_form", "moods", "form_tokens"}
_SAMPLING_FIELDS = {"temperature", "top_p", "repetition_penalty"}


def choose_profile(settings: Settings) -> Profile:
    """The profile that the settings name, or else that of the nearest published model."""
    name = _base_name(settings.model or (DEFAULT_MODEL if settings.engine_url is None else ""))
    if settings.profile is None:
        guess = _recognise(name)
        profile = _profile_named(guess.name, settings, name)
        is_described = settings.voice or settings.voices or guess.name in settings.profiles
        why, is_doubtful = guess.why, guess.is_doubtful and not is_described
    else:
        profile, why, is_doubtful = (
            _profile_named(settings.profile.lower(), settings, name),
            "the settings name it",
            False,
        )
    is_open = profile.may_have_other_voices and settings.voices is None
    return replace(profile, may_have_other_voices=is_open, why=why, is_doubtful=is_doubtful)


def voices_for(settings: Settings, profile: Profile) -> Voices:
    """The profile's voices as the settings voices, voice, tags and language change them, and one for each adapter."""
    for_all = settings.for_all_voices
    # Unsloth trains without a speaker's name unless the data has one.
    unnamed = replace(profile.voices[0], speaker="", description=None, is_language_known=False).changed_by(for_all)
    adapted = [
        replace(unnamed, name=name, adapter=table.source).changed_by(table) for name, table in settings.adapters.items()
    ]
    own = [_voice_named(name, profile).changed_by(for_all) for name in _voice_names(settings, profile)]
    # An adapter takes the place of a voice that has its name.
    return Voices([_within_limits(voice, profile) for voice in (*own, *adapted)], settings.voice)


def are_different_models(first: str, second: str) -> bool:
    """Whether two hub ids or folders are known to differ. A folder may be called anything, so often they are not."""
    identities = _identity(first), _identity(second)
    return None not in identities and identities[0] != identities[1]


def _recognise(model: str) -> Profile:
    if re.search(OTHER_CODEC, model):
        raise InvalidSettings(
            f"By its name, {model} speaks in the codes of Mimi, and only SNAC's can be decoded. "
            "Choose one of VyvoTTS's SNAC models, or set profile if this is one."
        )
    if _release_in(model) and not _own_part(model):
        return replace(ORPHEUS, why=f"{model} is a published Orpheus model")
    for pattern, relative in RELATIVES.items():
        if re.search(pattern, model):
            return replace(relative, why=f"the model's name, {model}, is one of that family")
    unknown = f"{model} is no known model" if model else "model is not set"
    why = (
        f"{unknown}, so it is assumed to be a fine-tune of Orpheus that takes 'voice: text'. "
        "If it was trained without speakers' names, as Unsloth's notebook does by default, set profile to plain"
    )
    return replace(ORPHEUS, why=why, is_doubtful=bool(_own_part(model)))


def _profile_named(name: str, settings: Settings, model: str) -> Profile:
    if table := settings.profiles.get(name):
        base = (table.base or (name if name in _SHIPPED else ORPHEUS.name)).lower()
        if base not in _SHIPPED:
            raise InvalidSettings(f"The base of the profile {name} is {base!r}. Choose one of: {', '.join(_SHIPPED)}.")
        return _custom_profile(name, table, _shipped(base, model))
    if name not in _SHIPPED:
        raise InvalidSettings(
            f"There is no profile {name!r}. Choose one of: {', '.join(_SHIPPED | settings.profiles)}. "
            "Or write it as a table [profiles.NAME]."
        )
    return _shipped(name, model)


def _shipped(name: str, model: str) -> Profile:
    """Orpheus's voices depend on the release, and a fine-tune of one may have more.

    Only a release's languages are known. A fine-tune may have learnt any, and most relatives speak several.
    """
    release = _release_in(model)
    if name != ORPHEUS.name:
        profile = _SHIPPED[name]
    elif release and not _own_part(model):
        return RELEASES[release]
    else:
        profile = replace(RELEASES.get(release, ORPHEUS), may_have_other_voices=True)
    return replace(profile, voices=tuple(replace(voice, is_language_known=False) for voice in profile.voices))


def _custom_profile(name: str, table: ProfileTable, base: Profile) -> Profile:
    """A shipped profile, changed by a `[profiles.NAME]` table."""
    layout = replace(base.prompt, **_given(table, _LAYOUT_FIELDS))
    for token in table.form_tokens or ():
        if token not in layout.form + (layout.described_form or "") or token.replace("{voice}", "").count("{"):
            raise InvalidSettings(
                f"The form_tokens of the profile {name} name {token!r}. "
                "Each must stand in its form or described_form, and hold no brace but those of {voice}."
            )
    if table.tag_tokens is not None:
        layout = replace(layout, tag_tokens=frozenset(table.tag_tokens))

    for_all = VoiceTable(language=table.language, tags=table.tag_tokens if table.tags is None else table.tags)
    sampling = replace(base.voices[0].sampling, **_given(table, _SAMPLING_FIELDS))
    voices = tuple(
        replace(_voice_named(voice, base).changed_by(for_all).changed_by(own), sampling=sampling)
        for voice, own in (table.voices or {voice.name: VoiceTable() for voice in base.voices}).items()
    )
    return replace(
        base,
        name=name,
        ids=replace(base.ids, **_given(table, {"first_custom"})),
        prompt=layout,
        voices=voices,
        segment_seconds=table.segment_seconds or base.segment_seconds,
        may_have_other_voices=base.may_have_other_voices and table.voices is None,
    )


def _given(table: BaseModel, names: set[str]) -> dict[str, Any]:
    return table.model_dump(include=names, exclude_none=True)


def _voice_names(settings: Settings, profile: Profile) -> list[str]:
    if settings.voices is not None:
        return list(settings.voices)
    names = [voice.name for voice in profile.voices]
    known = Voices([*profile.voices, *map(Voice, settings.adapters)])
    if not settings.voice or settings.voice in known:
        return names
    if names == [ONLY_VOICE]:
        return [settings.voice]
    return [settings.voice, *names] if profile.may_have_other_voices else names


def _voice_named(name: str, profile: Profile) -> Voice:
    """The profile's voice of that name, or a new one that is like its first."""
    published = Voices(profile.voices)
    return published.find(name) if name in published else published.default.renamed(name)


def _within_limits(voice: Voice, profile: Profile) -> Voice:
    layout = profile.prompt
    if voice.description is not None:
        if layout.described_form is None:
            raise InvalidSettings(
                f"The voice {voice.name} has a description, and the profile {profile.name} takes none. "
                "Take it out, or give the profile a described_form."
            )
        if len(voice.description) > MAX_DESCRIPTION:
            raise InvalidSettings(f"The description of {voice.name} is over {MAX_DESCRIPTION} characters. Shorten it.")
    return replace(voice, max_instructions=MAX_DESCRIPTION) if layout.takes_free_description else voice


def _base_name(model: str) -> str:
    """The model's name in a hub id or a path, in lower case."""
    cached = _HUB_CACHE_FOLDER.search(model)
    return (cached[1] if cached else PurePath(model).name).lower()


def _release_in(name: str) -> str:
    """The published Orpheus that a base name mentions. Empty if it mentions none."""
    return next((release for release in RELEASES if release in name), "")


def _own_part(name: str) -> str:
    """What is left of a base name without the release in it and the words of a copy."""
    return _COPY_WORDS.sub("", name.replace(_release_in(name), ""))


def _identity(model: str) -> object:
    name = _base_name(model)
    release, rest = RELEASES.get(_release_in(name)), _own_part(name)
    is_on_hub = _HUB_CACHE_FOLDER.search(model) or (_HUB_ID.fullmatch(model) and not local_path(model).exists())
    return (release, rest) if (release and not rest) or (is_on_hub and rest) else None
