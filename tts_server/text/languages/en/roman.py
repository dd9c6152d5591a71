"""Roman numerals, where their place shows that they are no letters or words."""

from tts_server.text.languages.en.context import is_plural
from tts_server.text.languages.en.numbers import cardinal, ordinal, year
from tts_server.text.languages.en.tokens import Category, Token, kind
from tts_server.text.languages.en.vocabulary import SENTENCE_OPENERS
from tts_server.text.patterns import any_of, words

_LETTERS = {
    "M": 1000, "CM": 900, "D": 500, "CD": 400, "C": 100, "XC": 90, "L": 50, "XL": 40, "X": 10, "IX": 9, "V": 5, "IV": 4,
    "I": 1,
}  # fmt: skip
_NUMERAL = r"(?<![\w'’./&-])[IVXLC]+(?!\w|[&/]\w|-(?![IVXLC]+\b)\w|\.\w)"

_JOINED = ",? (?:and|or|to|through) |, | ?[-–] ?"
_SURNAME = rf"\. (?!{any_of(SENTENCE_OPENERS)}\b)[A-Z]"

_CHAPTERS = words("adventure canto chapter chap psalm sonnet stave letter lecture sermon bowl")
_COUNTED = _CHAPTERS | words(
    """act amendment annex appendix article book category class division episode essay fable figure grade lesson level
    no part phase plate scene schedule section stage stanza story table tale tier title type vol volume war"""
)
_RULERS = words(
    """abdullah afonso ahmed albert alexander alexios alfonso amenemhat amenhotep antiochus artaxerxes baldwin basil
    benedict boniface boris carlos casimir catherine charles christian clement cleopatra conrad constantine cyrus
    darius david edmund edward elizabeth emmanuel faisal felipe ferdinand francis franz frederick frederik friedrich
    george gregory gustaf gustav gustavus haakon harald harold hassan henri henry innocent isabella ivan james john
    joseph juan julius justinian leo leopold louis ludwig manuel margaret margrethe mary maximilian mehmed
    mentuhotep mohammed moctezuma murad napoleon nebuchadnezzar nicholas olaf olav otto paul pedro peter philip pius
    ptolemy rama rameses ramesses ramses richard robert rudolf sargon selim senusret seti sixtus stephen suleiman
    theodosius thutmose umberto urban valdemar vlad wilhelm willem william xerxes"""
)
_ROYAL_CUES = words(
    """king queen pope emperor empress tsar czar kaiser sultan pharaoh prince duke shah caliph reign reigned ruled
    throne crowned dynasty abdicated tomb succeeded"""
)
_ROYAL = r"(?i:\b(?:king|queen|pope|emperor|empress|tsar|czar|kaiser|sultan|pharaoh|prince)) (?:[A-Z]\w+ ){1,2}"
_FULL_NAME = r"\b(?!(?:The|In|A) )[A-Z][a-z]*\.? [A-Z][a-z]+ "
_SEQUEL_CUES = words("film movie game played watched")
_WORDS_TOO = words("IV XL CV CI CLI XXX")
_BEFORE_A_LETTER = words("said cried shall will should have were than size appendix model plan vitamin malcolm")
_HIGHEST_REGNAL = 23
_AFTER_THE_NUMERAL_I = words("and or of in is has began ended to at by from on diabetes error errors trial trials")
_AFTER_THE_PRONOUN_I = words(
    """am have do don think know knew believe hope mean love loved want need swear guess suppose can will shall must
    remember see saw feel say beg wish met like"""
)
_BEFORE_A_HEARER = words("tell tells told telling ask asked promised assured showed warned reminded the a dear oh that")


def _numeral(value: int) -> str:
    written = ""
    for letters, worth in _LETTERS.items():
        count, value = divmod(value, worth)
        written += letters * count
    return written


_VALUES = {_numeral(value): value for value in range(1, 200)}
_YEARS = {numeral: value for value in range(1400, 2100) if len(numeral := _numeral(value)) > 4}
_SMALL = {numeral.lower(): value for numeral, value in _VALUES.items() if value < 40}


def _is_an_initial(token: Token) -> bool:
    return len(token[0]) == 1 and token.followed_by(_SURNAME)


def _is_a_heading(token: Token) -> bool:
    """A numeral that opens its sentence, as in "IV. Results"."""
    text, numeral = token.sentence.text.strip(), token[0]
    if token.sentence.text[: token.match.start()].strip():
        return False
    if text == numeral:
        return numeral not in ("I", "L", "C", "XL", "CV")
    if text == f"{numeral}.":
        return numeral not in ("C", "CV")
    if len(numeral) == 1:
        is_a_title = token.followed_by(r"\. [A-Z]\w") and text[-1] not in ".?!,"
        return numeral in "IVX" and token.followed_by(r"[.)] [A-Z0-9\"“]") and (is_a_title or not _is_an_initial(token))
    is_a_word = numeral in _WORDS_TOO and token.next_word.title() not in SENTENCE_OPENERS
    return token.followed_by(r"[.)] |\.?(?:—| [-–—] )") or (token.followed_by(":? [A-Z]") and not is_a_word)


