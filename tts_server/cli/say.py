"""`tts-server say`: a text or a document to an audio file, or to a pipe."""

import argparse
import asyncio
import contextlib
import json
import sys
from dataclasses import replace
from itertools import groupby
from pathlib import Path
from typing import NoReturn

from tqdm import tqdm

from tts_server.alignment.captions import caption_format_of, render_captions
from tts_server.books.kept_takes import LocalRedo
from tts_server.books.kept_work import check_format, work_folder
from tts_server.books.local import BookRequest, BookResult, has_redos, make_book
from tts_server.books.report import problems_at_a_glance
from tts_server.books.saving import file_encoding, save
from tts_server.books.take_files import TakeFile, takes_holding
from tts_server.cli.flags import add_options, options_from
from tts_server.cli.input import add_input, descriptor_of, input_document, input_file
from tts_server.cli.running import running
from tts_server.config.settings import Settings
from tts_server.documents.own_tags import TEXT_TAGS, OwnTags
from tts_server.errors import InvalidInput
from tts_server.library.paths import read_cover, settings_files
from tts_server.speech.items import check_text
from tts_server.speech.reading import book_options, markup_for
from tts_server.speech.request import LOCAL_FILE, LOCAL_STREAM, UtteranceRequest
from tts_server.speech.service import Service
from tts_server.text import TextRules
from tts_server.timing import TimedSegment, word_in_json
from tts_server.utils.files import NamedFile, atomic_path, check_distinct, check_writable
from tts_server.utils.work import WorkContext

PIPE = Path("-")
LONG_TEXT = 500
LARGE_FILE = 100_000
BAR_FORMAT = "{desc:9} {percentage:3.0f}%|{bar}| {elapsed}{postfix}"
# Seconds between two drawings of the bar, on a terminal and in a log.
TERMINAL_INTERVAL = 0.1
LOG_INTERVAL = 1.0


def add_arguments(parser: argparse.ArgumentParser) -> None:
    books = add_input(parser)
    parser.add_argument(
        "-o",
        "--output",
        type=Path,
        default=Path("speech.wav"),
        help="The file to write, in the format of its extension, or - to stream a WAV to a pipe. Default: speech.wav.",
    )
    books.add_argument(
        "--per-chapter", action="store_true", help="Write a file for each chapter: -o book.mp3 fills the folder book."
    )
    books.add_argument("--captions", type=Path, metavar="FILE", help="Also write captions to this .srt or .vtt file.")
    books.add_argument(
        "--save-text", type=Path, metavar="FILE", help="Also write the text to this .md file, which --file reads back."
    )
    for name in TEXT_TAGS:
        books.add_argument(f"--{name}", metavar="TEXT", help=f"The book's {name}, over the document's.")
    books.add_argument("--cover", metavar="FILE", help="The book's cover, as JPEG or PNG, over the document's.")
    _add_redo_flags(parser.add_argument_group("takes"))
    add_options(parser, first=["speed"])


def _add_redo_flags(takes: argparse._ArgumentGroup) -> None:
    takes.add_argument(
        "--redo", action="append", default=[], metavar="WORDS", help="A new take of the segments that hold these words."
    )
    takes.add_argument("--redo-voice", metavar="VOICE", help="With --redo: their voice from now on.")
    takes.add_argument("--redo-speed", type=float, metavar="SPEED", help="With --redo: their speed from now on.")
    takes.add_argument("--redo-take", type=int, metavar="N", help="With --redo: put this earlier take back instead.")
    takes.add_argument("--fresh", action="store_true", help="A new take of every segment. The earlier takes are kept.")
    takes.add_argument("--undo", action="store_true", help="Take back the last --redo or --fresh.")
    takes.add_argument(
        "--list-takes",
        metavar="WORDS",
        help="Only list the takes of the segments that hold these words, each with a WAV file to listen to.",
    )


