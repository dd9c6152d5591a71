"""The rules for emoji. One that stands for a word or a value is said, and decoration is silent."""

import re
import unicodedata
from functools import lru_cache

from tts_server.text.clean.signs import box_in_words, set_apart
from tts_server.text.clean.stand_ins import CELL_BORDER, KEEP
from tts_server.text.languages.en.vocabulary import SENTENCE_OPENERS
from tts_server.text.patterns import EMOJI, UNSPACED, Match, any_of, followed_by, preceded_by, words
from tts_server.text.sign_words import SignWords, sign_words
from tts_server.text.traced import Rule, rule

_NO_EMOJI = "★☆♯♭❶-➓⌈-⌋"
_EMOJI_RUN = rf"[{EMOJI}⇧↵](?<![\ufe0f\u200d{_NO_EMOJI}])(?:(?![{_NO_EMOJI}])[{EMOJI}⇧])*+"
_TICKS = "✅✔✓☑👍🗸🗹"
_CROSSES = "❌✗✘✖❎👎🚫⛔"
_HEARTS = "❤♥💙💚💛💜🖤🤍🤎🧡💕💖💗🩷"
_BOXES = {"☐": "☐", "☒": "☑", "☑": "☑"}
_OPERATORS = {"➕": "+", "➖": "−", "✖": "*", "✕": "*", "➗": "÷", "🟰": "="}
_TRENDS = {**dict.fromkeys("⬆▲🔺🔼", "↑"), **dict.fromkeys("⬇▼🔻🔽", "↓")}
_KEYS = "⌘⌥⇧⌃⌫⏎↵♂♀"
_SUITS = "♠♥♦♣"
# Food, animals, vehicles and flags, which are seldom only a mood.
_THING = re.compile("[🌭-🍿🐀-🐿🥐-🥯🦀-🦮🚁-🚲☕🇦-🇿]")
_FACE = re.compile("[😀-🙏🤐-🤯🥰-🥺☺]")
_STATE = re.compile("[☀-☂⛅⛈❄🌤-🌩🔴🔵🟠-🟣]")
"""The weather, and the lights that show a status."""
_MODIFIERS = re.compile("[\ufe0f🏻-🏿]|\u200d.")
_NAMES = {
    **dict.fromkeys(_HEARTS, "heart"),
    **dict.fromkeys("✅✔✓☑", "check mark"),
    "💯": "100",
    "⭐": "star",
    "🔍": "magnifying glass",
    "🔎": "magnifying glass",
    "🍕": "pizza",
    "☕": "coffee",
    "☀": "sun",
    "🌧": "rain",
    "❄": "snow",
    "🎁": "gift",
    "🚗": "car",
    "🏠": "house",
    "☰": "menu",
    "😂": "laughing face",
    "😊": "smiling face",
}
_NO_PART_OF_A_NAME = re.compile(r"^(?:(?:black|white|heavy|medium|large|squared|negative) )+| (?:sign|symbol)$")
_ADVERB = r"(?: (?:[a-z]+ly|just|all|still|also|do))?"
_SUBJECT = re.compile(rf"(?:(我[们們]?)|([^\s{UNSPACED}'’\"“(*]+?)['’]?{_ADVERB}) ?\Z")
FOND = any_of(
    words(
        """love loved thanks thank you u ya miss hugs kisses cheers congrats congratulations cute sweet best happy bye
        night always guys yes danke merci gracias grazie"""
    )
)
_PLURAL_SUBJECT = rf"\b(?!(?i:{FOND}) )(?:\w+s|[Pp]eople|who){_ADVERB} "
_BORDER = f"[|{CELL_BORDER}]"
_SHORT_LABEL = r"(?:^|\W )[*_]*\w+(?: \w+)?[*_]*[:：][*_]* ?"
_STARTS_A_VALUE = rf"(?:[|{CELL_BORDER}:：=→]|\s[-–—])[*_\s]*"
_ENDS_A_VALUE = rf"[*_]*\s*(?:$|[,;.|{CELL_BORDER}()/，。；、–—-]|[^:：.,]{{1,30}}[:：])"
_AN_ICON = r" (?:icon|button|emoji|symbol|sign|key|tab|menu|reaction)s?\b"
_NO_NOUN = (
    r"[.,;:!?]|$| (?:a|about|and|are|at|but|for|from|if|in|is|means|now|of|on|or|out|outside|right|so|to|today|tomorrow"
    r"|tonight|was|when|with)\b"
)
# Words that cannot end a clause. Others can, and are then followed by decoration: `anything you need 👍`.
_BEFORE_ANY_EMOJI = r"\w+['’](?:m|re)|[Ii]t['’]s|very|^Feeling|I feel|(?:[Rr]e(?:ply|act|spond)|[Aa]nswer) with"
_BEFORE_AN_OBJECT = r"(?:I|[Ww]e) (?:love|like|want|need|hate)|(?i:press|select|(?:click|tap)(?: on)?)|^(?:Reply|Send)"
_BEFORE_A_THING = "to|of|for|from|in|with|and|or|some|like|likes|loves|wants|eat|ate|get|got|order|buy|have|had"


