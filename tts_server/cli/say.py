"""`tts-server say`."""

import argparse
import asyncio
import json
import sys
from pathlib import Path

from tqdm import tqdm

from tts_server.alignment.captions import caption_format_of, render_captions
from tts_server.alignment.timing import word_in_json
from tts_server.audio.atomic import atomic_path, check_writable
from tts_server.audio.formats import Encoding
from tts_server.cli.flags import add_options, options_from
from tts_server.cli.input import add_input, read_input
from tts_server.cli.running import TERMINATED, running
from tts_server.engines.voices import Voices
from tts_server.errors import InvalidInput
from tts_server.settings import Settings
from tts_server.speech.items import check_text
from tts_server.speech.options import Options
from tts_server.speech.request import LOCAL_FILE, LOCAL_STREAM, UtteranceRequest
from tts_server.speech.saving import file_encoding, save
from tts_server.speech.service import text_rules
from tts_server.speech.utterance import Utterance

PIPE = Path("-")
LONG_TEXT = 500


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_input(parser)
    parser.add_argument(
        "-o",
        "--output",
        type=Path,
        default=Path("speech.wav"),
        help="The file to write, in the format of its extension, or - to stream a WAV to a pipe. Default: speech.wav.",
    )
    parser.add_argument("--captions", type=Path, metavar="FILE", help="Also write captions to this .srt or .vtt file.")
    add_options(parser)


def run(arguments: argparse.Namespace, settings: Settings) -> int:
    # Loading can take minutes, so everything that can be refused is refused first.
    text, options, output = read_input(arguments), options_from(arguments), arguments.output
    check_text(text)
    if output == PIPE and sys.stdout.isatty():
        raise InvalidInput("-o - would write audio to the terminal. Pipe it to a player, or name a file.")
    if output == PIPE and options.timestamps:
        raise InvalidInput("--timestamps and -o - would both write to standard output. Name a file for the audio.")
    encoding = options.encoding("wav") if output == PIPE else file_encoding(output, options)
    caption_format = arguments.captions and caption_format_of(arguments.captions)
    for path in {output, arguments.captions} - {PIPE, None}:
        check_writable(path)

    try:
        utterance, voices = asyncio.run(_say(settings, text, options, output, encoding))
    except asyncio.CancelledError:
        return TERMINATED
    timeline = utterance.output.timeline
    if options.timestamps:
        print(json.dumps({"words": [*map(word_in_json, timeline.words())]}))
    if caption_format:
        rules = text_rules(settings, voices, options)
        with atomic_path(arguments.captions) as partial:
            partial.write_text(render_captions(timeline.timed_segments(), caption_format, rules), encoding="utf-8")
    for segment in timeline.segments:
        if segment.truncated:
            print(f"warning: truncated at {segment.end:.1f} s: the model did not end {segment.text!r}", file=sys.stderr)
        elif segment.doubt:
            print(f"warning: doubtful at {segment.start:.1f} s ({segment.doubt}): {segment.text!r}", file=sys.stderr)
    if output != PIPE:
        print(f"Wrote {output}: {utterance.output.duration:.1f} s of speech.", file=sys.stderr)
    return 0


async def _say(
    settings: Settings, text: str, options: Options, output: Path, encoding: Encoding
) -> tuple[Utterance, Voices]:
    async with running(settings) as service:
        if output == PIPE:
            async with service.speak(UtteranceRequest(options, LOCAL_STREAM, encoding), text) as utterance:
                async for event in utterance:
                    if isinstance(event, bytes):
                        await asyncio.to_thread(_write_to_pipe, event)
            return utterance, service.engine.voices
        utterance = service.speak(UtteranceRequest(options, LOCAL_FILE), text)
        with tqdm(total=len(text), unit=" characters", disable=len(text) < LONG_TEXT) as bar:
            await save(utterance, output, encoding, lambda segment: bar.update(segment.text_end - bar.n))
            bar.update(len(text) - bar.n)
        return utterance, service.engine.voices


def _write_to_pipe(audio: bytes) -> None:
    sys.stdout.buffer.write(audio)
    sys.stdout.buffer.flush()
