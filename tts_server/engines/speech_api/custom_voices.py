"""The voices of the setting custom_voices, with the fields that describe each one to a speech server."""

import base64
import logging
from collections.abc import Collection, Mapping
from dataclasses import replace
from pathlib import Path

from tts_server.config.settings import Settings
from tts_server.config.tables import CustomVoiceTable
from tts_server.engines.fingerprints import audible_arguments, fingerprint_of
from tts_server.engines.voices import Voice, Voices
from tts_server.errors import InvalidSettings

logger = logging.getLogger(__name__)

MAX_RECORDING_MIB = 10
"""SGLang-Omni's limit. It is far more than the 30 s that vLLM-Omni takes."""
_MEDIA_TYPES = {
    ".wav": "audio/wav", ".flac": "audio/flac", ".mp3": "audio/mpeg", ".ogg": "audio/ogg", ".opus": "audio/ogg",
    ".m4a": "audio/mp4", ".aac": "audio/aac", ".webm": "audio/webm",
}  # fmt: skip


class _ReferenceFile:
    """A recording on this machine, as a data URL."""

    def __init__(self, voice: str, path: Path) -> None:
        self.url = self.digest = ""
        self._voice = voice
        self._path = path
        self._version: object = None

    def read_if_changed(self) -> None:
        """Blocks. Raises InvalidSettings, and then keeps what it last read."""
        if not (media_type := _MEDIA_TYPES.get(self._path.suffix.lower())):
            raise self._error(f"its name must end in one of {', '.join(_MEDIA_TYPES)}")
        try:
            status = self._path.stat()
            if (version := (status.st_ino, status.st_ctime_ns, status.st_size)) == self._version:
                return
            if not 0 < status.st_size <= MAX_RECORDING_MIB * 2**20:
                raise self._error(f"it is empty, or over {MAX_RECORDING_MIB} MiB. Give 5 to 30 seconds of speech")
            content = base64.b64encode(self._path.read_bytes()).decode()
        except OSError as error:
            raise self._error(f"{error.strerror}. Check ref_audio") from None
        self.url, self.digest, self._version = f"data:{media_type};base64,{content}", fingerprint_of(content), version

    def _error(self, problem: str) -> InvalidSettings:
        return InvalidSettings(f"Cannot use {self._path} for the voice {self._voice}: {problem}.")


class CustomVoices:
    """The custom voices of some settings. Making it reads no file."""

    def __init__(self, settings: Settings) -> None:
        self._tables = settings.custom_voices
        self._for_all = settings.for_all_voices
        recordings = {name: table.ref_audio for name, table in self._tables.items()}
        self._files = {name: _ReferenceFile(name, path) for name, path in recordings.items() if isinstance(path, Path)}
        self._problems: set[str] = set()

    def read_recordings(self) -> str:
        """Blocks. Raises InvalidSettings, or else says what it found."""
        for file in self._files.values():
            file.read_if_changed()
        return f"those of {', '.join(self._files)} can be read"

    def follow_recordings(self) -> None:
        """Take the recordings that have changed. One that cannot be read is logged once, and stays as it was."""
        problems = set()
        for file in self._files.values():
            try:
                file.read_if_changed()
            except InvalidSettings as error:
                problems.add(error.message)
        for problem in problems - self._problems:
            logger.warning("%s The voice keeps the recording that was read before.", problem)
        self._problems = problems

    def beside(self, listed: Collection[Voice]) -> list[Voice]:
        """The voices, for a server that lists these. Each starts from the listed one that it names, if any."""
        known = Voices([*listed]) if listed else None
        voices = []
        for name, table in self._tables.items():
            speaker = table.speaker or name
            base = known.find(speaker) if known and speaker in known else None
            # Servers refuse a name that they do not know, and some prefer a name that they know to a recording.
            is_described = table.ref_audio or (known and not base and (table.description or table.engine_args))
            sent = (None if is_described else name) if table.speaker is None else table.speaker or None
            voices.append(self._voice(name, table, base or Voice(name, is_language_known=False), sent))
        return voices

    def _voice(self, name: str, table: CustomVoiceTable, base: Voice, speaker: str | None) -> Voice:
        file = self._files.get(name)
        given = {"ref_audio": table.ref_audio, "ref_text": table.ref_text, "instructions": table.description}
        fields: dict[str, object] = {"voice": speaker, **table.engine_args, **without_nulls(given)}
        if table.ref_audio:  # A transcript in the server-wide engine_args is of another recording.
            fields["ref_text"] = table.ref_text
        audible = audible_arguments(fields, ()) | ({"ref_audio": file.digest} if file else {})
        fields |= {"ref_audio": file.url} if file else {}
        voice = base.changed_by(self._for_all).changed_by(table)
        return replace(voice, name=name, request_fields=fields, digest=fingerprint_of(audible, speaker and base.digest))


def without_nulls(fields: Mapping[str, object]) -> dict[str, object]:
    return {name: value for name, value in fields.items() if value is not None}