@lru_cache(maxsize=256)
def emoji_rule(language: str, *, awaits_answer: bool) -> Rule:
    """`awaits_answer` says that the text before the sentence leaves something open, as a question does."""
    return rule(_EMOJI_RUN)(_EmojiReader(language, awaits_answer=awaits_answer).read)


class _EmojiReader:
    """The reader of the emoji which a sentence cannot do without, in one language."""

    def __init__(self, language: str, *, awaits_answer: bool) -> None:
        self._awaits_answer = awaits_answer
        self._words = sign_words(language)
        self._is_english = language == "en"

    def read(self, match: Match) -> str | None:
        """None leaves decoration to be removed with the other characters that cannot be spoken."""
        emoji = _MODIFIERS.sub("", match[0])
        if not emoji:
            return None
        if match[0] in _BOXES and followed_by(match, r" ?\w") and (match.start() == 0 or "☐" in match.string):
            return box_in_words(self._name(_BOXES[emoji]), match)
        if emoji.strip("⭐🌟") == "" and (len(emoji) > 1 or preceded_by(match, r"\d ?")):
            return None if len(emoji) == 1 and followed_by(match, " star") else "★" * len(emoji)
        said = (
            _number_or_operator(emoji, match)
            or self._answer(emoji, match)
            or self._key_or_suit(emoji, match)
            or self._love(emoji, match)
            or self._noun(emoji, match)
        )
        if said:
            return said if said in "↑↓" or followed_by(match, r"[sd]\b") else set_apart(said, match)
        return ". " if ends_a_sentence(match) else None

    def _name(self, sign: str) -> str:
        return self._words.names.get(sign, KEEP + sign)

    def _answer(self, emoji: str, match: Match) -> str | None:
        """A tick or a cross that is a value. A tick that leads a line is only its bullet, but a cross denies it."""
        if len(emoji) > 1 or emoji not in _TICKS + _CROSSES:
            return None
        text, is_last = match.string, followed_by(match, _ENDS_A_VALUE)
        is_denial = emoji in _CROSSES and not re.search(self._words.denials, text, re.IGNORECASE)
        if preceded_by(match, _STARTS_A_VALUE):
            is_value = is_last or is_denial
        elif emoji in "👍👎" or is_after_article(match):
            is_value = False
        elif preceded_by(match, r"^[*_ ]*"):
            is_answer = (match.end() == len(text) or text.endswith("?")) and self._awaits_answer
            is_value = is_answer or (is_denial and match.end() < len(text))
        else:
            is_one_of_several = sum(map(text.count, _TICKS + _CROSSES)) > 1 and text[0] not in _TICKS
            is_bullet = text[0] in _TICKS + _CROSSES and not is_last
            is_value = is_denial if is_bullet else is_one_of_several or (is_denial and is_last and text.count(" ") < 4)
        if not is_value:
            return None
        answer = self._name("✓" if emoji in _TICKS else "✗")
        pause = self._words.comma if followed_by(match, r" [\w*]") else ""
        return (answer if match.start() else answer.title()) + pause

    def _key_or_suit(self, emoji: str, match: Match) -> str | None:
        is_card = emoji in _SUITS and preceded_by(match, r"(?<![^\s(,])(?:[2-9AJQK]|10)")
        return " ".join(map(self._name, emoji)) if is_card or not emoji.strip(_KEYS) else None

    def _love(self, emoji: str, match: Match) -> str | None:
        if emoji.strip(_HEARTS):
            return None
        if followed_by(match, r"[sd]\b") and self._is_english:  # Its ending is written out.
            return "love"
        verb = verb_for_a_heart(match, self._words)
        if verb or not self._is_english:
            return verb
        is_love = (
            (followed_by(match, r" (?:the|this|that|these|it|you|your|my)\b") and preceded_by(match, _PLURAL_SUBJECT))
            or (followed_by(match, r" (?:us|our|me|them|him)\b") and preceded_by(match, r"[a-z] "))
            or preceded_by(match, rf"(?:\b(?:with|will|would|^You)|['’](?:ll|d)){_ADVERB} ")
        )
        return "love" if is_love else None

    def _noun(self, emoji: str, match: Match) -> str | None:
        """As in `the ⚙️ icon` and `Weather: ☀️`, but not in `a 🎉 party`. Only English has names, from Unicode."""
        is_thing = _THING.match(emoji) is not None
        is_cell = followed_by(match, rf"\s*(?:{_BORDER}|$)") and preceded_by(match, rf"{_BORDER}\s*")
        is_labelled = followed_by(match, _ENDS_A_VALUE) and preceded_by(match, _SHORT_LABEL)
        is_value = is_cell or (is_labelled and (is_thing or _FACE.match(emoji) or _STATE.match(emoji)))
        if self._is_english:
            return _english_name(emoji) if is_value or _is_an_english_noun(emoji, match) else None
        has_lead = is_thing and preceded_by(match, rf"\b(?i:{self._words.leads}) ")
        is_noun = has_lead and followed_by(match, rf" ?[.,;:!?]|$| (?:{self._words.links})\b")
        return "".join(KEEP + each for each in emoji) if is_value or is_noun else None


