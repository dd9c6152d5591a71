"""The rules that tell whether a full stop, question mark or exclamation mark ends its sentence."""

import re
from functools import lru_cache

import sentencex

from tts_server.text.clean.notes import NOTE_MARK
from tts_server.text.clean.stand_ins import GAP, LINK
from tts_server.text.languages.en.abbreviations import TITLES, UNAMBIGUOUS
from tts_server.text.languages.en.vocabulary import MONTHS, SENTENCE_OPENERS, WEEKDAYS
from tts_server.text.number_words import DOTS_ITS_ORDINALS
from tts_server.text.patterns import CLOSERS, EMOJI, words

LOOKAHEAD = 60
_LOOKBACK = 300

_TAIL = rf"<\w+>|[{CLOSERS}\]*_`~\u200b{LINK}{EMOJI}]"
_NOTES_AT_END = re.compile(
    rf"[.!?…{CLOSERS}*_](?:\[?(?:{NOTE_MARK})\]?{LINK}?|【[^【】]*】|\ue200[^\ue200]*\ue201)++\Z"
)
_ENDS_OF_NOTES = (*f"]】\ue201{LINK}⁰¹²³⁴⁵⁶⁷⁸⁹",)
_ENDING = re.compile(rf"(?P<mark>[.!?…؟۔](?<![.!?…؟۔].)[.!?…؟۔]*+)(?P<tail>(?:{_TAIL})*+)\Z")
_UNSPACED_ENDING = re.compile(rf"[。！？।॥](?:{_TAIL})*+\Z")
_NEXT_WORD = re.compile(r"[\W_]*+(?P<word>[^\W_]*+)(?P<after>.?)", re.DOTALL)
_SECOND_WORD = re.compile(r"\s*+(?P<word>[^\W_]*+)(?P<after>.?)", re.DOTALL)
_OPENERS = "\"'“‘„«([{*_`¿¡"
_LIST_NUMBER = re.compile(r"[*_]*(?:\d{1,3}(?:\.\d{1,2})*|[a-z]|[IVX]{1,7})")
_ORDINAL_OR_DAY = re.compile(r"\d{1,2}(?:\.[-–/]?\d{1,2}){0,2}")
_ROMAN = re.compile(r"[IVX]{1,7}")
_OLD_MONEY = re.compile(r"£\d[\d,]*|\d[\d,½¼¾]*[lsd]")
_SHILLINGS_OR_PENCE = re.compile(r"\d{1,2}[½¼¾]?[sd]")
_FACTORIAL = re.compile(r"(?:\d|(?<![^\W\d])[nkmrx]|\w\)|(?<=[(/])\w)!\Z")
_GLUING_DASH = re.compile(r"—|(?<=[^\W\d]|\))[-–](?=\d)")
_DOTTED = re.compile(r"[^\W\d]|(?:[^\W\d]{1,2}\.-?)+[^\W\d]")
_OPENING_TIME = re.compile(r"\W*(?:At|By|Around|About|Before|After|Until|From)(?:\s+about)?\s+[\d:]+\s*[ap]\.m")

_NEVER_LAST = (frozenset(TITLES) - {"Dr"}) | words(
    """Ms MR MRS MESSRS PROF CAPT mr mrs e.g E.g i.e I.e vs Vs VS cf viz Mme Mlle MM Sra Srta Sres Dña Ud Uds Sig Dott
    Hr Frl bzw ggf vgl z.B डॉ प्रो श्री"""
)
"""Abbreviations after whose full stop a sentence goes on, in any language."""
_NEVER_LAST_IN = {
    "de": words("Abb Abs Bd Dipl Dr Ing Kap Nr Prof Str Tel bspw ca evtl exkl geb gem inkl lt mind rd sog zzgl"),
    "es": words("Av Avda Dr Dra Ing Lic Prof Profa Sr Sta Sto aprox art av cap ej ext núm pág págs tel"),
    "fr": words("Dr Mgr Pr av bd chap env tél"),
    "hi": words("Rs रु सं पृ ए बी सी डी एफ जी एच जे के एल एम एन पी आर एस टी यू वी"),
    "it": words("Arch Avv Dr Geom Ing On Prof Rag Sigg art avv ca cfr dott es ing on pag pagg prof sig tel"),
}