def run(arguments: argparse.Namespace, settings: Settings) -> int:
    redo = LocalRedo(
        tuple(arguments.redo),
        arguments.redo_voice,
        arguments.redo_speed,
        arguments.redo_take,
        arguments.undo,
        arguments.fresh,
    )
    if arguments.list_takes is not None:
        if redo != LocalRedo():
            raise InvalidInput("--list-takes changes nothing. Give it without --redo, --undo and --fresh.")
        _list_takes(takes_holding(settings, arguments.output, arguments.list_takes))
        return 0

    # Loading can take minutes, so everything that can be refused is refused first.
    options = options_from(arguments)
    tags = OwnTags(arguments.title, arguments.author, arguments.narrator, read_cover(arguments.cover))
    with contextlib.suppress(OSError, ValueError):  # The reader has the better message.
        if arguments.file and arguments.file.stat().st_size > LARGE_FILE:
            _tell(f"Reading {arguments.file}")
    options = options.model_copy(update={"markup": markup_for(settings, options)})
    document = tags.applied_to(input_document(arguments, options.markup == "auto"))
    request = BookRequest(document, options, arguments.output, arguments.per_chapter, redo, arguments.save_text)
    cover = Path(arguments.cover) if arguments.cover else None
    inputs = [input_file(arguments), ("the cover", cover), *settings_files(settings, arguments.config)]
    printed = descriptor_of(sys.stdout) if options.timestamps or request.output == PIPE else None
    if request.output == PIPE and (tags != OwnTags() or redo.needs_kept_work or request.text_file):
        raise InvalidInput(
            "-o - writes a stream, which has no tags, takes or saved text. Name a file, as in -o book.mp3."
        )
    _check(request, inputs, [("standard output", printed), ("the captions", arguments.captions)])
    if caption_format := arguments.captions and caption_format_of(arguments.captions):
        check_writable(arguments.captions)

    if is_book := _is_book(settings, request):
        check_format(folder := work_folder(settings, request.output))
        _tell(f"The work is kept in {folder}, so the same command goes on where it stops.")
    times_words = options.timestamps or bool(caption_format)
    result, rules = asyncio.run(_say(settings, request, is_book=is_book, times_words=times_words))
    if options.timestamps:
        print(json.dumps({"words": [word_in_json(word) for segment in result.segments for word in segment.words]}))
    if caption_format:
        with atomic_path(arguments.captions) as partial:
            partial.write_text(render_captions(result.segments, caption_format, rules), encoding="utf-8")
    _report(result, request)
    return 0


def _check(request: BookRequest, inputs: list[NamedFile], other_outputs: list[NamedFile]) -> None:
    if request.output != PIPE:
        request.check(inputs, other_outputs)
        return
    check_distinct(inputs, other_outputs)
    check_text(request.document.text, markup=request.options.markup != "none")
    if sys.stdout.isatty():
        raise InvalidInput("-o - would write audio to the terminal. Pipe it to a player, or name a file.")
    if request.options.timestamps:
        raise InvalidInput("--timestamps and -o - would both write to standard output. Name a file for the audio.")
    if request.per_chapter:
        raise InvalidInput("--per-chapter writes files, and -o - a stream. Name a file, as in -o book.mp3.")
    request.options.encoding("wav").check_is_audio()


def _is_book(settings: Settings, request: BookRequest) -> bool:
    """Whether the work is kept. A short, plain text or a stream is spoken anew each time."""
    if request.output == PIPE:
        return False
    document = request.document
    return bool(
        len(document.text) >= LONG_TEXT
        or any((document.title, document.author, document.narrator, document.cover, document.chapters))
        or any((request.per_chapter, request.text_file, request.redo.needs_kept_work))
        or file_encoding(request.output, request.options).name == "epub"
        or has_redos(settings, request)
    )


