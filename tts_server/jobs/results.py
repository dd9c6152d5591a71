"""Turn a job's stored speech into its audio file and captions."""

from collections.abc import Iterable
from contextlib import ExitStack, closing

from tts_server.alignment.captions import HEADERS, cue_block, cues_of
from tts_server.alignment.timing import SpokenSegment
from tts_server.audio.atomic import atomic_path
from tts_server.audio.file import audio_file
from tts_server.audio.formats import Encoding
from tts_server.jobs.folder import Folder
from tts_server.jobs.script import read_segments
from tts_server.jobs.threads import Throttle
from tts_server.text import TextRules


def write_audio(folder: Folder, encoding: Encoding, throttle: Throttle) -> None:
    with audio_file(folder.audio, encoding) as write, closing(folder.speech_blocks()) as blocks:
        for block in throttle.over(blocks):
            write(block)


def write_captions(folder: Folder, times: Iterable[tuple[float, float]], rules: TextRules, throttle: Throttle) -> None:
    with ExitStack() as stack:
        segments = stack.enter_context(closing(read_segments(folder.script, throttle)))
        spoken = (
            SpokenSegment(segment.text, segment.start, segment.end, start, end)
            for segment, (start, end) in zip(segments, times, strict=True)
        )
        files = {}
        for format, path in folder.captions.items():
            files[format] = stack.enter_context(stack.enter_context(atomic_path(path)).open("wb"))
            files[format].write(HEADERS[format].encode())
        for number, cue in enumerate(cues_of(spoken, rules), 1):
            for format, file in files.items():
                file.write(cue_block(number, cue, format).encode())
