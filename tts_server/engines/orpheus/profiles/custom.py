"""A profile from the config file: a shipped one, changed by a `[profiles.NAME]` table."""

from dataclasses import replace
from typing import Any

from pydantic import BaseModel

from tts_server.config.tables import ProfileTable, VoiceTable
from tts_server.engines.orpheus.profiles.cast import voice_named
from tts_server.engines.orpheus.profiles.profile import Profile
from tts_server.errors import InvalidSettings

_LAYOUT_FIELDS = {"opening", "form", "closing", "described_form", "moods", "form_tokens"}
_SAMPLING_FIELDS = {"temperature", "top_p", "repetition_penalty"}


def custom_profile(name: str, table: ProfileTable, base: Profile) -> Profile:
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
        replace(voice_named(voice, base).changed_by(for_all).changed_by(own), sampling=sampling)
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
