"""Whether a full stop, question mark or exclamation mark ends its sentence."""

import re
from functools import lru_cache

import sentencex

from tts_server.text.clean.characters import TERMINAL_COLOUR
from tts_server.text.languages.en.abbreviations import TITLES, UNAMBIGUOUS
from tts_server.text.languages.en.vocabulary import MONTHS, SENTENCE_OPENERS, WEEKDAYS
from tts_server.text.scripts import CLOSERS, EMOJI
from tts_server.text.traced import words

LOOKAHEAD = 60
_LOOKBACK = 300

_TAIL = rf"</?\w+>|\[\^?\d+\]|\]\([^\s()]*\)|[{CLOSERS}\]*_`~\u200b{EMOJI}]"
_ENDING = re.compile(rf"(?<![.!?…؟۔])(?P<mark>[.!?…؟۔]++)(?P<tail>(?:{_TAIL})*+)\Z")
_NEXT_WORD = re.compile(r"[\W_]*+(?P<word>[^\W_]*+)(?P<after>.?)", re.DOTALL)
_SECOND_WORD = re.compile(r"\s*+(?P<word>[^\W_]*+)(?P<after>.?)", re.DOTALL)
_OPENERS = "\"'“‘„«([{*_`¿¡"
_LIST_NUMBER = re.compile(r"[*_]*(?:\d{1,3}(?:\.\d{1,2})*|[a-z]|[IVX]{2,4})")
_DOTTED = re.compile(r"[^\W\d]|(?:[^\W\d]{1,2}\.)+[^\W\d]")
_OPENING_TIME = re.compile(r"\W*(?:At|By|Around|About|Before|After|Until|From)(?:\s+about)?\s+[\d:]+\s*[ap]\.m")

_NEVER_LAST = (frozenset(TITLES) - {"Dr"}) | words(
    "Ms e.g E.g i.e I.e vs Vs cf viz Mme Mlle MM Sra Srta Sres Dña Ud Uds Sig Dott Hr Frl bzw ggf vgl z.B डॉ प्रो श्री"
)
_FOREIGN_NEVER_LAST = words(
    """inkl exkl zzgl evtl sog Abb Nr av bd Avda Dra núm pág avv Avv dott sig ing
    ए बी सी डी एफ जी एच जे के एल एम एन पी आर एस टी यू वी"""
)
_SHORT_FORMS = frozenset(UNAMBIGUOUS) | words(
    """Dr St Rd Ave Blvd Ln No Nos no Fig fig Vol vol Ch ch Sec pp Apt Ste Ext ext Tel Co Bros ca est max min sq fl
    Jan Feb Mar Apr Jun Jul Aug Sep Sept Oct Nov Dec Mon Tue Tues Wed Thu Thur Thurs Fri Sat Sun al
    ft yd mi lb lbs oz pt qt gal tsp tbsp Tbsp hr hrs mins sec secs yr yrs mo wk kg km cm mm mph"""
)
_AFTER_A_TIME = frozenset((*MONTHS, *WEEKDAYS, "Eastern", "Central", "Mountain", "Pacific"))
_ALSO_WORDS = words("Jan Mar Apr Jun Sat Sun Wed Al Ed")
_LETTERED = words("vitamin plan option grade type class hepatitis appendix exhibit gate row size generation point")
_SPEECH_VERBS = words(
    """said asked cried shouted yelled screamed called whispered muttered exclaimed demanded replied answered snapped
    gasped says asks"""
)
_KOREAN_QUOTING = ("하고", "라고", "하며", "라며", "하는", "라는")
_GERMAN_OPENERS = words("Aber Da Dann Das Der Die Du Ein Eine Er Es Ich Sie Und Was Wie Wir")
_GERMAN_MONTHS = words("Januar Februar März Mai Juni Juli Oktober Dezember Jahrhundert")
_GERMAN_ARTICLES = words("am im vom zum zur beim der die das den dem des ihr ihren ihrem sein seinen seinem")


