"""Labels: the forms in which a line names its speaker, such as `Ann:`, `ANN.` and `_Ann_ (rising).`"""

import re
from collections.abc import Container
from enum import Enum, auto
from typing import NamedTuple

from tts_server.text.clean.stand_ins import GAP, literal, revealed
from tts_server.text.languages.en.vocabulary import SENTENCE_OPENERS, WEEKDAYS
from tts_server.text.patterns import any_of, words
from tts_server.text.traced import Traced

MAX_NAME_LENGTH = 60
MAX_LABEL_LENGTH = 400
CERTAIN_COLON = ":\u2003"
"""The end of a label that a file's markup vouches for. Its speech goes on only in paragraphs that are indented."""

LEAD = rf"[ \t\xa0\ufeff{GAP}*_>•#|@-]*+"
STRESS = rf"[*_{GAP}]*+"
SQUARE_OPENER = rf"(?:\[|`{literal('[')}`)"
"""A converted document has its own brackets escaped as code."""
OPENER = re.compile(rf"\(|{SQUARE_OPENER}")

_FORMS_OF_ADDRESS = words("mr mrs ms dr st prof rev hon sr sra mme mlle")
_TITLES = _FORMS_OF_ADDRESS | words("capt col gen lt sgt maj sen rep gov fr insp det")
_PARTICLES = words("and & of the de du del van von der la le di und et y")
_PARTICLE_BEGINNINGS = {word[:length] for word in _PARTICLES for length in range(1, len(word) + 1)}
_JOINER = rf"(?:['’_-]|{GAP}{literal('_')})"
_WORD = rf"#?[^\W_a-z](?:[^\W_]|{_JOINER}(?=[^\W_])|[\u0300-\u036f\u0900-\u0963])*+"
_ABBREVIATED = rf"(?:(?=[A-Z])(?i:{any_of(_TITLES)})|[B-PR-Z])\.[ \xa0]?"
_NEXT = rf"(?:,?[ \xa0](?:{any_of(_PARTICLES)} ){{0,2}}| ?/ ?)"
_NAME = rf"(?:{_ABBREVIATED}){{0,3}}{_WORD}(?:{_NEXT}(?:(?i:{any_of(_TITLES)})\. )?{_WORD}){{0,5}}"
_NAME_WITH_INITIALS = rf"{_NAME}(?:(?<= [A-Z])\. {_WORD})?"
_WORD_SO_FAR = rf"(?i:{any_of(_TITLES)})\.|{_WORD}{_JOINER}?|{any_of(_PARTICLE_BEGINNINGS)}(?![^ ])"
NAME_SO_FAR = re.compile(rf"[a-z]\w*|(?:(?:{_WORD_SO_FAR}),?[ \xa0/]?){{0,7}}")
"""What a name may start with, for a reader of streams."""
_CAPITALS = r"(?:[A-ZÀ-Þ][A-ZÀ-Þ'’-]++|\d++(?:ST|ND|RD|TH)?)(?!\w)"
_NAME_IN_CAPITALS = rf"(?!\d+ [A-Z][a-z])(?:(?i:{any_of(_TITLES)})\. )?{_CAPITALS}(?: {_CAPITALS}){{0,3}}"
_DIRECTIONS = rf"(?:,? *+(?P<direction>(?:{STRESS}(?:\([^()]*+\)|{SQUARE_OPENER}[^\[\]]*+\]){STRESS} ?){{1,3}}))?"
_TIME = r"(?P<time>[\[(]?\d\d?(?::\d\d){1,2}[\])]?)"
_LINE_END = r"(?=[ \t]*+(?:[\r\n]|\Z))"
_SPEECH_START = rf"(?=[*_{GAP}]*+(?:[A-ZÀ-Þ\"“‘'’¿¡(…]|{SQUARE_OPENER}))"

