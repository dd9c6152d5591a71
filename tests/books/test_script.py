"""A book's script: its keys, its boundaries, and its words' times."""

import dataclasses
import hashlib

import pytest

from testbed.tone import ToneEngine
from tts_server.books.recordings import RecordingKeys, times_as_said, words_as_written
from tts_server.books.script import ScriptLine, read_script, write_script
from tts_server.books.splitting import split, surviving_boundaries
from tts_server.config.settings import Settings
from tts_server.documents import Chapter, Document
from tts_server.engines.base import SegmentRequest
from tts_server.engines.voices import Sampling, Voice
from tts_server.speech.items import ItemSplitter
from tts_server.speech.options import Options
from tts_server.speech.service import Service
from tts_server.speech.take import SegmentSpec
from tts_server.text import Boundary, Pause, Segment, Segmenter, Style, TextRules, split_text
from tts_server.text.writing_systems import VoiceLanguages, WritingCheck
from tts_server.timing import SpokenSegment, SpokenWord, TimedSegment
from tts_server.utils.work import WorkContext


def segment_of(text):
    (segment,) = split_text(text, TextRules(tags=frozenset({"laugh"})))
    return segment


def keys_for(options=None, model="tones", **settings):
    return RecordingKeys(Service(Settings(**settings), ToneEngine(model=model)), Options(**options or {}))


def test_a_key_changes_with_all_that_decides_the_samples_and_with_nothing_else():
    segment = segment_of("It is $4.")
    deciding = [{"voice": "leo"}, {"speed": 1.1}, {"seed": 1}, {"temperature": 1.0}, {"volume": 0.5}]
    deciding += [{"trim_silence": False}, {"instructions": "Calm."}, {"top_p": 0.5}, {"takes": 1}]
    deciding += [{"repetition_penalty": 1.5}]
    lines = [keys_for(options).line(segment) for options in ({}, *deciding)]
    lines += [keys_for().line(segment, retake=1), keys_for().line(segment_of("It is $5."))]
    lines += [keys_for(model="trained again").line(segment)]
    assert len({line.key for line in lines}) == len(lines)

    delivery = {"format": "mp3", "loudness": "podcast", "bitrate": 96, "timestamps": True, "voice": "TARA"}
    assert keys_for(delivery, port=1).line(segment_of("\n It is *four* dollars.")).key == lines[0].key
    assert keys_for().line(dataclasses.replace(segment, style=Style(speed=1), expected_seconds=9.0)).key == lines[0].key


def test_a_key_is_the_one_that_users_have_their_recordings_under():
    """If this fails, every kept book would be spoken again. Give the kept work a new format, with a migration."""
    parts = (
        b'{"description": null, "engine": "tone", "instructions": "Calm.", "model": "tones", '
        b'"repetition_penalty": 1.25, "retake": 2, "seed": 7, "speaker": null, "speed": 1.5, "takes": 4, '
        b'"temperature": 0.5, "text": "Caf\\u00e9.", "top_p": 0.75, "trim_silence": true, "voice": "leo", '
        b'"volume": 1.0}'
    )
    sampling = {"temperature": 0.5, "top_p": 0.75, "repetition_penalty": 1.25, "seed": 7}
    keys = keys_for({"voice": "leo", "speed": 1.5, "takes": 4, "instructions": "Calm.", **sampling})
    assert keys.line(segment_of("Café."), retake=2).key == hashlib.sha256(parts).hexdigest()[:32]


def test_no_field_of_a_segments_work_is_left_out_of_its_key_by_accident():
    """A new field that changes the sound needs a part in `RecordingKeys.line`."""
    in_the_key = {"text", "name", "speaker", "description", "instructions", "speed", "volume", "trim_silence"}
    in_the_key |= {"max_takes", "temperature", "top_p", "repetition_penalty", "seed", "phonemes"}
    through_other_parts = {"request", "voice", "sampling", "adapter", "language", "tags", "takes_phonemes"}
    through_other_parts |= {"blend", "is_file", "languages", "request_fields", "digest"}  # In the engine's fingerprint.
    inaudible = {"max_seconds", "attempt", "beginning", "max_instructions", "is_language_known"}
    kinds = SegmentSpec, SegmentRequest, Voice, Sampling
    fields = {field.name for kind in kinds for field in dataclasses.fields(kind)}
    assert fields == in_the_key | through_other_parts | inaudible


def test_a_script_keeps_every_field_that_a_segment_is_spoken_by(tmp_path):
    segment = dataclasses.replace(segment_of("It is <<f|ɔ|ɹ>>."), style=Style("leo", 2.0, 0.0, "de"))
    assert segment.phonemes and None not in segment.style
    assert all(getattr(segment, field.name) is not None for field in dataclasses.fields(Segment))
    entries = [ScriptLine(dataclasses.replace(segment, boundary=Boundary.SENTENCE), "ab" * 16, 3), Pause(0.5)]
    write_script(tmp_path / "script", entries)
    assert list(read_script(tmp_path / "script")) == entries


def test_no_segment_spans_two_chapters_even_in_mid_sentence():
    document = Document(
        "One. Two and three. [pause 3s] Four.", chapters=(Chapter("a", 0), Chapter("b", 9), Chapter("c", 31))
    )
    splitter = ItemSplitter(Segmenter(TextRules()), Options(), 60, 1, WritingCheck(lambda _: VoiceLanguages("any", ())))
    heard = [0.0]
    for entry in split(document, splitter, keys_for(), WorkContext()):
        if isinstance(entry, Pause):
            heard[-1] += entry.seconds
        else:
            heard += [entry.segment.text, 0.0]
    assert heard == [0, "One. Two", 2, "and three.", 3, "Four.", 0]


def test_word_times_fit_another_way_of_writing_the_same_words():
    written = [SpokenWord("Pay", 0, 3, 10.5, 11.0, "engine"), SpokenWord("$4", 12, 14, 12.0, 13.0, "engine")]
    segment = segment_of("Pay <laugh> $4.")
    times = times_as_said(segment, TimedSegment(SpokenSegment(segment.text, 0, 15, 10.0, 14.0), written))
    assert words_as_written(segment, times, "engine", 10.0) == written
    reworded = words_as_written(segment_of("**Pay** <laugh> four dollars."), times, "engine", 0.0)
    assert [(word.text, word.start, word.end) for word in reworded] == [
        ("Pay", 0.5, 1),
        ("four", 2, 2.5),
        ("dollars", 2.5, 3),
    ]


FIRST, SECOND = "The first segment is long enough. Yes. It is.", "The second segment is long enough, too."


@pytest.mark.parametrize(
    ("earlier", "parts"),
    [
        ([FIRST, SECOND], ["New. ", f"{FIRST} ", "More. ", SECOND]),
        ([FIRST, SECOND], [f"{SECOND} ", FIRST]),
        (["Yes.", FIRST, SECOND], [f"{FIRST} ", SECOND]),
        (["Gone.", "Yes.", SECOND], ["Other. ", "Yes. ", SECOND]),
    ],
)
def test_earlier_segments_are_found_after_an_insertion_a_move_or_a_deletion(earlier, parts):
    found = surviving_boundaries("".join(parts), [ScriptLine(segment_of(text), "") for text in earlier])
    assert {0, *found} == {len("".join(parts[:count])) for count in range(len(parts) + 1)}