def _ends_a_heading(token: Token) -> bool:
    """As in "VISION I.", whatever the book calls its chapters."""
    is_whole = token.followed_by(r"\.$") and token.preceded_by("^[A-Z]{4,} ")
    return is_whole and token[0] in "IVXL" and token.last_word not in _BEFORE_A_LETTER


def _is_a_sequel(token: Token) -> bool:
    """As in "Rocky III"."""
    numeral = token[0]
    if len(numeral) == 1 or numeral in ("XX", "XXX") or not set(numeral) <= set("IVX"):
        return False
    is_a_drip = numeral == "IV" and token.preceded_by(r"^\W*[A-Z][a-z]+ ")
    return token.preceded_by(r"\b[A-Z]\w+ ") and token.last_word.title() not in SENTENCE_OPENERS and not is_a_drip


def _is_counted(token: Token) -> bool:
    """As in "Chapter IV"."""
    word, numeral = token.last_word.removesuffix("s"), token[0]
    if token.follows(Category.NUMERAL, gap=_JOINED):
        return numeral != "C" and (numeral != "I" or not token.next_word)
    if word not in _COUNTED and token.last_word not in _COUNTED:
        return False
    if token.preceded_by(r"[:.] ") != (word == "no") and word not in ("vol", "chap"):
        return False
    if len(numeral) > 1 or token.preceded_by(r"(?i:world war) "):
        return True
    if word == "no" or token.preceded_by("letters? "):
        return False
    if numeral != "I":
        return numeral in "VX" or word in _CHAPTERS - {"letter"}
    if token.next_word in _AFTER_THE_NUMERAL_I or is_plural(token.next_word):
        return True
    return token.preceded_by(r"\b[A-Z]\w*\.? ") and not token.followed_by("['’]| [a-z]")


def _is_regnal(token: Token) -> bool:
    numeral, name = token[0], token.last_word
    if _VALUES[numeral] > _HIGHEST_REGNAL or name in _COUNTED or name.title() in SENTENCE_OPENERS:
        return False
    if not token.preceded_by(r"\b[A-Z]\w+ ") or _is_an_initial(token):
        return False
    if name not in _RULERS and not token.preceded_by(_ROYAL):
        is_an_heir = numeral == "III" and token.preceded_by(_FULL_NAME) and not token.mentions(_SEQUEL_CUES)
        return is_an_heir or (len(numeral) > 1 and token.mentions(_ROYAL_CUES))
    if numeral != "I" or not token.next_word or token.next_word in _AFTER_THE_NUMERAL_I:
        return not token.followed_by("['’](?:m|d|ll|ve)")
    return token.next_word not in _AFTER_THE_PRONOUN_I and token.word_before(ignoring=[name]) not in _BEFORE_A_HEARER


@kind(_NUMERAL, starts=_VALUES, when=_is_regnal)
def _regnal(token: Token) -> str:
    return f"the {ordinal(_VALUES[token[0]]).title()}"


@kind(
    rf"{_NUMERAL}|(?<=[IVXLC]-)[IVXLC]+\b",
    starts=_VALUES,
    when=lambda token: any(test(token) for test in (_is_counted, _is_a_sequel, _is_a_heading, _ends_a_heading)),
    category=Category.NUMERAL,
)
def _counted(token: Token) -> str:
    spoken = cardinal(_VALUES[token[0]])
    return spoken if token.preceded_by(r"\b[a-z]+ ") else spoken.title()


def _is_in_a_list(token: Token) -> bool:
    if token.preceded_by(r"(?<!\w)\(|^ ?") and token.followed_by(r"\)|\.(?: |$)"):
        return len(token[0]) > 1 or token.mentions({"ii", "iv", "ix"})
    if token.follows(Category.NUMERAL, gap=_JOINED):
        return token[0] != "i"
    return len(token[0]) > 1 and token.last_word.removesuffix("s") in _COUNTED | {"page", "p", "pp"}


@kind(r"(?<![\w'’])[ivx]+\b", starts=_SMALL, when=_is_in_a_list, category=Category.NUMERAL)
def _lower_case(token: Token) -> str:
    return cardinal(_SMALL[token[0]])


@kind(r"\b[MDCLXVI]+\b", starts=_YEARS, category=Category.DATE)
def _year(token: Token) -> str:
    return year(_YEARS[token[0]])


@kind(r"\bWW(II?|[12])\b", starts=("WW", "WWI", "WWII"))
def _world_war(token: Token) -> str:
    return "World War " + ("One" if token[1] in "I1" else "Two")


@kind(r"[-–](?=[IVXLC]+\b)", starts="-–", when=lambda token: token.follows(Category.NUMERAL, gap=""))
def _span(_: Token) -> str:
    return "to"


KINDS = (_regnal, _counted, _lower_case, _year, _world_war, _span)
