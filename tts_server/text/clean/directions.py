"""Stage directions, such as `[laughs]`, `*sighs*` and `<sleepy>`: a voice's own tag where it has one, else nothing."""

import re
from typing import NamedTuple

from tts_server.text.clean.direction_words import GESTURES, MANNERS, MOODS, NO_ADVERBS, NOISES, QUALITIES, SOUNDS
from tts_server.text.clean.stand_ins import LINK
from tts_server.text.clean.tags import Tags
from tts_server.text.languages.en.vocabulary import LINKING_WORDS
from tts_server.text.scripts import CLOSERS, TAG, UNSPACED
from tts_server.text.traced import Match, Traced, followed_by, preceded_by, rule, words

_MAX_WORDS = 7
_INSIDE = r"[^\W\d_][^\d\[\]()<>*]{0,58}"
_BRACKETED = (
    rf"\[ ?(?P<square>{_INSIDE})\](?!{LINK})|<(?P<angle>{_INSIDE})>|[(（](?P<round>{_INSIDE})[)）]"
    rf"|\*(?<![\w*]\*)(?P<starred>{_INSIDE})(?<! )\*(?![\w*])|_(?<!\w_)(?P<underlined>[a-z ]{{3,30}})_(?!\w)"
)
_WORD = re.compile(r"[^\s_,.!…-]+")
_SUBJECTS = words("a an he she they all both everyone audience crowd")
_CLAUSE_WORDS = words("is are was were has have can will may not that which who if because means")
_AFTER_A_VERB = LINKING_WORDS | words("again away back closer down forward head loud out over through under up")
_BEFORE_A_VALUE = r"(?i:\b(?:an?|the|your|of|or|for|to|with|as|choose|enter|pick|press|replace|set|type|use) |\S)"
_AFTER_A_STOP = rf"[.!?…:;,—\"“{TAG}{UNSPACED}][{CLOSERS}\]*]* *"


class _Place(NamedTuple):
    """Where a phrase in brackets stands in its sentence."""

    match: Match
    is_apart: bool
    """Whether it opens the sentence or follows punctuation."""

    @property
    def is_before_sentence(self) -> bool:
        return followed_by(self.match, r"\s*(?:$|[^\sa-z.,;:!?)])")


class Directions:
    """Finds the directions in a sentence. The more a bracket is used for other things, the more it takes to be one."""

    def __init__(self, tags: Tags) -> None:
        self._tags = tags

    def apply(self, text: Traced, *, opens_sentence: bool) -> Traced:
        return text.apply(rule(_BRACKETED)(lambda match: self._perform(match, opens_sentence=opens_sentence)))

    def _perform(self, match: Match, *, opens_sentence: bool) -> str | None:
        bracket = match.lastgroup or ""
        phrase = match[bracket]
        is_first = opens_sentence and not match.string[: match.start()].strip()
        place = _Place(match, is_apart=is_first or preceded_by(match, _AFTER_A_STOP))
        # The name of a key, a type or a speaker.
        if phrase.istitle() and ((phrase.lower() in NOISES and not place.is_apart) or followed_by(match, ":")):
            return None
        is_own_tag = bracket == "square" and place.is_apart and self._tags.stand_in(phrase)
        return f" {self._tag_for(phrase)} " if is_own_tag or _COUNTS_IN[bracket](phrase, place) else None

    def _tag_for(self, phrase: str) -> str:
        sounds = (SOUNDS.get(word, ()) for word in _words(phrase))
        names = (phrase, *(name for sound in sounds for name in sound))
        return next(filter(None, map(self._tags.stand_in, names)), "")


def _in_angle_brackets(phrase: str, place: _Place) -> bool:
    is_lone_word = phrase.isalpha() and phrase.islower()
    opens_sentence = place.is_apart and followed_by(place.match, r"\s*[A-Z\"“<]")
    is_quality = (phrase in QUALITIES or _is_adverb(phrase)) and not preceded_by(place.match, _BEFORE_A_VALUE)
    return is_direction(phrase) or (is_lone_word and (opens_sentence or is_quality))


