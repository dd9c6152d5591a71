"""The voices on offer: a profile's own, as the settings change them, and one for each adapter."""

from dataclasses import replace

from tts_server.config.settings import Settings
from tts_server.engines.orpheus.profiles.catalog import ONLY_VOICE
from tts_server.engines.orpheus.profiles.profile import MAX_DESCRIPTION, Profile
from tts_server.engines.voices import Voice, Voices
from tts_server.errors import InvalidSettings


def voices_for(settings: Settings, profile: Profile) -> Voices:
    """The profile's voices, as far as the settings voices, voice, tags and language do not override it."""
    for_all = settings.for_all_voices
    # Unsloth trains without a speaker's name unless the data has one.
    unnamed = replace(profile.voices[0], speaker="", description=None).changed_by(for_all)
    adapted = [
        replace(unnamed, name=name, adapter=table.source).changed_by(table) for name, table in settings.adapters.items()
    ]
    own = [voice_named(name, profile).changed_by(for_all) for name in _names(settings, profile)]
    # An adapter takes the place of a voice that has its name.
    return Voices([_within_limits(voice, profile) for voice in (*own, *adapted)], settings.voice)


def voice_named(name: str, profile: Profile) -> Voice:
    """The profile's voice of that name, or a new one that is like its first."""
    published = Voices(profile.voices)
    return published.find(name) if name in published else published.default.renamed(name)


def _names(settings: Settings, profile: Profile) -> list[str]:
    if settings.voices is not None:
        return list(settings.voices)
    names = [voice.name for voice in profile.voices]
    known = Voices([*profile.voices, *map(Voice, settings.adapters)])
    if not settings.voice or settings.voice in known:
        return names
    if names == [ONLY_VOICE]:
        return [settings.voice]
    return [settings.voice, *names] if profile.may_have_other_voices else names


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
