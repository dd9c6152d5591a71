"""Symbols that stand for words."""

import unicodedata

from tts_server.text.languages.en.context import is_algebra
from tts_server.text.languages.en.numbers import cardinal
from tts_server.text.languages.en.tokens import Category, Reading, Token, fixed, kind, table
from tts_server.text.patterns import any_of, words

_WORDS = table(
    """‰ per mille, & and, && and, @ at, ° degrees, © copyright, § section, §§ sections, № number, ∞ infinity,
    √ the square root of, + plus, ± plus or minus, +/- plus or minus, × times, ÷ divided by, = equals, == equals,
    === equals, ≠ is not equal to, != is not equal to, !== is not equal to, ≈ approximately, $ dollars, £ pounds,
    € euros, ∑ the sum of, ∫ the integral of, ∈ in, ♯ sharp, ♭ flat, ✓ yes, ✗ no, ⋅ times, ∙ times,
    ∗ times, ∓ minus or plus, ∛ the cube root of, ∶ to, ∏ the product of, ∆ delta, ∂ partial, ∪ union, ∩ intersection,
    ⊂ is a subset of, ⊆ is a subset of, ⊃ is a superset of, ⊇ is a superset of, ∉ is not in, ∅ the empty set,
    ∀ for all, ∃ there exists, ¬ not, ∧ and, ∨ or, ∴ therefore, ≡ is equivalent to, ≅ is congruent to, ∠ angle,
    ∝ is proportional to, ∥ is parallel to, ⊥ is perpendicular to, ≪ is much less than, ≫ is much greater than,
    ⇔ if and only if, ⩽ is less than or equal to, ⩾ is greater than or equal to, -= minus equals, *= times equals"""
)
_GREEK = {
    letter: unicodedata.name(letter).split()[-1].lower().replace("lamda", "lambda")
    for letter in "αβγδεζηθκλνξπρστφχψωΓΔΣΦ"
} | {"µ": "mu"}
_WITH_A_VARIABLE = [greek + letter for greek in _GREEK for letter in ("", *"hnrtvxyzEHT")]
_BLOOD_CUES = words("blood donor donors transfusion plasma rh type")
_GRADE_CUES = words("grade grades graded got gets earned received scored rated rating credit average an")


@kind(rf"(?!(?<=[-=<])[=&@$]|=>|====){any_of(_WORDS)}", starts={symbol[0] for symbol in _WORDS})
def _symbol(token: Token) -> str:
    return _WORDS[token[0]] + (" " if token.followed_by(r"[-'\[{\\.]\S") else "")


@kind(r"(?<![^\W\d])\w(?=[A-Za-z]?(?![^\W\d²³]))", starts=_WITH_A_VARIABLE, category=Category.NUMBER)
def _greek_letter(token: Token) -> str:
    return _GREEK[token[0]]


def _is_a_grade(token: Token) -> bool:
    """Whether a signed letter is a grade or a blood type. In "A- and B-list" the hyphen only waits for its word."""
    is_suspended = token.followed_by(r",? (?:and |or |to )?[A-Z]-\w")
    return token.mentions(_BLOOD_CUES | _GRADE_CUES) and not is_suspended


@kind(
    r"(?<![\w-])(?P<letters>AB|[A-FO]|AA|BBB?|Rh)(?P<sign>[-−–+])(?![\w+-])",
    starts=(*"ABCDEFO", "AB", "AA", "BB", "BBB", "Rh"),
    when=lambda token: token["letters"] in ("O", "AB", "Rh") or _is_a_grade(token),
)
def _signed_letter(token: Token) -> Reading:
    is_blood = token["letters"] in ("O", "AB", "Rh") or token.mentions(_BLOOD_CUES)
    above, below = ("positive", "negative") if is_blood else ("plus", "minus")
    return token.parts(sign=above if token["sign"] == "+" else below)


@kind(
    "(?<![★☆])(?P<full>★{1,10})(?P<half>½)?(?P<empty>☆{0,9})(?![★☆])",
    starts="★",
    when=lambda token: len(token[0]) > 1 or token.follows(Category.NUMBER),
)
def _rating(token: Token) -> str:
    if len(token[0]) == 1:
        return "stars"
    given = cardinal(len(token["full"])) + (" and a half" if token["half"] else "")
    out_of = f" out of {cardinal(len(token[0]))}" if token["empty"] else ""
    return given + out_of + ("" if token.next_word == "stars" else " stars")


@kind(r"(?<![#&])#(?= ?[0-9]|[A-Z]{1,3}-?[0-9]| of\b)|(?<=[a-z] )#(?=:| is\b)", starts="#")
def _number_sign(token: Token) -> str:
    return "" if token.last_word in ("number", "no", "apt", "apartment", "suite", "ste") else "number"


def _joins_a_range(token: Token) -> bool:
    """As in "5 ~ 10", but not in "in 2020 ~10 came"."""
    ends = Category.NUMBER, Category.QUANTITY, Category.DATE, Category.TIME, Category.WEEKDAY
    return token.follows(*ends, gap=r"\)? " if token.followed_by(" ") else r"\)?")


KINDS = (
    _signed_letter,
    _rating,
    _greek_letter,
    _number_sign,
    fixed(r"(?<=\b[A-G])#(?!\w)", "sharp", starts="#"),
    fixed(r"(?<![\w#])#(?=[A-Za-z]{2})", "hashtag", starts="#"),
    fixed(r"#(?!\w)", "pound", starts="#", when=lambda token: token.follows(Category.CODE, gap="")),
    fixed(r"(?<= )#(?=[.,]|$)", "pound", starts="#", when=lambda token: token.last_word in ("then", "by")),
    fixed(r"\$(?=[A-Za-z{($])|^\$(?= )", "", starts="$"),
    fixed(r"[~～〜](?= ?[-−]?[\w$£€])", "to", starts="~～〜", when=_joins_a_range),
    fixed(r"~(?= ?[-−]?[$£€]?\.?[0-9])", "about ", starts="~"),
    fixed(r"(?:→|->)(?= ?[\w$£€])", "to", starts="→-", when=lambda token: token.preceded_by(r"[\w%] ?")),
    fixed(r"(?<=\w )[⇒⟹]", "implies", starts="⇒⟹", when=lambda token: is_algebra(token) or token.preceded_by(r"\b\w ")),
    fixed(r"↑(?= ?[$£€]?[0-9])", "up", starts="↑"),
    fixed(r"↓(?= ?[$£€]?[0-9])", "down", starts="↓"),
    _symbol,
    fixed(r"(?:(?<=\w )|(?<=\())\*(?=[ ),]|\.(?!\w))", "star", starts="*"),
    fixed(r"\*+", " ", starts="*"),
)