_SHORT_FORMS = frozenset(UNAMBIGUOUS) | words(
    """Dr St Rd Ave Blvd Ln No Nos no Fig fig Vol vol Ch ch Sec pp Apt Ste Ext ext Tel Co Bros ca est max min sq fl
    Jan Feb Mar Apr Jun Jul Aug Sep Sept Oct Nov Dec Mon Tue Tues Wed Thu Thur Thurs Fri Sat Sun al
    ft yd mi lb lbs oz pt qt gal tsp tbsp Tbsp hr hrs mins sec secs yr yrs mo wk kg km cm mm mph
    &c abbr acct addr adj admin alt amt apt asst ave blvd bldg cal co corp ct dec deg dept diam dist div doz dr ea ed
    eq equiv feb hwy inc intl jan jr jul ln ltd med mfg mgmt mgr mos msg mt natl nov num oct orig pcs pg pkg pkt pl
    prev prof pts rd recd ref reg req resp rm sept sr st std ste tbs tel temp thurs tues ver viz wks wt yds aug apr
    mil mln bn mn"""
)
"""Abbreviations after which the next word tells whether the sentence goes on."""
_SHORT_FORMS_IN = {
    "de": words("Art Chr Dez Fr Mio Min Mrd Mär Okt Std Stk Tsd max Mill Mia Bio"),
    "es": words("abr ago dic ene mill bill"),
    "fr": words("art avr déc ex févr janv juil Mio Mds Mrd"),
    "hi": words("कि.मी कि.ग्रा से.मी"),
    "it": words("dic ecc gen ott mld"),
}


_EXCLAIMED = words("Ah Aha Alack Alas Eh Ha Hark Jeopardy Lo O Oh Oklahoma Oliver Panic Pooh Wham Yahoo Yum")
"""Cries and names after whose mark a sentence often goes on."""

_AFTER_A_TIME = frozenset((*MONTHS, *WEEKDAYS, "Eastern", "Central", "Mountain", "Pacific"))
_SCALES = words("mil mln bn mn Tsd Mio Mill Mrd Mia Bio mill bill mld Mds")
_OFTEN_LAST = words("etc no")
_ALSO_WORDS = words("Jan Mar Apr Jun Sat Sun Wed Al Ed")
_LETTERED = words(
    """vitamin plan option grade type class hepatitis appendix exhibit gate row size generation point war part chapter
    book volume act phase stage level section article title division elizabeth charles napoleon"""
)
SPEECH_VERBS = words(
    """said asked cried shouted yelled screamed called whispered muttered exclaimed demanded replied answered snapped
    gasped says asks"""
)
_KOREAN_QUOTING = ("하고", "라고", "하며", "라며", "하는", "라는")
_GERMAN_OPENERS = words("Aber Da Danach Dann Das Der Die Dort Du Ein Eine Er Es Ich Sie Und Was Wie Wir")
_GERMAN_MONTHS = words(
    """Januar Jänner Februar März Mai Juni Juli Oktober Dezember Jahrhundert Jh Jan Feb Mär Apr Jun Jul Aug Sep Sept Okt
    Nov Dez"""
)
_GERMAN_ARTICLES = words(
    """am ans im ins vom zum zur beim der die das den dem des ein eine einem einen einer ihr ihre ihrem ihren ihrer jede
    jedem jeden jeder jedes mein meine meinem meinen meiner sein seine seinem seinen seiner unser unsere unserem"""
)

_OPEN_NUMBER = re.compile(r"(?:\d[.,:/'’–-]?|\d[,:]? |[$€£¥₹#]\.?|(?<!\S)[-−+]?\.)\Z")
_OPEN_ADDRESS = re.compile(r"(?i)[\w.]@|://|\b(?:www\.|https?:)|\w[./\\_]\w")
# The first part of an address is a plain word, so only the words before it can tell.
_ANNOUNCED_NAME = re.compile(
    r"(?i)(?:\b(?:visit[aez]*|besuchen?(?: sie)?|unter|at|on|via|from|see|open|try|check out|e-?mail|named|called"
    r"|(?:go|going|head|over|navigate|in|on|write|mail|sent|it) to|(?:site|website|address|link|url|domain|file|mail)"
    r"(?: is| es| est| ist| è|:))) [*_`(]*(?P<name>[^\W\d][\w-]+)\.\Z"
)
_NO_NAMES = words(
    """again all first her here him home it last me night now once one that them there these this those time today
    tomorrow us work you"""
)


