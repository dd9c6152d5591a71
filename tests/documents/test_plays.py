"""Plays, screenplays and interviews in files. The cases, and those in plays.txt, are model-written."""

import re
from itertools import groupby
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from testbed.books import Printed, docx, pdf, word_paragraph, word_part
from tests.documents.support import book_of, words_in
from tests.jobs.support import job_client
from tts_server.documents import read_document
from tts_server.speech.options import Options
from tts_server.text import Segment, Segmenter, Speaker, TextRules, find_speakers, split_text

CASES = [
    line for line in (Path(__file__).parent / "plays.txt").read_text("utf-8").splitlines() if line.startswith("a.")
]


def rules(names=()):
    """Each speaker's voice has their name."""
    return TextRules(cast={name: name for name in names}, manuscript=True, normalize=False)


def performed(text, names):
    segments = [item for item in split_text(text, rules(names)) if isinstance(item, Segment)]
    turns = groupby(segments, key=lambda segment: segment.style.voice or "")
    return " ".join(
        f"{{{voice}}} {' '.join(words_in(' '.join(each.spoken for each in said)))}" for voice, said in turns
    )


def performed_by_its_speakers(document):
    return performed(document.text, [speaker.name for speaker in find_speakers(document.text, rules()).speakers])


@pytest.mark.parametrize("case", CASES, ids=lambda case: case[:40])
def test_each_speech_gets_its_voice(case):
    file, speakers, expected = case.replace("⏎", "\n").split(" ⟶ ")
    name, _, written = file.partition(" ")
    document = read_document(written.encode(), name)
    if speakers.startswith("cast "):
        assert performed(document.text, speakers.removeprefix("cast ").split(", ")) == expected
    else:
        found = find_speakers(document.text, rules()).speakers
        assert ", ".join(f"{each.name} {each.speeches}" for each in found) == speakers
        assert performed_by_its_speakers(document) == expected


@pytest.mark.parametrize(
    "text",
    [
        "Apple: a fruit.\nPear: another.\nPlum: what we eat.",
        "APPLE. A fruit.\n\nPEAR. Another.",
        "Q: How do I pay?\nA: By card.\nQ: Can I cancel?\nA: Yes.",
        "Question: How do I pay?\nAnswer: By card.\nQuestion: Can I cancel?\nAnswer: Yes.",
        "Shipping: When will it come? In a day.\n\nRefunds: Can I return it? Yes.",
        "Ingredients: flour.\nMethod: mix!\n\nIngredients: eggs.\nMethod: fry!",
        "Note: I warned you.\n\nWarning: Hot!\n\nNote: Again.",
        "Scene 1 was shot in May.\n\nCamera: Arri.\nLens: Wide.\n\nCamera: Red.\nLens: Long.",
        "From: Ann\nSubject: Hi?\n\nFrom: Tom\nSubject: Yes!",
        "Who was it?\n\nAnn.\n\nShe was back.\n\nTom.\n\nI knew him.\n\nYes. I did.\n\nNo. I did not.",
        "SPRING\nI walked out!\n\nAUTUMN\nI walked home!",
        "<!doctype html><dl><dt>Apple<dd>A fruit.<dt>Pear<dd>Another.</dl>",
        "<!doctype html><table><tr><td>Ann<td>Yes<tr><td>Tom<td>Yes<tr><td>Ann<td>No</table>",
        "<!doctype html><p><b>Fast</b> It runs well.<p><b>Cheap</b> It costs little.",
        "<!doctype html><p><span class=speaker>Ann Lee</span> Tides.<p><span class=speaker>Tom Day</span> Boats.",
    ],
    ids=lambda text: text[:30],
)
def test_what_is_no_play_has_no_speakers(text):
    assert find_speakers(read_document(text.encode(), "upload").text, rules()).speakers == []


def test_a_glossary_beside_a_play_is_no_part_of_it():
    text = "Ann: Who?\n\nTom: Me.\n\nAnn: Why?\n\nTom: No!\n\n# Words\n\nEbb: Low water.\n\nFlow: High water."
    assert [speaker.name for speaker in find_speakers(text, rules()).speakers] == ["Ann", "Tom"]


def test_a_marked_play_without_a_cast_says_who_speaks():
    row = '<tr><td epub:type="z3998:persona">{}</td><td>{}</td></tr>'.format
    direction = '<i epub:type="z3998:stage-direction">Softly.</i>'
    document = book_of(f"<table>{row('Ann', 'Who?')}{row('Tom', f'{direction} Me.')}</table>")
    assert [item.spoken for item in split_text(document.text, rules())] == ["Ann: Who?", "Tom: Softly. Me."]


