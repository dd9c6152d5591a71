"""Which profile the settings mean, and why."""

import re
from dataclasses import replace

from tts_server.config.settings import DEFAULT_MODEL, Settings
from tts_server.engines.orpheus.profiles.catalog import ORPHEUS, PLAIN, RELEASES
from tts_server.engines.orpheus.profiles.custom import custom_profile
from tts_server.engines.orpheus.profiles.names import base_name, own_part, release_in
from tts_server.engines.orpheus.profiles.profile import Profile
from tts_server.engines.orpheus.profiles.relatives import OTHER_CODEC, RELATIVES
from tts_server.errors import InvalidSettings

SHIPPED = {profile.name: profile for profile in (ORPHEUS, PLAIN, *RELATIVES.values())}


def choose_profile(settings: Settings) -> Profile:
    """The one that the settings name, or else that of the nearest published model."""
    name = base_name(settings.model or (DEFAULT_MODEL if settings.engine_url is None else ""))
    if settings.profile is None:
        guess = _recognise(name)
        profile = _named(guess.name, settings, name)
        is_described = settings.voice or settings.voices or guess.name in settings.profiles
        why, is_doubtful = guess.why, guess.is_doubtful and not is_described
    else:
        profile, why, is_doubtful = _named(settings.profile.lower(), settings, name), "the settings name it", False
    is_open = profile.may_have_other_voices and settings.voices is None
    return replace(profile, may_have_other_voices=is_open, why=why, is_doubtful=is_doubtful)


def _recognise(model: str) -> Profile:
    if re.search(OTHER_CODEC, model):
        raise InvalidSettings(
            f"By its name, {model} speaks in the codes of Mimi, and only SNAC's can be decoded. "
            "Choose one of VyvoTTS's SNAC models, or set profile if this is one."
        )
    if release_in(model) and not own_part(model):
        return replace(ORPHEUS, why=f"{model} is a published Orpheus model")
    for pattern, relative in RELATIVES.items():
        if re.search(pattern, model):
            return replace(relative, why=f"the model's name, {model}, is one of that family")
    unknown = f"{model} is no known model" if model else "model is not set"
    why = (
        f"{unknown}, so it is assumed to be a fine-tune of Orpheus that takes 'voice: text'. "
        "If it was trained without speakers' names, as Unsloth's notebook does by default, set profile to plain"
    )
    return replace(ORPHEUS, why=why, is_doubtful=bool(own_part(model)))


def _named(name: str, settings: Settings, model: str) -> Profile:
    if table := settings.profiles.get(name):
        base = (table.base or (name if name in SHIPPED else ORPHEUS.name)).lower()
        if base not in SHIPPED:
            raise InvalidSettings(f"The base of the profile {name} is {base!r}. Choose one of: {', '.join(SHIPPED)}.")
        return custom_profile(name, table, _shipped(base, model))
    if name not in SHIPPED:
        raise InvalidSettings(
            f"There is no profile {name!r}. Choose one of: {', '.join(SHIPPED | settings.profiles)}. "
            "Or write it as a table [profiles.NAME]."
        )
    return _shipped(name, model)


def _shipped(name: str, model: str) -> Profile:
    """Orpheus's voices depend on the release, and a fine-tune of one may have more."""
    if name != ORPHEUS.name:
        return SHIPPED[name]
    release = release_in(model)
    return replace(RELEASES.get(release, ORPHEUS), may_have_other_voices=not release or bool(own_part(model)))