def ends_sentence(before: str, after: str, language: str, *, final: bool) -> bool | None:
    """Whether a sentence ends at the space between `before` and `after`, or None while only more text can tell.

    `final` says that `after` will get no longer. An answer, once given, holds for every longer `after`.
    """
    before = _as_spoken(before)
    last = _last_word(before)
    ending = _ENDING.search(last)
    if ending is None:
        return False
    mark, word = ending["mark"], _bare(last[: ending.start()])
    earlier = before[: len(before) - len(last)]
    is_full_stop = mark == "." and ending.start() > 0
    is_bare_cry = mark[-1] not in ".…" and not ending["tail"]
    if last[-1] == "!" and _FACTORIAL.search(last):
        if following := after.lstrip()[:1]:
            return following not in "=+-−×*/÷·<>≈≤≥" and not following.islower()
        return True if final else None
    if is_full_stop:
        if _is_never_last(word, language) or (not earlier and _LIST_NUMBER.fullmatch(last[: ending.start()])):
            return False
        if not _may_go_on(word, earlier, language):
            return True
    elif is_bare_cry and (word or language != "en") and not _may_be_a_name(word, earlier, language):
        return True

    if is_full_stop and word in _SCALES and after.lstrip().startswith(tuple("$€£¥₹₩")):
        return False
    upcoming = _NEXT_WORD.match(after)
    if upcoming is None or not upcoming["word"]:
        return True if final else None
    if is_bare_cry:
        return not upcoming["word"][0].islower()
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
    previous = _bare(_last_word(earlier.rstrip()))
    if _OLD_MONEY.fullmatch(word):
        return not _SHILLINGS_OR_PENCE.fullmatch(upcoming["word"])
    if word.isdecimal() or _ORDINAL_OR_DAY.fullmatch(word):
        return _ends_after_number(previous, upcoming["word"])
    return _ends_after_short_form(previous, word, upcoming, language)


def looks_finished(text: str, language: str) -> bool:
    """Whether text after which nothing has come for a while is more likely a whole sentence than part of one."""
    text = _as_spoken(text.rstrip(f" \t\n{GAP}"))
    if _UNSPACED_ENDING.search(text[-_LOOKBACK:]):
        return True
    if _LIST_NUMBER.fullmatch(text.rpartition("\n")[2].lstrip().removesuffix(".")):
        return False
    word = _bare(_last_word(text)).removesuffix(".")
    if word.islower() and word not in _OFTEN_LAST and _is_short_form(word, language):
        return False
    return bool(ends_sentence(text, "Xavier went on", language, final=True))


def may_be_mid_token(text: str, language: str) -> bool:
    """Whether what comes next may belong to a number or an address at the end of `text`, and change how it is read."""
    text = text[-_LOOKBACK:].replace(GAP, "")
    if _OPEN_NUMBER.search(text, len(text) - 3) or (text[-1:] in ".:?@/" and _OPEN_ADDRESS.search(_last_word(text))):
        return True
    if not text.rstrip().endswith("."):
        return False
    if (name := _ANNOUNCED_NAME.search(text)) and name["name"].lower() not in _NO_NAMES:
        return True
    text = text.rstrip()
    is_ordinal = language in DOTS_ITS_ORDINALS and _ORDINAL_OR_DAY.fullmatch(_last_word(text)[:-1])
    return bool(is_ordinal) or not ends_sentence(text, "5 more", language, final=True)


def _as_spoken(before: str) -> str:
    """The text without the invisible markup and the marks of notes that stand between a stop and its space."""
    before = before.replace(GAP, "")
    if before.endswith(_ENDS_OF_NOTES) and (notes := _NOTES_AT_END.search(before, len(before) - LOOKAHEAD - 1)):
        return before[: notes.start() + 1]
    return before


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
    return verb["word"] not in SPEECH_VERBS if verb and (verb["after"] or final) else None


def _is_never_last(word: str, language: str) -> bool:
    if word in _NEVER_LAST or language == "en":
        return word in _NEVER_LAST
    if word.isdecimal():
        return language == "ko"  # its dates are written 2024. 3. 5.
    return _without_article(word) in _NEVER_LAST_IN.get(language, ()) or (language == "de" and word.endswith("str"))


