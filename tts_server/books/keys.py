"""The digest of all that decides a segment's samples."""

import dataclasses
import json
from pathlib import Path

from tts_server.books.script import Line, digest_of
from tts_server.speech.options import Options
from tts_server.speech.segment_work import SegmentWork
from tts_server.speech.service import Service
from tts_server.text import Segment

_MODEL_SETTINGS = {"model", "tokenizer", "profile", "profiles", "codec", "engine_url", "quantization", "dtype"}


class Keys:
    """Gives segments their keys, for one service and one set of options. Looks at the disk, so it suits a thread."""

    def __init__(self, service: Service, options: Options) -> None:
        settings = service.settings
        self._options = options
        self._voices = service.engine.voices
        sources = [settings.model, settings.codec, *(settings.voices or ()), *(each.adapter for each in self._voices)]
        files = [stamp for source in sources if source for stamp in _stamps_of(Path(source))]
        self._model = [service.engine.name, settings.model_dump(include=_MODEL_SETTINGS), files]

    def line(self, segment: Segment, retake: int = 0) -> Line:
        """Raises InvalidInput for a voice that the engine does not have."""
        work = SegmentWork.of(segment, self._options, self._voices)
        description = json.dumps([self._model, work, retake], default=_in_json, sort_keys=True)
        return Line(segment, digest_of(description.encode()), retake)


def _in_json(value: object) -> object:
    if isinstance(value, frozenset):
        return sorted(value)
    assert dataclasses.is_dataclass(value)
    return {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}


def _stamps_of(source: Path) -> list[tuple[str, int, int]]:
    """A model on this machine may be trained again under the same name. A hub's id has no files here."""
    try:
        files = sorted(source.iterdir()) if source.is_dir() else [source]
        return [(file.name, file.stat().st_size, file.stat().st_mtime_ns) for file in files if file.is_file()]
    except OSError:
        return []