def verb_for_a_heart(match: Match, language: SignWords) -> str | None:
    subject = _SUBJECT.search(match.string[max(0, match.start() - 30) : match.start()])
    return language.loves.get((subject[1] or subject[2]).lower()) if subject else None


def _is_an_english_noun(emoji: str, match: Match) -> bool:
    if followed_by(match, _AN_ICON) and preceded_by(match, r"\w "):
        return True
    if preceded_by(match, f"[{EMOJI}🏻-🏿] or ", within=5) or followed_by(match, f" or [{EMOJI}]"):
        return True
    if not followed_by(match, _NO_NOUN):
        return False
    leads = [_BEFORE_ANY_EMOJI]
    if _THING.match(emoji):
        leads.append(_BEFORE_A_THING)
    if not _FACE.match(emoji):
        leads.append(_BEFORE_AN_OBJECT)
    if emoji in "🔥💯" or _STATE.match(emoji):
        leads.append("is|are|was|were|be|scored|got")
    return is_after_article(match) or preceded_by(match, rf"\b(?:{'|'.join(leads)}) ")


def _number_or_operator(emoji: str, match: Match) -> str | None:
    if emoji == "🔟":
        return "10." if match.start() == 0 and followed_by(match, r" [A-Z*]") else "10"
    if emoji == "💯" and followed_by(match, r" ?%| percent\b| out of"):
        return "100"
    if emoji in _TRENDS and followed_by(match, r" ?[$£€]?\d") and match.start():
        return _TRENDS[emoji]
    is_between_numbers = followed_by(match, r" ?[\d(]") and preceded_by(match, r"[\d)\u20e3] ?")
    return _OPERATORS.get(emoji) if is_between_numbers else None


def is_after_article(match: Match) -> bool:
    return preceded_by(match, r"(?:\b(?:an?|[Tt]he|[Mm]y|[Yy]our|[Oo]ur|[Tt]heir)|^An?) ", within=6)


def _english_name(emoji: str) -> str:
    names = [_NAMES.get(each) or unicodedata.name(each, "").lower() for each in dict.fromkeys(emoji)]
    if names[0].startswith("regional indicator"):  # A flag is its country's two letters.
        return " ".join(unicodedata.name(each, " ")[-1] for each in emoji[:2])
    if _THING.match(emoji):  # "dog face"
        names = [name.removesuffix(" face") for name in names]
    return ", ".join(_NO_PART_OF_A_NAME.sub("", name) for name in names)


def ends_a_sentence(match: Match) -> bool:
    """People often write an emoji or an emoticon in place of a full stop."""
    following = re.match(r" ([A-Z][a-z]+|I )", match.string[match.end() : match.end() + 20])
    return following is not None and following[1].strip() in SENTENCE_OPENERS and preceded_by(match, r"\w\w ?")
