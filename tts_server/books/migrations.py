"""The upgrade of kept work from earlier formats.

Format 3 adds takes.json to format 2, and a folder without that file has no redos. So that step is only the new number
in book.json, which keeps an earlier release from making the book without its redos.

Format 1's recordings have keys of another kind. Such a key is a digest of settings and options that were not stored, so
only a run that has the same ones can tell what a recording is. Each run therefore renames those that it would have
reused in format 1, and leaves the others be.

The tables here spell out what format 1 digested. They must never change.
"""

import json
import shutil
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from tts_server.books.recordings import RecordingKeys, Recordings
from tts_server.books.script import ScriptLine, digest_of, lines_of, read_script
from tts_server.config.tables import ProfileTable
from tts_server.engines.voices import Sampling
from tts_server.errors import InvalidInput
from tts_server.speech.options import Options
from tts_server.speech.service import Service
from tts_server.text import Segment
from tts_server.utils.files import atomic_path

OLD_SCRIPT = "script-1.jsonl"

_PROFILE_FIELDS = (
    *("base", "first_custom", "opening", "closing", "form", "described_form", "moods", "form_tokens", "tag_tokens"),
    *("tags", "language", "temperature", "top_p", "repetition_penalty", "segment_seconds"),
)
_VOICE_FIELDS = ("speaker", "description", "language", "tags")


def upgrade_folder(folder: Path) -> None:
    """Set the script aside, as each run writes its own in that place. Raises StorageError."""
    if (folder / "script.jsonl").exists() and not (folder / OLD_SCRIPT).exists():
        with atomic_path(folder / OLD_SCRIPT) as partial:
            shutil.copyfile(folder / "script.jsonl", partial)


def old_lines(folder: Path) -> list[ScriptLine]:
    """The script of the last run in format 1, as far as it can be read. Empty if there was none."""
    lines: list[ScriptLine] = []
    with suppress(OSError):
        lines += lines_of(read_script(folder / OLD_SCRIPT))
    return lines


class OldKeys:
    """The keys that format 1 gave, for one service and one set of options. Every method blocks."""

    def __init__(self, service: Service, options: Options) -> None:
        settings = service.settings
        self._options = options
        self._voices = service.engine.voices
        self._new_keys = RecordingKeys(service, options)
        chosen = {
            "model": settings.model,
            "tokenizer": settings.tokenizer,
            "profile": settings.profile,
            "profiles": {name: _profile(table) for name, table in settings.profiles.items()},
            "codec": settings.codec,
            "engine_url": settings.engine_url,
            "quantization": settings.quantization,
            "dtype": settings.dtype,
        }
        sources = [settings.model, settings.codec, *(settings.voices or ()), *(each.adapter for each in self._voices)]
        files = [stamp for source in sources if source for stamp in _stamps_of(Path(source))]
        self._model = [service.engine.name, chosen, files]

    def adopt(self, lines: Iterable[ScriptLine], recordings: Recordings) -> None:
        """Give each recording that format 1 has for one of these lines its key of today."""
        for line in lines:
            with suppress(InvalidInput):  # It was spoken in a voice that this engine does not have.
                recordings.rename(self._key_of(line.segment), self._new_keys.line(line.segment).key)

    def _key_of(self, segment: Segment) -> str:
        options = self._options
        voice = self._voices.find(segment.style.voice or options.voice)
        request = {
            "text": segment.spoken,
            "voice": {
                "name": voice.name,
                "language": voice.language,
                "tags": sorted(voice.tags),
                "sampling": _sampling(voice.sampling),
                "speaker": voice.speaker,
                "description": voice.description,
                "max_instructions": voice.max_instructions,
                "adapter": voice.adapter,
            },
            "max_seconds": 3.0 + 2.5 * segment.expected_seconds,
            "sampling": _sampling(options.sampling_for(voice)),
            "instructions": options.instructions,
            "attempt": 0,
        }
        work = {
            "request": request,
            "speed": segment.style.speed or options.speed,
            "volume": options.volume if segment.style.volume is None else segment.style.volume,
            "trim_silence": options.trim_silence,
            "max_takes": options.takes,
        }
        return digest_of(json.dumps([self._model, work, 0], sort_keys=True).encode())


def _profile(table: ProfileTable) -> dict[str, object]:
    voices = {name: _fields(voice, _VOICE_FIELDS) for name, voice in (table.voices or {}).items()}
    return _fields(table, _PROFILE_FIELDS) | {"voices": voices or None}


def _fields(table: object, names: tuple[str, ...]) -> dict[str, object]:
    """Users type these names in a config file, so the fields keep them."""
    return {name: getattr(table, name) for name in names}


def _sampling(sampling: Sampling) -> dict[str, object]:
    return {
        "temperature": sampling.temperature,
        "top_p": sampling.top_p,
        "repetition_penalty": sampling.repetition_penalty,
        "seed": sampling.seed,
    }


def _stamps_of(source: Path) -> list[tuple[str, int, int]]:
    try:
        files = sorted(source.iterdir()) if source.is_dir() else [source]
        return [(file.name, file.stat().st_size, file.stat().st_mtime_ns) for file in files if file.is_file()]
    except OSError:
        return []
