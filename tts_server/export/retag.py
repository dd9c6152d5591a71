"""The writing of a lossless file that differs from an earlier one only in its tags."""

from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

from tts_server.export.mastering import Master
from tts_server.export.tags import marks_of, vorbis_comments
from tts_server.export.writer import BookWriter
from tts_server.utils.files import atomic_path
from tts_server.utils.work import WorkContext

_BLOCK_BYTES = 2**18


@dataclass(frozen=True)
class Retagger(BookWriter):
    """A writer that takes the audio from an earlier file. Lossy formats need none, since their parts are kept."""

    earlier: Path = field(kw_only=True)
    """It has the same pieces, in the same encoding and at the same loudness."""

    def _write_in_one_go(self, path: Path, master: Master, work: WorkContext) -> None:
        if self.encoding.name != "flac":  # No other lossless format has tags.
            copy_file(self.earlier, path, work)
            return
        import av

        with (
            atomic_path(path) as new,
            av.open(str(self.earlier), format="flac") as source,
            av.open(str(new), "w", format="flac") as target,
        ):
            target.metadata.update(vorbis_comments(self.tags, marks_of(master.pieces, master.layout)))
            stream = target.add_stream_from_template(source.streams.audio[0])
            for packet in work.steps(source.demux(audio=0)):
                if packet.size:  # An empty one ends the stream.
                    packet.stream = stream
                    target.mux(packet)


def copy_file(source: Path, path: Path, work: WorkContext) -> None:
    with atomic_path(path) as new, source.open("rb") as original, new.open("wb") as copy:
        copy.writelines(work.steps(iter(partial(original.read, _BLOCK_BYTES), b"")))