_NO_SPEAKERS = words(
    """note notes nb ps warning caution important tip tips hint example examples remark definition theorem lemma proof
    corollary exercise problem solution question answer explanation summary abstract conclusion result results source
    sources reference references see update edit todo error info debug input output usage syntax returns parameters
    default description name title subject date time place location setting from to cc re sent address phone email tel
    price cost total status type version author ingredients method directions instructions preparation prep
    serves servings yield makes variation variations pros cons myth fact goal objective purpose reason cause fix
    symptom action before after do don't good bad wrong right correct incorrect true false front back meaning
    translation english french german spanish italian added changed fixed removed breakfast lunch dinner morning
    afternoon evening night later continued continuous curtain blackout end finis pause silence beat music sound sfx fx
    super intercut montage verse refrain bridge intro outro contents preface introduction characters cast persons
    oh ah ay aye nay ok okay hello hi hey goodbye sorry sure indeed exactly certainly really nonsense alas look listen
    wait stop fine sir madam http https"""
) | {word.lower() for word in (*WEEKDAYS, *_FORMS_OF_ADDRESS, *SENTENCE_OPENERS)} - words(
    "a all another both don everybody everyone he she other someone"
)
_NO_FIRST_WORDS = words(
    """act scene actus scena scoena akt szene acte scène acto escena atto chapter part book section step figure fig
    table item rule day week option song epilogue enter re-enter exit exeunt manet int ext cut fade dissolve smash
    close angle insert at yes no oh o ah well thank thanks hello hi goodbye i i'm it's that's not"""
)
_NO_LAST_WORDS = words("act scene end time to in out on")
_PAGE = re.compile(r"(?i)page \d")
_NUMBER = re.compile(r"[\d\W]+|(?=[ivx])x{0,3}(?:ix|iv|v?i{0,3})")


class LabelMark(Enum):
    """The thing that parts a name from its speech."""

    CERTAIN = auto()
    COLON = auto()
    STOP = auto()
    DASH = auto()
    COLUMN = auto()
    LINE_END = auto()
    SPACE = auto()


class SpeakerLabel(NamedTuple):
    """The start of a line that has the form of a speaker's name. Whether it is one depends on the rest of the text."""

    name: str
    mark: LabelMark
    stress: str
    """The marks of bold or italic type before the name."""
    length: int
    """The characters that only name the speaker. A direction that follows the name is not among them."""
    speech_start: int
    time: range = range(0)
    """The place of a transcript's time in it, which is still spoken."""

    @property
    def is_in_capitals(self) -> bool:
        return max(self.name.replace(" and ", " ").split(), key=len).removeprefix("Mc").isupper()

    @property
    def is_set_off(self) -> bool:
        return bool(self.stress) or self.is_in_capitals

    @property
    def has_direction(self) -> bool:
        return self.length < self.speech_start

    @property
    def has_colon(self) -> bool:
        return self.mark in (LabelMark.CERTAIN, LabelMark.COLON)


def _form(name: str, ending: str, opening: str = "") -> re.Pattern[str]:
    return re.compile(rf"{opening}(?P<lead>{LEAD})(?P<name>{name}){STRESS}{_DIRECTIONS}{ending}")


_COLON = rf"\.?[ \xa0]?{STRESS}[:：](?P<after>{STRESS})"
_ANY_NAME = _form(rf"[^\r\n:：]{{1,{MAX_NAME_LENGTH}}}?", _COLON)
_FORMS = (
    (LabelMark.CERTAIN, _form(rf"[^\r\n:]{{1,{MAX_NAME_LENGTH}}}?", CERTAIN_COLON)),
    (LabelMark.COLON, _form(_NAME_WITH_INITIALS, rf" +{_TIME}(?::|{_LINE_END})")),
    (LabelMark.COLON, _form(_NAME_WITH_INITIALS, rf"{_COLON}(?!//|(?<=\d:)\d)")),
    (LabelMark.COLON, _form(r"[a-z]\w*", rf"{_COLON}(?!//)")),
    (LabelMark.COLON, _form(_NAME_WITH_INITIALS, _COLON, rf"{_TIME} ")),
    (LabelMark.COLON, _form(_NAME_WITH_INITIALS, rf"\]{_COLON}", SQUARE_OPENER)),
    (LabelMark.SPACE, _form(_NAME_IN_CAPITALS, r"[ \t]++(?=[A-ZÀ-Þ](?:[a-zß-ÿ'’]| [a-z]))")),
    (LabelMark.COLUMN, _form(_NAME, rf"[.:]?(?: *+\| *+|\t++)(?=[^|\t\r\n]*[.!?…—)\]][*_\"”]*+ *+\|?{_LINE_END})")),
    (LabelMark.DASH, _form(_NAME, rf"(?:\.{STRESS} ?(?:[—–]|--?)| (?:[—–]|--?)(?= ))")),
    (LabelMark.STOP, _form(rf"(?:[1-4]\. )?{_NAME}", rf"\.(?P<after>{STRESS})(?=[\s\[(`]|\Z)")),
    (LabelMark.LINE_END, _form(_NAME, rf"(?: ?\^)?{_LINE_END}")),
    (LabelMark.SPACE, _form(_NAME, rf"(?:(?<=[*_{GAP})\]]) ++|(?<=[)\]] )|[ \t]{{2,}}+){_SPEECH_START}")),
)
# A quick test that spares most lines the forms above.
_MAY_BE_A_NAME = re.compile(
    rf"{LEAD}(?:(?![A-Za-z']++,? (?!{any_of(_PARTICLES)} )[a-z])(?:[^\W_a-z]|[\[(`])|\w++:|[^\r\n:]*+{CERTAIN_COLON})"
)


