"""Short ways to ask what is said for a text."""

import json
from pathlib import Path

from tts_server.text import Segment, Segmenter, TextRules

TAGS = frozenset({"laugh", "chuckle", "sigh", "cough", "sniffle", "groan", "yawn", "gasp"})


def read(pieces, *, streamed=False, max_seconds=14.0, tags=TAGS, **rules):
    """The segments and pauses for one text, or for a list of its pieces."""
    segmenter = Segmenter(TextRules(tags=tags, **rules), max_seconds=max_seconds, streamed=streamed)
    items = [item for piece in ([pieces] if isinstance(pieces, str) else pieces) for item in segmenter.feed(piece)]
    return items + segmenter.finish()


def segments(pieces, **options):
    return [item for item in read(pieces, **options) if isinstance(item, Segment)]


def said(pieces, **options):
    return " ".join(segment.spoken for segment in segments(pieces, **options))


def load_cases(name):
    return [json.loads(line) for line in (Path(__file__).parent / name).read_text("utf-8").splitlines()]


def load_lines(name):
    lines = (Path(__file__).parent / name).read_text("utf-8").splitlines()
    return [line for line in lines if line and not line.startswith("// ")]
