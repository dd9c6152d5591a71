"""The rules for signs that a sentence uses as words: those in code, those that it names, blanks and check boxes.

Such a sign is first *kept*, which swaps it for a stand-in that no rule takes for a mark, and later said by name.
"""

import re
from functools import lru_cache
from itertools import groupby

from tts_server.text.clean.stand_ins import KEPT_SIGNS, LINK, kept, literal, unkept
from tts_server.text.patterns import HANGUL, UNSPACED, Match, any_of, followed_by, preceded_by, words
from tts_server.text.sign_words import sign_words
from tts_server.text.traced import Traced, rule

_MAX_REPEATS = 3
_ARROW = re.compile("[-=]>")
_MORE_WORDS = r" ?[^ .,;:!?)。，；！？]"
_NEEDS_A_SPACE = re.compile(rf"[^\s{UNSPACED}\"“”„«»'‘’()]")

_ONLY_SIGNS = re.compile(r"[!-/:-@\[-`{-~ ]{1,24}")
_MAY_MEAN_SOMETHING = re.compile(r"[*|\\#^~$%_!?>-]|<<")
# Brackets, quotes and stops are punctuation in code too, and an operator between its operands is the speller's.
_SIGNS_IN_CODE = re.compile(
    r"""(?P<spelled>\w://\S+ | [\w)\]](?:\*\*?|\^)(?=[-(\d]) | [\w)\]][ ](?:\*\*?|\^)[ ](?=[-(\w]) | \b[A-G]\#(?!\w)
        | \#(?=\d|[0-9A-Fa-f]{6}\b) | \$(?=[\d ]) | \d[ ]?% | ~(?=[/\d]) | \b[A-Z]:\\[\w.\\-]* | &\#?\w+;)
    | [*|\\#^~$%]+ | (?<![^\W_])_+ | _+(?![^\W_]) | (?<![^\s=(\["'])--?(?=[A-Za-z]) | (?<=\w)--(?![\w>])
    | (?<![\w!?])!(?=[\w(\[]) | (?<=[ ])\?\??(?=[ ]) | (?<=[ ])(?:<<|>>)(?=[ ]) | (?<![<=-])[-=]>""",
    re.VERBOSE,
)

_OPENING_QUOTES = "\"'“‘„«「"
_CLOSING_QUOTES = "\"'”’“»」"
_SIGN = r"[!#-&*+./:-@\[-_{-~-]"
_QUOTE_OPENS = rf"(?<![^\s({UNSPACED}])(?:[{_OPENING_QUOTES}]|« )"
_SHOWN_IN_AN_ASIDE = frozenset("*#_~^|\\;/,:&@")
_PUNCTUATION = ".,;:!?-"
_BEFORE_A_SIGN = rf"\s{_OPENING_QUOTES}({UNSPACED}"
_LONE_SIGNS = (
    rf"[,{_SIGN[1:]}(?<![^{_BEFORE_A_SIGN}].)(?:(?<!,){_SIGN}){{0,15}}?"
    rf"(?=[.,]?(?:\s|$)|[?!]$|[{_CLOSING_QUOTES}{UNSPACED}{HANGUL}]|(?<![^(][:;=])\)(?!\S\S))"
)
NEVER_MARKS = r"!#-&+,./?@|\-"
STANDS_ALONE = rf"(?<![^{_BEFORE_A_SIGN}].)(?![A-Za-z0-9]|(?<=\.)\.)"
"""A look around the sign that was just matched, which is quick where nearly all are ordinary punctuation."""
_SPECIAL_NAMES = words("all call class dict doc enter eq exit file future init iter len main name new next repr str")
_SPECIAL_NAME = rf"__(?<!\w__)(?:{any_of(_SPECIAL_NAMES)}__(?!\w)|[a-z]+__(?=\(|\.py|/))"


def as_code(text: str) -> str:
    """Code with its marks disguised, and the signs that mean something in it kept."""
    shown = literal(text)
    if not _MAY_MEAN_SOMETHING.search(text):
        return shown
    parts: list[str] = []
    done = 0
    for signs in _SIGNS_IN_CODE.finditer(text):
        if not signs["spelled"]:
            parts += shown[done : signs.start()], kept(signs[0])
            done = signs.end()
    return "".join(parts) + shown[done:]


def as_code_span(text: str) -> str:
    """As `as_code`, but a span of nothing but signs is there to show them."""
    return kept(text) if _ONLY_SIGNS.fullmatch(text) else as_code(text)


