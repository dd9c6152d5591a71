"""Symbols that stand for words."""

import re

from tts_server.text.languages.en.numbers import set_apart
from tts_server.text.traced import Match, any_of, preceded_by, rule, swap

_WORDS = {
    "%": "percent",
    "‰": "per mille",
    "&": "and",
    "&&": "and",
    "@": "at",
    "°": "degrees",
    "©": "copyright",
    "§": "section",
    "§§": "sections",
    "№": "number",
    "∞": "infinity",
    "π": "pi",
    "√": "the square root of",
    "+": "plus",
    "±": "plus or minus",
    "+/-": "plus or minus",
    "×": "times",
    "*": "times",
    "÷": "divided by",
    **dict.fromkeys(("=", "=="), "equals"),
    **dict.fromkeys(("≠", "!="), "is not equal to"),
    **dict.fromkeys(("≤", "<="), "less than or equal to"),
    **dict.fromkeys(("≥", ">="), "greater than or equal to"),
    "≈": "approximately",
    "$": "dollars",
    "£": "pounds",
    "€": "euros",
}
_ALTERNATIVES = "he/she|she/he|his/her|him/her|yes/no|true/false|on/off|pass/fail|either/or"


@rule(rf"(?<![-=<])(?!=[=>]=|=>){any_of(_WORDS)}")
def _symbol(match: Match) -> str:
    follows_opener = match.string[match.start() - 1 : match.start()] in '("“'
    return f"{'' if follows_opener else ' '}{_WORDS[match[0]]} "


@rule(rf"(?i)\b(?:{_ALTERNATIVES}|and/or)\b")
def _alternatives(match: Match) -> str:
    return match[0].replace("/", " " if match[0].lower().endswith("/or") else " or ")


EARLY_HINT = re.compile(r"[#*~<>\\/→]")
EARLY_RULES = (
    swap(r"\\[dt]?frac\{([^{}]{1,60})\}\{([^{}]{1,60})\}", r" \1 over \2 "),
    swap(r"\\sqrt\b", " the square root of "),
    swap(r"\\cdot\b", " times "),
    swap(r"\\(?:text|math[a-z]{2}|left|right|boxed)\b", ""),
    swap(r"\*(?<=[Pp]ress \*)|\*(?= key\b)", "star"),
    swap(r"#(?<= #)(?=[.,]| key\b)|#(?<=[Pp]ress #)(?!\w)", "pound"),
    swap(r"#(?=[0-9A-F]{6}\b)(?![0-9]{6})", "hash "),
    swap(r"(?<=\b[A-G])#(?!\w)", " sharp"),
    swap(r"~ ?(?=[$£€]?[0-9])", " about "),
    swap(r"(?<=[\w)%]) < (?=[\w($£€-])|<(?= ?[$£€]?[0-9])|(?<=\b[a-z])<(?=[a-z]\b)", " less than "),
    swap(r"(?<=\b[A-Z][a-z]{3}) > (?=[A-Z][a-z])|(?<=[a-z]{4}) > (?=[A-Z][a-z])", ", "),
    swap(r"(?<=[\w)%]) > (?=[\w($£€-])|(?<![-=])>(?= ?[$£€]?[0-9])|(?<=\b[a-z])>(?=[a-z]\b)", " greater than "),
    swap(r"(?<=[\w%]) ?(?:→|->) ?(?=[\w$£€])", " to "),
    swap(r"(?<=[0-9]) / (?=[0-9])", " divided by "),
    _alternatives,
)
HINT = re.compile(r"[%‰&@°©§№∞π√+±×*÷=≠≤≥≈$£€#]")
RULES = (swap(r"\$(?=[A-Za-z{($])|^\$ ", ""), _symbol, swap(r"(?<![\w#])#(?=[A-Za-z]{2})", "hashtag "))


@rule(r"(?<!#)#(?=[0-9]++(?![A-Za-z])| of\b) ?")
def number_sign(match: Match) -> str:
    return "" if preceded_by(match, "[Nn]umber:? ") else set_apart(match, "number").rstrip() + " "