async def _say(
    settings: Settings, request: BookRequest, *, is_book: bool, times_words: bool
) -> tuple[BookResult, TextRules]:
    async with running(settings) as service:
        document = request.document
        request = replace(request, options=book_options(settings, service.engine.voices, request.options, document))
        rules = service.rules_for(request.options, manuscript=document.is_manuscript)
        if is_book or request.options.cast:
            for problem in await asyncio.to_thread(
                problems_at_a_glance, document, request.options, service.voices_for(), rules
            ):
                _tell(f"warning: {problem.message}")
        if is_book:
            with contextlib.closing(_ProgressBar()) as bar:
                result = await make_book(service, request, bar.work)
                bar.finish()
        else:
            result = await _say_at_once(service, request, times_words=times_words)
        return result, rules


async def _say_at_once(service: Service, request: BookRequest, *, times_words: bool) -> BookResult:
    options, text, manuscript = request.options, request.document.text, request.document.is_manuscript
    if request.output == PIPE:
        streaming = UtteranceRequest(options, LOCAL_STREAM, options.encoding("wav"), manuscript=manuscript)
        async with service.speak(streaming, text) as utterance:
            async for event in utterance:
                if isinstance(event, bytes):
                    await asyncio.to_thread(_write_to_pipe, event)
    else:
        utterance = service.speak(UtteranceRequest(options, LOCAL_FILE, manuscript=manuscript), text)
        await save(utterance, request.output, file_encoding(request.output, options))
    output = utterance.output
    return BookResult(
        output.timeline.timed_segments() if times_words else [*map(TimedSegment, output.segments)], output.duration
    )


def _write_to_pipe(audio: bytes) -> None:
    sys.stdout.buffer.write(audio)
    sys.stdout.buffer.flush()


def _report(result: BookResult, request: BookRequest) -> None:
    for segment, _ in result.segments:
        if segment.truncated:
            _tell(f"warning: truncated at {segment.end:.1f} s: the model did not end {segment.text!r}")
        elif segment.doubt:
            _tell(f"warning: doubtful at {segment.start:.1f} s ({segment.doubt}): {segment.text!r}")
    if result.reused:
        _tell(
            f"Reused {result.reused:,} of {len(result.segments):,} segments from earlier runs. "
            "--redo WORDS gives some a new take, and --fresh all."
        )
    if request.output != PIPE:
        _tell(f"Wrote {request.destination}: {result.duration:.1f} s of speech.")


def _list_takes(takes: list[TakeFile]) -> None:
    for index, of_segment in groupby(takes, key=lambda take: take.segment):
        print(f"Segment {index}")
        for take in of_segment:
            facts = take.voice, f"speed {take.speed:g}", take.doubt, "in the book" if take.current else None
            print(f"  Take {take.take} ({', '.join(filter(None, facts))}): {take.text!r}")
            print(f"    {take.file or 'Not spoken yet'}")
    _tell("To put a take back, add --redo WORDS --redo-take N to the command that makes the book.")


def _tell(message: str) -> None:
    print(message, file=sys.stderr)


class _ProgressBar:
    """The progress of `work` on standard error, with a line for each stage."""

    def __init__(self) -> None:
        self.work = WorkContext(report=self._show)
        self._stage: str | None = None
        self._bar: tqdm[NoReturn] | None = None

    def finish(self) -> None:
        """Fill the stage's line, and end it."""
        if self._bar is not None:
            self._draw(self._bar, 1.0, 0.0)
        self.close()

    def close(self) -> None:
        if self._bar is not None:
            self._bar.close()
            self._bar = None

    def _show(self, share: float) -> None:
        if (stage := self.work.stage) and stage != self._stage:
            self.finish()
            interval = TERMINAL_INTERVAL if sys.stderr.isatty() else LOG_INTERVAL
            self._stage = stage
            self._bar = tqdm(
                desc=stage.capitalize(), total=1, initial=share, bar_format=BAR_FORMAT, mininterval=interval, miniters=0
            )
        elif self._bar is not None and (seconds := self.work.seconds_left) is not None:
            self._draw(self._bar, share, seconds)

    @staticmethod
    def _draw(bar: "tqdm[NoReturn]", share: float, seconds_left: float) -> None:
        bar.n = share
        bar.set_postfix_str(f"{tqdm.format_interval(seconds_left)} left", refresh=not bar.postfix)
        bar.update(0)
