"""Turn a job's stored speech into its audio file, captions and word times."""

import json
from collections.abc import Generator, Iterable
from contextlib import ExitStack, closing

from tts_server.alignment.captions import HEADERS, cue_block, cues_of
from tts_server.alignment.timing import TimedSegment, word_in_json
from tts_server.audio.atomic import atomic_path
from tts_server.audio.file import audio_file
from tts_server.audio.formats import Encoding
from tts_server.jobs.folder import Folder
from tts_server.jobs.script import read_segments
from tts_server.jobs.threads import Throttle
from tts_server.jobs.times import Times
from tts_server.text import TextRules


def write_audio(folder: Folder, encoding: Encoding, throttle: Throttle) -> None:
    with audio_file(folder.audio, encoding) as write, closing(folder.speech_blocks()) as blocks:
        for block in throttle.over(blocks):
            write(block)


def timed_segments(folder: Folder, times: Iterable[Times], throttle: Throttle) -> Generator[TimedSegment, None, None]:
    with closing(read_segments(folder.script, throttle)) as segments:
        yield from (its_times.of(segment) for segment, its_times in zip(segments, times, strict=True))


def write_words(folder: Folder, segments: Iterable[TimedSegment]) -> None:
    with atomic_path(folder.words) as partial, partial.open("w", encoding="ascii") as file:
        file.write('{"words": [')
        for index, word in enumerate(word for segment in segments for word in segment.words):
            file.write(", " * bool(index) + json.dumps(word_in_json(word)))
        file.write("]}")


def write_captions(folder: Folder, segments: Iterable[TimedSegment], rules: TextRules) -> None:
    with ExitStack() as stack:
        files = {}
        for format, path in folder.captions.items():
            files[format] = stack.enter_context(stack.enter_context(atomic_path(path)).open("wb"))
            files[format].write(HEADERS[format].encode())
        for number, cue in enumerate(cues_of(segments, rules), 1):
            for format, file in files.items():
                file.write(cue_block(number, cue, format).encode())