def read_label(text: str, cast: Container[str] = ()) -> SpeakerLabel | None:
    """The label that `text` opens with. A direction in it may run over several lines.

    Before a colon, a name of the cast may have any shape, such as `speaker_1`.
    """
    forms = _FORMS if _MAY_BE_A_NAME.match(text) else ()
    label = next(filter(None, (_label_of(form, mark, text) for mark, form in forms)), None)
    if cast and not (label and label.name in cast) and (other := _label_of(_ANY_NAME, LabelMark.COLON, text)):
        return other if other.name in cast else label
    return label


def _label_of(form: re.Pattern[str], mark: LabelMark, text: str) -> SpeakerLabel | None:
    match = form.match(text, 0, MAX_LABEL_LENGTH)
    if match is None:
        return None
    lead, name = match["lead"], revealed(Traced.at(0, match["name"].replace(GAP, ""))).text.strip()
    stress = "###" if "###" in lead else lead[len(lead.rstrip(f"*_{GAP}")) :][-2:]
    is_heading = "#" in lead and "###" not in lead
    is_cut_short = mark is LabelMark.STOP and name.rpartition(" ")[2].lower() in _FORMS_OF_ADDRESS
    if is_heading or is_cut_short or not 0 < len(name) <= MAX_NAME_LENGTH:
        return None
    if "|" in lead and mark is not LabelMark.COLUMN:
        return None
    # Marks after the label close its own stress, or else they open the speech's.
    groups = match.groupdict()
    end = match.start("after") if groups.get("after") and not stress else match.end()
    length = match.start("direction") if groups["direction"] else end
    return SpeakerLabel(name, mark, stress, length, end, range(*match.span("time")) if "time" in groups else range(0))


def interrupts(label: SpeakerLabel, speaking: SpeakerLabel | None) -> bool:
    """Whether a label ends a speech though it names no known speaker, as `Note:` does. A wrapped line does not."""
    is_alike = speaking is not None and speaking.name[0].islower()
    return label.has_colon and not label.name[0].isdecimal() and (is_alike or not label.name[0].islower())


def is_common_word(label: SpeakerLabel) -> bool:
    """Whether it is a word that names a speaker only in a play, as `SILENCE.` and `Her.`, the Herald, do."""
    word = label.name.lower()
    return word in _NO_SPEAKERS and word not in _NO_FIRST_WORDS and not label.has_colon


def may_be_a_speaker(label: SpeakerLabel) -> bool:
    """False for what heads a note, a field or a scene, and for a sentence of one word."""
    if label.mark is LabelMark.CERTAIN:
        return True
    parts = label.name.casefold().replace("’", "'").replace(",", " ").replace(".", " ").split()
    if label.name[0].islower() or parts[0] in _NO_FIRST_WORDS or parts[-1] in _NO_LAST_WORDS or _PAGE.match(label.name):
        return False
    if len(label.name) == 1 and label.name.isascii():
        return label.has_colon and label.name.isalpha()
    named = " ".join(part for part in parts if not _NUMBER.fullmatch(part))
    return bool(named) and named not in _NO_SPEAKERS
