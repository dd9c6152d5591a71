"""The model-written cases in the .jsonl and .txt files beside this one."""

import re

import pytest

from tests.text.reading import load_cases, load_lines, said, segments

SPOKEN = load_cases("spoken.jsonl") + load_cases("languages/cases.jsonl")
LANGUAGES = {"german": "de", "french": "fr", "spanish": "es", "hindi": "hi", "korean": "ko", "chinese": "zh"}


@pytest.mark.parametrize("case", SPOKEN, ids=lambda case: case.get("language", case["kind"]))
def test_what_is_said(case):
    spoken = " ".join(re.sub("[-,]", " ", said(case["text"], language=case.get("language", "en"))).split())
    assert [pattern for pattern in case["say"] if not re.search(pattern, spoken, re.IGNORECASE)] == [], spoken
    assert [pattern for pattern in case["not"] if re.search(pattern, spoken, re.IGNORECASE)] == [], spoken


@pytest.mark.parametrize("case", load_cases("sentences.jsonl"), ids=lambda case: case["kind"])
def test_where_sentences_end(case):
    for language in {"en", LANGUAGES.get(case["kind"], "en")}:
        for pieces in (case["text"], list(case["text"])):
            found = segments(pieces, streamed=True, language=language)
            assert [segment.text for segment in found] == case["sentences"]


def check_the_exact_words(line, **options):
    written, _, spoken = line.replace("⏎", "\n").partition(" ⟶ ")
    assert said(written, **options) == (spoken or written)
    assert said(list(written), streamed=True, **options) == (spoken or written)


@pytest.mark.parametrize("line", load_lines("english.txt"), ids=lambda line: line[:30])
def test_the_exact_words(line):
    check_the_exact_words(line)


@pytest.mark.parametrize("line", load_lines("markup.txt"), ids=lambda line: line[:30])
def test_what_is_left_of_markup(line):
    check_the_exact_words(line, normalize=False)


def lines_with_rules(name):
    rules = {}
    for line in load_lines(name):
        if line.startswith("@ "):
            key, value = line[2:].split("=")
            rules = {key: {"True": True, "False": False}.get(value, value)}
        else:
            yield pytest.param(line, rules, id=line[:30])


@pytest.mark.parametrize(("line", "rules"), [*lines_with_rules("signs.txt")])
def test_what_cleaning_must_keep(line, rules):
    check_the_exact_words(line, **rules)


@pytest.mark.parametrize("line", load_lines("endings.txt"), ids=lambda line: line[:30])
def test_sentence_ends_by_language(line):
    language, marked = line.split(" ", 1)
    text = marked.replace(" | ", " ").replace("|", "")
    for pieces in (text, list(text)):
        found = segments(pieces, streamed=True, language=language)
        assert [segment.text for segment in found] == [sentence.strip() for sentence in marked.split("|")]
