"""The letter case of names in a book's pronunciations, so that "Job" leaves "job" alone.

An entry matches in any case unless it is marked, and stored books rely on that. So the mark is added here, as the entry
joins a book: `Job` becomes `=Job`, and `JOB` for the capitals of a heading.
"""

import re
from collections.abc import Container, Iterable, Mapping

from tts_server.books.script import ScriptLine
from tts_server.config.tables import merge_pronunciations
from tts_server.documents.names import is_everyday_word

_WORD = re.compile(r"[^\W\d_]+")


def with_corrections(table: Mapping[str, str], corrections: Mapping[str, str], text: str) -> dict[str, str]:
    """A book's pronunciations after a redo's, in which every word with a capital is a name."""
    merged = dict(merge_pronunciations(table, _marked(corrections, set(filter(_has_capital, corrections)), table)))
    for written in table.keys() - merged.keys():
        # Where the book has both "job" and "Job", a correction of the word leaves the name as it was corrected.
        is_exact = written.startswith("=") or written.isupper()
        if is_exact and _has_in_lower_case(text, written.removeprefix("=")):
            merged[written] = table[written]
    return merged


def with_names_apart(
    table: Mapping[str, str], text: str, language: str, in_any_case: Container[str] = ()
) -> dict[str, str]:
    """The pronunciations that a book begins with. Blocks.

    An entry with a capital is a name if the text also has it as an everyday word, so "Nginx" still mends "nginx".
    `in_any_case` has the words that an earlier release has already spoken by such an entry.
    """
    names = {
        written
        for written in filter(_has_capital, table)
        if _has_in_lower_case(text, written)
        and all(word not in in_any_case and is_everyday_word(word, language) for word in _WORD.findall(written.lower()))
    }
    return _marked(table, names, {})


def respelled_words(lines: Iterable[ScriptLine]) -> set[str]:
    """The words in lower case that these lines do not say as they are written."""
    return {
        word
        for line in lines
        for word in set(_WORD.findall(line.segment.text)) - set(_WORD.findall(line.segment.spoken))
        if word.islower()
    }


def _marked(entries: Mapping[str, str], names: Container[str], earlier: Mapping[str, str]) -> dict[str, str]:
    """An entry that the user gave the capitals themselves stays."""
    marked: dict[str, str] = {}
    for written, said in entries.items():
        marked[f"={written}" if written in names else written] = said
        if written in names and earlier.get(written.upper()) in (None, earlier.get(f"={written}")):
            marked.setdefault(written.upper(), said)
    return marked


def _has_capital(written: str) -> bool:
    return written[:1].isalpha() and written not in (written.lower(), written.upper())


def _has_in_lower_case(text: str, written: str) -> bool:
    lower = written.lower()
    return lower in text and re.search(rf"{re.escape(lower)}(?<!\w{re.escape(lower)})(?!\w)", text) is not None