class Signs:
    """The steps that find the signs which are words in a sentence, and say them."""

    def __init__(self, language: str, *, spells_out: bool) -> None:
        self._words = found = sign_words(language)
        self._is_english = language == "en"
        self._is_french = language == "fr"
        self._spells_out = spells_out and bool(found.names)
        self._noun = re.compile(rf"(?i:(?<![a-zà-ÿ])(?:{found.nouns})(?![a-zà-ÿ{HANGUL}]))")
        self._lead = re.compile(found.leads, re.IGNORECASE)
        self._verb = rf" (?:{found.verbs})\b"
        self._link = rf" (?:{found.links})\b|[.,?!]?$|,"
        self.keeping = (rule(_LONE_SIGNS)(self._lone), _in_a_name, _in_a_shortcut_or_password)
        """The rules that keep the signs which a sentence names."""
        self.states = (
            rule(rf"\[[ xX✓]\](?!{LINK})(?= +\S)")(self._check_box),
            rule(r"~~(?<!~~~)(?=[^\s~])([^~]{1,300}?)([.,;:!?]*)(?<!\s)~~(?!~)")(self._struck_out),
        )
        """The rules for Markdown's marks that change what their words mean."""
        self._naming = [rule(f"[{KEPT_SIGNS}]+")(self._by_name)]
        if "★" in found.names:  # The English speller reads a rating itself.
            self._naming.append(rule("★+☆*")(self._rating))

    def say(self, text: Traced) -> Traced:
        """Name the kept signs, if the text is spelled out in a language that has names."""
        return text.apply(*self._naming) if self._spells_out else text

    def restore(self, text: Traced) -> Traced:
        """Put back the kept signs that were not named."""
        return text if self._spells_out else text.apply(_as_written)

    def _lone(self, match: Match) -> str | None:
        signs, text, start = match[0], match.string, match.start()
        if signs == "|" == text[0]:  # A table's row.
            return None
        is_a_cry = not (signs.strip("?!") or text[:start].strip(_OPENING_QUOTES))
        if is_a_cry or signs.startswith(".."):
            return None
        if followed_by(match, rf"[{_CLOSING_QUOTES}](?![A-Za-z])| »") and preceded_by(match, _QUOTE_OPENS, within=2):
            return kept(signs)
        if text.endswith(" (", 0, start) and text.startswith(")", match.end()):
            return kept(signs) if signs in _SHOWN_IN_AN_ASIDE else None
        if start and text[start - 1] != " ":  # In Chinese, unless it is one of a pair of Markdown's marks.
            return kept(signs) if self._noun.match(text, match.end()) and text.count(signs[0]) == 1 else None
        word = text[max(0, start - 20) : start].rstrip().rpartition(" ")[2]
        is_word = self._is_named(match, word) or self._is_no_mark(match, word) or self._is_listed(match)
        return kept(signs) if is_word else None

    def _is_named(self, match: Match, word_before: str) -> bool:
        """As in `the ; character` and `use _ instead`. The more a sign is used as punctuation, the more it takes."""
        signs = match[0]
        has_lead, has_noun = bool(self._lead.fullmatch(word_before)), followed_by(match, f"[ -]{self._noun.pattern}")
        if not signs.strip("-") or (signs in _PUNCTUATION and self._is_french):
            return has_lead and has_noun
        if signs == "#" and self._is_english and followed_by(match, r" (?:key|of|is)\b"):
            return False  # The speller says "pound" or "number".
        is_subject = self._is_english and word_before in ("the", "The", "an", "An") and followed_by(match, " [a-z]{2}")
        if is_subject or followed_by(match, self._verb):
            return True
        if signs in _PUNCTUATION:
            # Some texts set all their punctuation off: `of no use , and`.
            is_object = word_before in ("a", "an", "the") or (word_before.istitle() and match.end() < len(match.string))
            is_object = (is_object and followed_by(match, self._link)) or followed_by(match, " (?:to|instead) ")
            return has_lead and (has_noun or is_object)
        if word_before[-1:].isdecimal() or followed_by(match, r" ?\d"):
            return False
        if has_lead:
            return has_noun or followed_by(match, self._link)
        return signs not in "&+=/|<>" and bool(has_noun or self._noun.fullmatch(word_before))  # Not `signs & symbols`.

    def _is_no_mark(self, match: Match, word_before: str) -> bool:
        """Whether it is neither punctuation nor markup where it stands. The English speller reads `*` and `#`."""
        signs = match[0]
        if _is_a_blank(signs):
            return True
        if signs in ("~", "^"):
            is_unused = followed_by(match, self._link)
        elif signs == "**":
            is_unused = match.string.count(signs) == 1
        else:
            is_unused = signs in ("_", "\\", "[]", "{}") or (signs in ("*", "#") and not self._is_english)
        return is_unused and word_before.rstrip(",")[-1:].isalnum() and not followed_by(match, r" ?\d| [a-z]\b")

    def _is_listed(self, match: Match) -> bool:
        """As in `symbols such as !, @ or #`."""
        if not match[0].strip("-|") or not self._noun.search(match.string, max(0, match.start() - 80), match.start()):
            return False
        is_after_one = preceded_by(match, rf"[\s(]{_SIGN},? (?:\w{{1,4}} )?", within=10)
        return is_after_one or len(set(match[0])) > 2 or followed_by(match, rf",? (?:\w{{1,4}} )?{_SIGN}[\s.,)]")

    def _check_box(self, match: Match) -> str | None:
        is_in_a_form = "[ ]" in match.string and preceded_by(match, r"\s")
        if not (is_in_a_form or match.start() == 0):
            return None
        box = "☐" if match[0] == "[ ]" else "☑"
        return box_in_words(self._words.names.get(box, box), match)

    def _struck_out(self, match: Match) -> str:
        """Without a word of warning, a price that no longer holds would be heard as one that does."""
        note = self._words.names.get("~~")
        if note is None:
            return f"({match[1]}){match[2]}"
        comma = self._words.comma
        return f"{match[1]}{comma}{note}{match[2] or (comma if followed_by(match, _MORE_WORDS) else '')}"

    def _rating(self, match: Match) -> str | None:
        if len(match[0]) > 1:
            return set_apart(f"{match[0].count('★')} {self._words.names['★']}", match)
        return set_apart(self._words.names["★"], match) if preceded_by(match, r"\d ?") else None

    def _by_name(self, match: Match) -> str:
        signs, names = _ARROW.sub("→", unkept(match[0])), self._words.names
        if _is_a_blank(signs):
            said = [names["___"]]
        else:
            said = [names[sign] for sign, run in groupby(signs) for _ in [*run][:_MAX_REPEATS]]
        if followed_by(match, f"{said[-1][-1]}(?<=号)"):  # "星号" says the "号" of `*号` already.
            said[-1] = said[-1][:-1]
        return set_apart(" ".join(said), match)


