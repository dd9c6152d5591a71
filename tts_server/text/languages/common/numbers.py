"""Ordinals, and the numbers that no other rule has claimed."""

import re
from collections.abc import Iterator

from tts_server.text.languages.common.language import Language
from tts_server.text.languages.common.notation import START, Numeral
from tts_server.text.traced import Match, Rule, followed_by, rule


def ordinal_rules(language: Language) -> Iterator[Rule]:
    # A full stop is an ending only where the language's own rules find it to be one.
    endings = language.whole_word(ending for ending in language.table.ordinal_endings if ending != ".")

    # Higher ordinals are rare, and the library's Italian ones are wrong: 10000 gives "unmilasimo".
    @rule(rf"{START}(?<![A-Za-z])(1[0-9]{{3}}|[1-9][0-9]{{0,2}})({endings})(?![0-9])", needs="[0-9]")
    def ordinal(match: Match) -> str:
        return language.set_apart(match, language.ordinal(int(match[1]), match[2], match))

    yield ordinal


def number_rules(language: Language) -> Iterator[Rule]:
    """After these, no digit is left."""
    table = language.table
    point = table.space + table.points["."] + table.space

    @rule(r"(?<=[0-9])/(?=[0-9])", needs="/")
    def slash(match: Match) -> str:
        return table.pause

    @rule(rf"(?P<number>{language.notation.number})|[0-9]++(?:[.,][0-9]++)*+", needs="[0-9]")
    def number(match: Match) -> str:
        if match["number"]:
            return language.set_apart(match, language.number(language.notation.parse(match[0]), match))
        return language.set_apart(match, re.sub("[0-9]+|[.,]", lambda part: part_of_a_row(part, match), match[0]))

    def part_of_a_row(part: Match, row: Match) -> str:
        """Of a version, an address or a list without spaces."""
        if part[0] in ".,":
            return point if part[0] == "." else table.pause
        return language.number(Numeral(part[0]), row if followed_by(part, r"\Z") else part)

    yield from (slash, number)