def ends_sentence(before: str, after: str, language: str, *, final: bool) -> bool | None:
    """Whether a sentence ends at the space between `before` and `after`, or None while only more text can tell.

    `final` says that `after` will get no longer. An answer, once given, holds for every longer `after`.
    """
    before = TERMINAL_COLOUR.pattern.sub("", before)
    last = _last_word(before)
    ending = _ENDING.search(last)
    if ending is None:
        return False
    mark, word = ending["mark"], _bare(last[: ending.start()])
    earlier = before[: len(before) - len(last)]
    is_full_stop = mark == "." and ending.start() > 0
    if is_full_stop:
        if word in _NEVER_LAST or (not earlier and _LIST_NUMBER.fullmatch(last[: ending.start()])):
            return False
        if language != "en" and _is_foreign_short_form(word, language):
            return False
        if not _may_go_on(word, earlier, language):
            return True
    elif mark[-1] not in ".…" and not ending["tail"]:
        return True

    upcoming = _NEXT_WORD.match(after)
    if upcoming is None or not upcoming["word"]:
        return True if final else None
    if upcoming["word"][0].islower() or after.lstrip().startswith("."):
        return False
    if mark[-1] not in ".…":
        return _ends_after_outcry(after, upcoming, final) if ending["tail"][0] in "\"”'’" else True
    if not (upcoming["after"] or final):
        return None
    if not is_full_stop:
        return upcoming["word"] != "I"
    if _OPENING_TIME.fullmatch(before[:-1]):
        return False
    return _ends_after_short_form(_bare(_last_word(earlier.rstrip())), word, upcoming, language)


def _ends_after_outcry(after: str, upcoming: re.Match[str], final: bool) -> bool | None:
    """A quoted question or cry keeps the words that tell who spoke: "Stop!" Tom shouted."""
    if after[: upcoming.start("word")].strip():
        return True
    if not (upcoming["after"] or final):
        return None
    name = upcoming["word"]
    if name.startswith(_KOREAN_QUOTING):
        return False
    if not name.isascii() or (name in SENTENCE_OPENERS and name != "I"):
        return True
    verb = _SECOND_WORD.match(after, upcoming.end("word"))
    return verb["word"] not in _SPEECH_VERBS if verb and (verb["after"] or final) else None


def _is_foreign_short_form(word: str, language: str) -> bool:
    if word.isdecimal():
        return language == "ko"  # its dates are written 2024. 3. 5.
    return word.rpartition("'")[2] in _FOREIGN_NEVER_LAST or (language == "de" and word.endswith("str"))


def _may_go_on(word: str, earlier: str, language: str) -> bool:
    if word.isdecimal():
        return len(word) <= 2 and (language == "de" or _last_word(earlier.rstrip()).lower() in _GERMAN_ARTICLES)
    if word == "in":
        return earlier.rstrip()[-1:].isdecimal()
    if word in _SHORT_FORMS or (word.lower() != word.upper() and _DOTTED.fullmatch(word)):
        return True
    # The library's English list also holds everyday words, such as "art", "ill" and "may".
    return not (language == "en" and word.islower()) and not _library_splits(language, word, "Xavier")


def _ends_after_short_form(previous: str, word: str, upcoming: re.Match[str], language: str) -> bool:
    following = upcoming["word"]
    if word.isdecimal():
        is_ordinal = following in _GERMAN_MONTHS or following in MONTHS or following.isdecimal()
        return not (is_ordinal or (previous.lower() in _GERMAN_ARTICLES and previous != "am"))
    if following[0].isdecimal():
        return word == "no" and previous in ("is", "was", "said", "says", "say", "or", "voted", "que")
    if len(following) == 1 and upcoming["after"] == ".":
        return False
    if word in ("Dr", "St") and not (previous[:1].isupper() or previous[:1].isdecimal()):
        return False
    if word.lower() in ("a.m", "p.m"):
        return following not in _AFTER_A_TIME and not (following.isupper() and len(following) > 1)
    # German capitalises its nouns, so there a capital says little.
    if language != "de" and (word in ("No", "I") or (word.islower() and word.isalpha() and len(word) > 1)):
        return True
    if following in SENTENCE_OPENERS or (language == "de" and following in _GERMAN_OPENERS):
        return True
    if word in _ALSO_WORDS or (len(word) == 1 and previous.lower() in _LETTERED):
        return not any(month.startswith(following) for month in MONTHS)
    return len(word) > 1 and word not in _SHORT_FORMS and _library_splits(language, word, following)


@lru_cache(maxsize=4096)
def _library_splits(language: str, word: str, following: str) -> bool:
    if len(word) > 12 or not word.replace(".", "").isalpha():
        return True
    return len(sentencex.segment(language, f"so {word}. {following} went")) > 1


def _last_word(text: str) -> str:
    return text[-_LOOKBACK:].rsplit(maxsplit=1)[-1] if text.strip() else ""


def _bare(word: str) -> str:
    """Without opening punctuation, or a word or number that is glued on before it: "7a.m" gives "a.m"."""
    word = word.rpartition("—")[2].lstrip(_OPENERS)
    return word[-3:] if word.lower().endswith(("a.m", "p.m")) else word
