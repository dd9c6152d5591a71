"""The rules that remove the marks of footnotes, citations and pages, which are not read aloud.

A number in brackets is also an index, a list or a choice in a menu. So it is a note only where a note would stand, in a
sentence that is whole without it and is not about data or a choice.
"""

import re

from tts_server.text.clean.stand_ins import LINK
from tts_server.text.patterns import CLOSERS, HAN, KANA, Match, followed_by, preceded_by, words
from tts_server.text.traced import CharRange, Rule, rule, swap

RAISED_DIGITS = "⁰¹²³⁴-⁹"
_NUMBERS = r"[1-9]\d{0,2}(?: ?[-–,;] ?[1-9]\d{0,2}){0,9}"
_NAMED = (
    r"\^(?!a-z|A-Z|0-9)[\w-]{1,30}\^?|(?i:(?:pg|page|p)\.? ?(?:\d{1,4}|[ivxlc]{1,8})|(?:citation|clarification) needed"
    rf"|(?:note|nb|fn|footnote|ref|source|doc|cite|citation|web)[ :.]{{0,2}}{_NUMBERS}|cite_start|illustration"
    r"|(?:inaudible|crosstalk) [\d:]{4,8})"
)
NOTE_MARK = rf"\[(?:{_NAMED}|{_NUMBERS}|[A-Za-z*†]|edit)\]|[{RAISED_DIGITS}]+"
"""A pattern for whatever may be the mark of a note after a sentence's last punctuation."""
_ONE_NOTE = rf"(?:\[\[{_NUMBERS}\]\]{LINK}|\[{_NUMBERS}\]{LINK}?|【\d{{1,3}}】)"
_NOTES = rf"\^?{_ONE_NOTE}(?:(?:[,，、]? ?| ?[-–] ?){_ONE_NOTE})*+\^?"

_NEEDS_ITS_NUMBER = words(
    """a also an and are as at be became become becomes between but by contain contains equal equals for from get gets
    give gives got had has have hold holds in into is its just leave leaves like make makes of on only or produces
    reads return returned returns said says see than the to use versus via vs was were with yields
    answer appendix article box case channel chapter door equation example figure floor gate item level line model no
    number page part plan question ref reference references result room route row rule section set size slot source
    step table task ticket track type value values version zone aisle card cell column entry group key lane platform
    player position round seat stage team unit
    als auf bei ergibt ist mit oder siehe sind taste und von war zu con da de en es o pulse son véase ver y à dans donne
    est et ou par sont sur voir di e è sono vedi"""
)
_DATA = words(
    """append array element heap index indices input interval list matrix node output pop print queue shape sort stack
    tensor tuple variable vector liste lista tableau vektor vecteur vettore índice"""
)
_CHOICES = words(
    """button choice choose click dial enter menu option pick press reply select tap drücke drücken wähle wählen
    elige elija opción pulsa appuyez choisissez tapez opzione premi scegli"""
)
_TELLING_WORDS = frozenset(word + ending for word in _DATA | _CHOICES for ending in ("", "s", "ed", "ing"))
_TELLING_SIGNS = re.compile(
    rf"=|\[[-0\]]|\[\[(?![^\[\]]*\]\]{LINK})| o(?:r|der|u|ppure) \w+ \[|是 ?\[|为 ?\[|按 ?[\[【]|到 ?\["
    r"|方案 ?[\[【]|数组|列表|索引|向量|区间|选择|选项|输出|배열|리스트|선택|누르|सूची|चुन|दबा"
)
_SCHOLARLY = re.compile(
    r"(?i)\b(?:stud(?:y|ies|ied)|trials?|research\w*|authors?|papers?|literature|evidence|surveys?|reviews?|et al"
    r"|reported|proposed|(?:prior|previous|earlier|recent) work|studien?|estudios?|études?|studi)\b"
    r"|\b(?:been|was|were|well|widely) (?:shown|known|observed|described|documented|demonstrated|established)\b"
    r"|研究|文献|연구|अध्ययन"
)
_VARIABLES = words(
    """args argv arr buf cols data dp grid ids items keys lst names nums parts res row rows scores str tokens val vals
    values vec"""
)
_RAISED_TO_A_POWER = words(
    """alpha area base beta delta distance error feet foot height inch inches length meter meters metre metres mile
    miles number omega radius second seconds side sigma speed theta time units value velocity width yard yards"""
)
_WORD = re.compile(r"\w+")
_STOP = re.compile(r"[.!?。](?:(?<!et al\.) (?=[A-Z])|(?<=。)(?!$))")
_AFTER_PUNCTUATION = rf"(?:[^\W\d][.,;!?]|[\d%)\"”’»][.;!?]|[。，；！？」]|[.!?][{CLOSERS}]|[”»])"
_ARTICLES = words("a an the der die das el la le il")
_ENDS_IN_A_VERB = (
    r"(?:(?i:\b(?:I|we|you|then|now|let.s|will|must|should|which)) [a-z]+|, [a-z]+ing"
    r"|(?i:\b(?:and|he|she|they)) [a-z]+ed) "
)
_END_OF_CLAUSE = r" *(?:[.,;:!?)。，；！？।]|$)| (?:and|because|but|which|while) "