def _may_go_on(word: str, earlier: str, language: str) -> bool:
    if language in DOTS_ITS_ORDINALS and _ORDINAL_OR_DAY.fullmatch(word):
        return True
    if word.isdecimal():
        return len(word) <= (3 if language == "de" else 2) and _last_word(earlier.rstrip()).lower() in _GERMAN_ARTICLES
    if word == "in":
        return earlier.rstrip()[-1:].isdecimal()
    if language == "en" and len(word) > 1 and word.isalpha() and word.islower():
        return word in _SHORT_FORMS
    if _is_short_form(word, language) or (word.lower() != word.upper() and _DOTTED.fullmatch(word)):
        return True
    if _OLD_MONEY.fullmatch(word) or (language == "de" and _ROMAN.fullmatch(word)):
        return not word.endswith("0s") or word == "10s"
    # The library's English list also holds everyday words, such as "art", "ill" and "may".
    return not (language == "en" and word.islower()) and not _library_splits(language, word, "Xavier")


def _is_short_form(word: str, language: str) -> bool:
    is_english = (word.title() if word.isupper() else word) in _SHORT_FORMS
    return is_english or _without_article(word) in _SHORT_FORMS_IN.get(language, ())


def _may_be_a_name(word: str, earlier: str, language: str) -> bool:
    """As in "We saw Mamma Mia! at the theatre". German capitalises all nouns, so there it says nothing."""
    is_title = word[:1].isupper() and language != "de" and earlier.rstrip()[-1:].isalnum()
    return is_title or word in _EXCLAIMED


def _ends_after_number(previous: str, following: str) -> bool:
    """German writes its ordinals with a full stop."""
    if following in _GERMAN_MONTHS or following in MONTHS or following.isdecimal():
        return False
    return previous.lower() not in _GERMAN_ARTICLES or following in _GERMAN_OPENERS or following in SENTENCE_OPENERS


def _ends_after_short_form(previous: str, word: str, upcoming: re.Match[str], language: str) -> bool:
    following = upcoming["word"]
    if word in _SCALES and following.isupper() and len(following) == 3:  # a currency's code
        return False
    if following[0].isdecimal():
        return word == "no" and previous in ("is", "was", "said", "says", "say", "or", "voted", "que")
    if len(following) == 1 and upcoming["after"] == ".":
        return False
    if word.title() in ("Dr", "St") and not (previous[:1].isupper() or previous[:1].isdecimal()):
        return False
    if word == "I" and previous.istitle() and previous.isalpha() and previous.lower() not in _LETTERED:
        return previous in SENTENCE_OPENERS or following in SENTENCE_OPENERS  # a middle initial
    if word.lower() in ("a.m", "p.m"):
        return following not in _AFTER_A_TIME and not (following.isupper() and len(following) > 1)
    # German capitalises its nouns, so there a capital says little.
    if language != "de" and (word in ("No", "I") or (word.islower() and word.isalpha() and len(word) > 1)):
        return True
    if (following.title() if word.isupper() and len(word) > 1 else following) in SENTENCE_OPENERS or (
        language == "de" and following in _GERMAN_OPENERS
    ):
        return True
    if word in _ALSO_WORDS or (len(word) == 1 and previous.lower() in _LETTERED):
        return not any(month.startswith(following) for month in MONTHS)
    return len(word) > 1 and not _is_short_form(word, language) and _library_splits(language, word, following)


@lru_cache(maxsize=4096)
def _library_splits(language: str, word: str, following: str) -> bool:
    if len(word) > 12 or not word.replace(".", "").isalpha():
        return True
    return len(sentencex.segment(language, f"so {word}. {following} went")) > 1


def _last_word(text: str) -> str:
    return (text[-_LOOKBACK:].rsplit(None, 1) or [""])[-1]


def _bare(word: str) -> str:
    """Without opening punctuation, or a word or number that is glued on before it: "7a.m" gives "a.m"."""
    if word.isalpha():
        return word
    word = _GLUING_DASH.split(word)[-1].lstrip(_OPENERS)
    return word[-3:] if word.lower().endswith(("a.m", "p.m")) else word


def _without_article(word: str) -> str:
    """French and Italian glue theirs on: "l'art" gives "art"."""
    return word.replace("’", "'").rpartition("'")[2]