def _in_square_brackets(phrase: str, place: _Place) -> bool:
    """Inside a clause, a mood is more likely an editor's word: `He [angrily] denied it`."""
    if preceded_by(place.match, "[A-Za-z0-9]"):
        return _is_action(phrase)
    return is_direction(phrase) if place.is_apart or place.is_before_sentence else _is_sound(phrase)


def _in_parentheses(phrase: str, place: _Place) -> bool:
    """Inside a clause they mostly hold an example, and on their own an aside: `signs (coughing)`, `(Seriously.)`."""
    if place.is_apart and place.is_before_sentence:
        return _is_sound(phrase) or (phrase.islower() and is_direction(phrase) and followed_by(place.match, r"\s*\w"))
    is_heard = any(word in SOUNDS and (word.endswith("s") or word.startswith("laugh")) for word in _words(phrase))
    return _is_action(phrase) and (is_heard or place.is_apart or place.is_before_sentence or not phrase.isascii())


def _in_emphasis(phrase: str, place: _Place) -> bool:
    """Inside a clause it is a stressed word: `He *sighs* a lot`."""
    opens_clause = place.is_apart and phrase.islower() and followed_by(place.match, r"\s+[a-z]")
    is_named = _is_action(phrase) or (place.is_apart and phrase in SOUNDS)
    return is_named and (place.is_before_sentence or opens_clause)


_COUNTS_IN = {
    "angle": _in_angle_brackets,
    "square": _in_square_brackets,
    "round": _in_parentheses,
    "starred": _in_emphasis,
    "underlined": _in_emphasis,
}


def is_direction(phrase: str) -> bool:
    """Whether it names a sound, a gesture or a way of speaking."""
    found = _words(phrase)
    if not found or len(found) > _MAX_WORDS or _CLAUSE_WORDS.intersection(found):
        return False
    if all(_is_mood(word) or word in ("and", "but", "very") for word in found):
        return found[-1] not in ("and", "but", "very")
    return _is_action(phrase) or _is_sound(phrase) or _is_manner(found)


def _is_manner(found: list[str]) -> bool:
    """As in `in a low voice`."""
    return len(found) > 1 and found[-1] in MANNERS and _are_modifiers(found[:-1])


def _is_sound(phrase: str) -> bool:
    """As in `laugh`, `nervous laughter` and `upbeat music playing`."""
    found = [word for word in _words(phrase) if not (_is_adverb(word) or word == "playing")]
    is_noun = bool(found) and (found[-1] in SOUNDS or found[-1] in NOISES) and _are_modifiers(found[:-1])
    return is_noun or _is_action(phrase)


def _is_action(phrase: str) -> bool:
    """As in `sighs`, `she laughs softly` and `leans back in the chair`."""
    found = [word for word in _words(phrase) if not (_is_adverb(word) or word in _SUBJECTS)]
    if not found or len(found) > _MAX_WORDS or _CLAUSE_WORDS.intersection(found):
        return False
    if any(" ".join(found).startswith(gesture) for gesture in GESTURES if " " in gesture):
        return True
    verb, rest = found[0], found[1:]
    is_inflected = verb.endswith(("s", "ing", "ter")) or not verb.isascii()
    is_verb = verb in GESTURES or (verb in SOUNDS and is_inflected)
    return is_verb and (not rest or (rest[0] in _AFTER_A_VERB and rest[0] != "of") or _are_modifiers(rest))


def _are_modifiers(found: list[str]) -> bool:
    return all(word in MOODS or word in QUALITIES or word in _SUBJECTS or word in ("in", "with") for word in found)


def _is_mood(word: str) -> bool:
    stems = (word[:-2], word[:-3] + "y", word[:-4], word[:-1] + "e") if _is_adverb(word) else ()
    return word in MOODS or any(stem in MOODS or stem in QUALITIES for stem in stems)


def _is_adverb(word: str) -> bool:
    return word.endswith("ly") and word not in NO_ADVERBS


def _words(phrase: str) -> list[str]:
    return _WORD.findall(phrase.casefold())