def find_note_marks(text: str) -> list[CharRange]:
    """Where a manuscript has the marks of notes and pages, for a reader of documents to leave out and report."""
    found = sorted((start, end) for each in _IN_ANY_TEXT for start, end, _ in each.edits(text))
    return [span for index, span in enumerate(found) if index == 0 or span[0] >= found[index - 1][1]]


@rule(_NOTES, needs=r"[\[【]\d")
def _attached_note(match: Match) -> str | None:
    """As in `the bridge[13]` and `it fell.[2]`, but not `items[1]`."""
    if _is_after_punctuation(match):
        return None if preceded_by(match, ",", within=1) and _is_about_data(match) else _nothing(match)
    if not preceded_by(match, r"[\w%)\"'*\u0900-\u097f]", within=1):
        return None
    is_one_of_many = followed_by(match, r" (?:is|was|equals|gives|holds)\b") and preceded_by(match, r"\b[a-z]+[^isu]s")
    is_index = is_one_of_many or _is_variable(_word_before(match)) or followed_by(match, r" ?[-+*/<>] |\[|\.\w|\(")
    is_list = preceded_by(match, f"[{HAN}{KANA}]", within=1) and _is_list(match) and not _is_scholarly(match)
    return None if is_index or is_list or _is_about_data(match) else _nothing(match)


@rule(_NOTES, needs=r"[\[【]\d")
def _spaced_note(match: Match) -> str | None:
    """As in `it helps crops [4].` A list needs more: `trials agree [2, 5].`"""
    if (
        not preceded_by(match, r"[\w%)\"'”*.,;!?\u0900-\u097f] +", within=12)
        or _word_before(match).lower() in _NEEDS_ITS_NUMBER
    ):
        return None
    if LINK in match[0]:
        return _nothing(match)
    is_a_label = _sentence_of(match).count(f" {_word_before(match)} [") > 1
    if is_a_label or _is_about_data(match) or followed_by(match, r",? (?:or|and|to) \["):
        return None
    if _is_scholarly(match):
        return _nothing(match)
    if _is_list(match):
        return None
    is_a_run = re.search(r"\]\W*\[|[-–]", match[0]) is not None
    is_after_clause = preceded_by(match, r"[^\W\d][.,;!?] +") and followed_by(match, r" [a-z]|$")
    is_after_claim = _is_after_a_claim(match) and followed_by(match, _END_OF_CLAUSE)
    return _nothing(match) if is_a_run or is_after_clause or is_after_claim else None


@rule(rf"^{_NOTES}(?=\s*(?:$|[^\sa-z]))")
def opening_note(match: Match) -> str | None:
    """The note of the sentence before, which a space has parted from it: `It works. [1] It is cheap.`"""
    is_menu = followed_by(match, r" \w[^\[]*\[\d+\] [A-Z]")
    return None if is_menu or _is_list(match) or _is_about_data(match) else ""


@rule(rf"\[(?:{_NAMED})\](?!{LINK}):?|\{{(?i:p|pg|page)\.? ?\d{{1,4}}\}}")
def _named_mark(match: Match) -> str | None:
    """A sentence may also refer to one, as in `see [note 3]`, and `[^abc]` is also a regular expression."""
    is_referred_to = preceded_by(match, r"(?i:\b(?:see|in|on|to|from|per|use|the|pattern|regex|class)) ")
    if is_referred_to and not re.match(r"(?i)\W(?:pg|\^\d|cit)", match[0]):
        return None
    return ":" if match[0].endswith(":") and match.start() else ""


