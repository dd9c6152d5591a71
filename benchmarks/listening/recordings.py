"""A folder of a real model's good takes, with the judge's word times."""

import json

import soundfile

from benchmarks.listening.corpus import Clip
from benchmarks.listening.judge import judged_times
from tts_server.audio.pcm import SAMPLE_RATE
from tts_server.audio.resample import resample
from tts_server.engines.orpheus.profiles.catalog import ORPHEUS
from tts_server.text import Segment, TextRules, split_text

LAYOUT = 'texts.jsonl with a line such as {"file": "one.wav", "text": "Hello."} for each recording'


class BadRecordings(Exception):
    """The folder cannot be read. The message names the cause and the fix."""


def clips(folder):
    """Each recording is one segment. Returns the clips, and the files whose words the judge could not find."""
    made, left_out = [], []
    for name, text in _listed(folder / "texts.jsonl"):
        samples = _read(folder / name)
        items = split_text(text, TextRules(tags=ORPHEUS.voices[0].tags))
        segments = [item for item in items if isinstance(item, Segment)]
        spoken = " ".join(segment.spoken for segment in segments)
        if segments and len(samples) and len(times := judged_times(spoken, samples)):
            made.append(Clip(name, spoken, sum(each.expected_seconds for each in segments), samples, times, None))
        else:
            left_out.append(name)
    if not made:
        raise BadRecordings(f"No recording in {folder} says its text in English. Check texts.jsonl.")
    return made, left_out


def _listed(path):
    try:
        lines = path.read_text("utf-8-sig").splitlines()
    except (OSError, UnicodeError) as error:
        raise BadRecordings(f"Cannot read {path}: {error}. The folder needs {LAYOUT}, in UTF-8.") from None
    for number, line in enumerate(lines, 1):
        try:
            if line.strip():
                row = json.loads(line)
                yield row["file"].strip(), row["text"].strip()
        except (ValueError, LookupError, TypeError, AttributeError):
            raise BadRecordings(f"Line {number} of {path} is wrong. The folder needs {LAYOUT}.") from None


def _read(path):
    try:
        samples, rate = soundfile.read(path, dtype="float32", always_2d=True)
    except soundfile.SoundFileError as error:
        raise BadRecordings(f"Cannot read {path} as WAV, FLAC, Ogg or MP3: {error}") from None
    return resample(samples.mean(axis=1), rate, SAMPLE_RATE)