def test_word_styles_small_capitals_and_tabs():
    style = '<w:style w:type="paragraph" w:styleId="{0}"><w:name w:val="{0}"/></w:style>'.format
    styles = {"word/styles.xml": word_part("styles", style("Character") + style("Dialogue") + style("Action"))}
    styled = [
        ("Ann", "Character"),
        ("Who?", "Dialogue"),
        ("We wait.", "Action"),
        ("Tom", "Character"),
        ("Me.", "Dialogue"),
    ]
    run = (
        '<w:p><w:r><w:rPr><w:smallCaps/></w:rPr><w:t>{}</w:t></w:r><w:r><w:t xml:space="preserve"> {}</w:t></w:r></w:p>'
    )
    files = {
        docx("".join(word_paragraph(*each) for each in styled), styles): "{Ann} Who {} We wait {Tom} Me",
        docx(run.format("Ann", "Who?") + run.format("Tom", "Me.")): "{Ann} Who {Tom} Me",
        docx(word_paragraph("Ann\tWho?") + word_paragraph("Tom\tMe.")): "{Ann} Who {Tom} Me",
    }
    for data, expected in files.items():
        assert performed_by_its_speakers(read_document(data, "play.docx")) == expected


def test_a_screenplay_in_a_pdf():
    lines = [(108, "INT. HALL"), None, (266, "ANN"), (180, "Who is there?"), None, (108, "She waits."), None]
    lines += [(266, "TOM"), (223, "(calling)"), (180, "Only me."), None, (266, "ANN"), (180, "Go.")]
    page = [Printed(line[1], 700 - 12 * index, line[0]) for index, line in enumerate(lines) if line]
    expected = "{} INT HALL {ANN} Who is there {} She waits calling {TOM} Only me {ANN} Go"
    assert performed_by_its_speakers(read_document(pdf([page]), "play.pdf")) == expected


def test_a_screenplays_narrow_lines_are_no_verse():
    text = "ANN\nI never liked the soup that you\nmade for me, not even when we\nwere small.\n\n" * 2
    assert read_document(text.encode(), "play.txt").text == text


def test_the_voices_of_a_cast_and_its_names_without_a_speech():
    text, cast = "ANN. Who?\n\nTOM. Me.\n\nANN. Go.", TextRules(cast={"ann": "mia", "Bob": "leo"}, manuscript=True)
    assert find_speakers(text, cast).speakers == [Speaker("ANN", 2, "mia"), Speaker("TOM", 1, None)]
    assert find_speakers(text, cast).unmatched == ["Bob"]


def test_the_speakers_that_are_offered_fit_into_a_cast():
    text = "".join(f"GUARD {number}. Who?\n\nANN. Me.\n\n" for number in range(210))
    speakers = find_speakers(text, rules()).speakers
    assert speakers[0] == Speaker("ANN", 210, None)
    assert len(Options(cast={speaker.name: "leo" for speaker in speakers}).cast) == 200


PARTS = [
    "ANN.",
    "ANN",
    "_Ann._",
    "Ann:",
    "BOB.",
    "Bob:",
    "ANN AND BOB.",
    "[00:01]",
    "(rising)",
    "[Exit.",
    "]",
    "(",
    "`[`",
]
PARTS += ["Who?", "I went", "Enter Bob.", "   Exit.", "ACT I", "|", "<v Ann>", "\n", "\n\n", "\r\n", "\n\n", "\n    "]


@settings(max_examples=40)
@given(st.lists(st.sampled_from(PARTS), max_size=30), st.integers(1, 9))
def test_only_the_casts_names_go_unsaid_however_the_text_is_fed(parts, size):
    text = " ".join(parts).replace("\n ", "\n")
    segmenter = Segmenter(rules(["Ann"]))
    segmenter.foresee(text)
    items = [item for start in range(0, len(text), size) for item in segmenter.feed(text[start : start + size])]
    assert (whole := list(split_text(text, rules(["Ann"])))) == items + segmenter.finish()

    def other_words(segments):
        return re.findall(r"\b(?!Ann|ANN|v\b)[^\W_]+", " ".join(each.spoken for each in segments))

    assert other_words(whole) == other_words(split_text(text, rules()))


@pytest.mark.slow
async def test_a_job_gives_the_speakers_of_its_preview_their_voices(tmp_path):
    text = "ANN.\nWho is there?\n\nTOM [softly].\nOnly me.\n\nAnd I am cold."
    async with job_client(tmp_path) as client:
        speakers = (await client.post("/v1/jobs/preview", json={"text": text})).json()["speakers"]
        cast = {speaker["name"]: voice for speaker, voice in zip(speakers, ["mia", "leo"], strict=True)}
        await client.audio(path := await client.submit(text, cast=cast))
        segments = (await client.get(f"{path}/segments")).json()["segments"]
    assert [segment["voice"] for segment in segments] == ["mia", "tara", "leo", "leo"]