signs_for = lru_cache(maxsize=256)(Signs)
"""Texts share these, since each is in a reference cycle with its rules."""


def _is_a_blank(signs: str) -> bool:
    return signs.startswith("___") and not signs.strip("_")


def box_in_words(state: str, match: Match) -> str:
    return f"{state[:1].upper()}{state[1:]}:" if match.start() == 0 else f", {state}:"


def set_apart(said: str, match: Match) -> str:
    """The words for a match, with a space on each side where they would touch another word."""
    text = match.string
    before = match.start() > 0 and _NEEDS_A_SPACE.match(text, match.start() - 1)
    after = _NEEDS_A_SPACE.match(text, match.end()) and not followed_by(match, r"[.,;:!?](?!\w)")
    return f"{' ' if before else ''}{said}{' ' if after else ''}"


@rule(
    rf"{_SPECIAL_NAME}|\*(?<![^\s(\"“]\*)(?=\.[a-z]{{1,5}}\b(?!\*))|\*(?<=[\s(][\dA]\*)(?![\w*(]| \d)",
    needs=r"__|\*(?:\.[a-z]|(?<=[\dA]\*))",
)
def _in_a_name(match: Match) -> str | None:
    """As in `__init__`, `*.txt`, `a 5* hotel` and `A* search`, where Markdown would show no emphasis or a wrong one."""
    if match[0] != "*":
        return kept("__") + match[0][2:-2] + kept("__")
    return kept("*") if followed_by(match, r"\.[a-z]") or match.string.count("*") == 1 else None


@rule(rf"{_SIGN}(?![^\s.,])", needs=r"\+|Pass[cpw]|pass[cpw]")
def _in_a_shortcut_or_password(match: Match) -> str | None:
    """As in `Ctrl+_` and `the password is tiger_`, where it would pass for the end of an emphasis."""
    is_key = preceded_by(match, r"\b(?:Ctrl|Control|Strg|Cmd|Command|Alt|Shift) ?\+ ?") and match[0] != "+"
    ends_password = match[0] in "*_" and preceded_by(match, r"[Pp]ass(?:word|code|phrase)(?: is|:) [^\W_]\S*")
    return kept(match[0]) if is_key or (ends_password and not re.search(r"(?<!\S)[*_]", match.string)) else None


@rule(f"[{KEPT_SIGNS}]+")
def _as_written(match: Match) -> str:
    """An angle bracket stands apart, so that it cannot be part of a tag or of a model's control token."""
    signs = unkept(match[0])
    return set_apart(" ".join(signs), match) if "<" in signs or ">" in signs else signs