@rule(rf"\[(?:[A-Za-z*]|edit)\](?!{LINK})")
def _lettered_note(match: Match) -> str | None:
    """After a word, a letter in brackets is as likely an index or a change in a quotation: `grid[a]`, `walk[s]`."""
    is_placed = _is_after_punctuation(match) or (match[0] in ("[*]", "[edit]") and preceded_by(match, r"\w\w"))
    return "" if is_placed and not followed_by(match, r"\w| ?=") else None


@rule(rf"[{RAISED_DIGITS}]++(?:[,˒][{RAISED_DIGITS}]++)*+", needs=f"[{RAISED_DIGITS}]")
def _raised_note(match: Match) -> str | None:
    """After a number, a letter, a unit or a quantity they are a power, and before an element its isotope."""
    is_power = match[0] in ("²", "³") and _word_before(match).lower() in _RAISED_TO_A_POWER
    if is_power or followed_by(match, "[A-Z][a-z]?(?![a-z])"):
        return None
    if _is_after_punctuation(match):
        return _nothing(match)
    is_after_word = preceded_by(match, r"[^\W\d]{4}(?<!米)|\b(?:1[5-9]|20)\d\d")
    return _nothing(match) if is_after_word and not re.search("[=+×÷]", _sentence_of(match)) else None


def _is_after_punctuation(match: Match) -> bool:
    return preceded_by(match, _AFTER_PUNCTUATION, within=2)


def _is_after_a_claim(match: Match) -> bool:
    """After two words or a verb, a number is more likely an object: `The function computes [3].`"""
    before = [word for word in match.string[: match.start()].split() if word.lower() not in _ARTICLES]
    return len(before) > 2 and not preceded_by(match, rf"\d, |{_ENDS_IN_A_VERB}")


def _is_list(match: Match) -> bool:
    return re.search(r"\d ?[,;] ?\d", match[0]) is not None and not re.search("[-–]", match[0])


def _is_about_data(match: Match) -> bool:
    sentence = _sentence_of(match)
    if not _TELLING_WORDS.isdisjoint(_WORD.findall(sentence.lower())):
        return True
    return _TELLING_SIGNS.search(sentence) is not None


def _is_scholarly(match: Match) -> bool:
    """Cited works are also numbered in rising order."""
    numbers = [int(number) for number in re.findall(r"\d+", match[0])]
    return numbers == sorted(set(numbers)) and _SCHOLARLY.search(_sentence_of(match)) is not None


def _sentence_of(match: Match) -> str:
    """As much of the sentence as is near the match."""
    before = match.string[max(0, match.start() - 100) : match.start()]
    after = match.string[match.end() : match.end() + 60]
    return _STOP.split(before)[-1] + match[0] + _STOP.split(after)[0]


def _word_before(match: Match) -> str:
    backwards = _WORD.match(match.string[max(0, match.start() - 30) : match.start()].rstrip(" ")[::-1])
    return backwards[0][::-1] if backwards else ""


def _is_variable(word: str) -> bool:
    is_camel_case = word[:1].islower() and not word.islower()
    is_letter = len(word) == 1 and word.isalpha() and word != "C"  # That is more often the C of °C.
    return word.isascii() and (word in _VARIABLES or "_" in word or is_camel_case or is_letter)


def _nothing(match: Match) -> str:
    return " " if followed_by(match, "[A-Za-z0-9]") else ""


HINT = re.compile(rf"[\[{{【{RAISED_DIGITS}]")
CHATBOT_CITATION = swap("【[^【】†]*+†[^【】]*+】|\ue200[^\ue200\ue201]*+\ue201", "")
"""Not one of `RULES`, since it looks for characters that are removed before those run."""
_IN_ANY_TEXT: tuple[Rule, ...] = (_named_mark, _attached_note, _lettered_note, _raised_note)
RULES = (swap(r":contentReference\[oaicite:\d+\]\{index=\d+\}", ""), *_IN_ANY_TEXT, _spaced_note)
