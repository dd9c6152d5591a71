"""The rules for abbreviations, symbols and the Roman numerals of monarchs."""

import re
from collections.abc import Iterator, Mapping

from tts_server.text.languages.common.arithmetic import VARIABLE
from tts_server.text.languages.common.language import Language
from tts_server.text.languages.common.notation import CURRENCY_SIGN, ROMAN, START, Numeral, roman_value
from tts_server.text.patterns import Match, any_of, followed_by, preceded_by
from tts_server.text.traced import Rule, rule


def abbreviation_rules(language: Language) -> Iterator[Rule]:
    table = language.table
    places = (
        (table.abbreviations, ""),
        (table.before_numbers, "(?= ?[0-9])"),
        (table.before_names, "(?=[ -][A-ZÀ-Þ])"),
    )
    for short_forms, before in places:
        if short_forms:
            yield _expanding(language, short_forms, before)


def _expanding(language: Language, short_forms: Mapping[str, str], before: str) -> Rule:
    # A capital and a full stop is more often an initial than an abbreviation that opens a sentence.
    capitalised = {_capital(short): _capital(long) for short, long in short_forms.items() if len(short) > 2}
    spaced = capitalised | dict(short_forms)
    expansions = {short.replace(" ", ""): long for short, long in spaced.items()} | spaced

    @rule(rf"(?<!{language.table.letter})(?<![./@]){language.whole_word(expansions)}{before}", needs=any_of(expansions))
    def abbreviation(match: Match) -> str | None:
        if match[0] in language.table.before_names and preceded_by(match, "(?<![0-9:h])[0-9]{1,2} "):
            return None  # "5 St. Äpfel" are pieces, and no saint.
        return language.set_apart(match, expansions[match[0]])

    return abbreviation


def _capital(text: str) -> str:
    return text[0].upper() + text[1:]


def monarch_rules(language: Language) -> Iterator[Rule]:
    genders = {name: gender for gender, names in language.table.monarchs.items() for name in names.split()}
    if not genders:
        return
    named = re.compile(rf"\b({any_of(genders)}) \Z")
    longest = max(map(len, genders)) + 1
    # Where ordinals are written with a full stop, it belongs to the numeral.
    stop = r"(?:\.(?=[ ,]))?" if "." in language.table.ordinal_endings else ""

    @rule(rf"(?<= )({ROMAN})(?![\w'’-]){stop}", needs=" [IVX]")
    def monarch(match: Match) -> str | None:
        name = named.search(match.string, max(0, match.start() - longest), match.start())
        return language.monarch(roman_value(match[1]), genders[name[1]], match) if name else None

    yield monarch


def symbol_rules(language: Language) -> Iterator[Rule]:
    table = language.table
    # The signs of units that had no number: "in €", "pro m²".
    names = {**table.units, **{symbol: currency.name for symbol, currency in table.currencies.items()}}
    signs = {sign: name for sign, name in names.items() if not re.fullmatch(r"[\w.-]+", sign, re.ASCII)}
    signs = {sign: language.inflect(name, None) for sign, name in signs.items() if not ("{}" in name or sign.isalpha())}

    @rule(rf"(?<!{table.letter}){any_of(signs)}(?!{table.letter})", needs=any_of(signs))
    def lone_unit(match: Match) -> str:
        return language.set_apart(match, signs[match[0]])

    @rule("(?<=[0-9]) ?★(?!★)", needs="★")
    def stars(match: Match) -> str:
        return table.space + language.inflect(table.star, Numeral("1") if preceded_by(match, f"{START}1") else None)

    @rule(any_of(table.symbols))
    def symbol(match: Match) -> str | None:
        is_arrow_or_line = re.search("[-=<>]{2}", match.string[max(0, match.start() - 1) : match.end() + 1])
        if is_arrow_or_line and match[0] in "<=>":
            return None
        is_before_number = followed_by(match, f" ?(?:{table.minus} ?)?{CURRENCY_SIGN}?[0-9]")
        if match[0] == "~" and (not is_before_number or preceded_by(match, r"\w")):
            return None  # After a word it may only draw that word out.
        is_between_terms = preceded_by(match, f"(?:[0-9)]|{VARIABLE}) ?") and followed_by(
            match, f" ?(?:{table.minus} ?)?(?:[(√]|{VARIABLE})"
        )
        if match[0] in "<>*" and not (is_before_number or is_between_terms):
            return None
        return f"{table.space}{table.symbols[match[0]]}{table.space}"

    yield from (lone_unit, stars, symbol)
