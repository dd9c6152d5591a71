"""Stage directions, such as `[laughs]`, `*sighs*` and `<sleepy>`: a voice's own tag where it has one, else nothing."""

import re

from tts_server.text.clean.direction_words import GESTURES, MANNERS, MOODS, NOISES, QUALITIES, SOUNDS
from tts_server.text.clean.stand_ins import LINK
from tts_server.text.clean.tags import Tags
from tts_server.text.languages.en.vocabulary import LINKING_WORDS
from tts_server.text.scripts import CLOSERS, TAG, UNSPACED
from tts_server.text.traced import Match, Traced, followed_by, preceded_by, rule, words

_MAX_WORDS = 7
_INSIDE = r"[^\W\d_][^\d\[\]()<>*]{0,58}"
_BRACKETED = (
    rf"\[ ?(?P<square>{_INSIDE})\](?!{LINK})|<(?P<angle>{_INSIDE})>|[(（](?P<round>{_INSIDE})[)）]"
    rf"|\*(?<![\w*]\*)(?P<starred>{_INSIDE})(?<! )\*(?![\w*])"
)
_WORD = re.compile(r"[^\s_,.!…-]+")
_SUBJECTS = words("a an he she they all both everyone audience crowd")
_CLAUSE_WORDS = words("is are was were has have can will may not that which who if because means")
_AFTER_A_VERB = LINKING_WORDS | words("again away back closer down forward head loud out over through under up")
_AFTER_A_STOP = rf"[.!?…:;,—\"“{TAG}{UNSPACED}][{CLOSERS}\]*]* *"


class Directions:
    """Finds the directions in a sentence. The more a bracket is used for other things, the more it takes to be one."""

    def __init__(self, tags: Tags) -> None:
        self._tags = tags
        self._at_start = rule(_BRACKETED)(lambda match: self._perform(match, opens_sentence=True))
        self._further_on = rule(_BRACKETED)(lambda match: self._perform(match, opens_sentence=False))

    def apply(self, text: Traced, *, opens_sentence: bool) -> Traced:
        return text.apply(self._at_start if opens_sentence else self._further_on)

    def _perform(self, match: Match, *, opens_sentence: bool) -> str | None:
        bracket = match.lastgroup or ""
        phrase = match[bracket]
        is_first = opens_sentence and not match.string[: match.start()].strip()
        is_apart = is_first or preceded_by(match, _AFTER_A_STOP)
        is_before_sentence = followed_by(match, r"\s*(?:$|[^\sa-z.,;:!?)])")
        if phrase.istitle() and ((phrase.lower() in NOISES and not is_apart) or followed_by(match, ":")):
            found = False  # the name of a key, a type or a speaker
        elif bracket == "angle":
            is_lone_word = is_apart and phrase.isalpha() and phrase.islower() and followed_by(match, r"\s*[A-Z\"“<]")
            found = is_direction(phrase) or is_lone_word
        elif bracket == "square":
            is_subscript = preceded_by(match, "[A-Za-z0-9]") and not _is_action(phrase)
            is_named = self._tags.stand_in(phrase) is not None or is_direction(phrase)
            found = is_named and not is_subscript and (is_apart or is_before_sentence or _is_sound(phrase))
        elif bracket == "round":
            found = _is_action(phrase) or (is_apart and is_before_sentence and is_direction(phrase))
        else:
            is_set_off = is_before_sentence or (is_apart and phrase.islower() and followed_by(match, r"\s+[a-z]"))
            found = is_set_off and (_is_action(phrase) or (is_apart and _is_sound(phrase)))
        return f" {self._tag_for(phrase)} " if found else None

    def _tag_for(self, phrase: str) -> str:
        sounds = (SOUNDS.get(word, ()) for word in _words(phrase))
        names = (phrase, *(name for sound in sounds for name in sound))
        return next(filter(None, map(self._tags.stand_in, names)), "")


def is_direction(phrase: str) -> bool:
    """Whether it names a sound, a gesture or a way of speaking."""
    found = _words(phrase)
    if not found or len(found) > _MAX_WORDS or _CLAUSE_WORDS.intersection(found):
        return False
    if all(word in MOODS or _is_adverb(word) or word in ("and", "but") for word in found):
        return found[0] not in LINKING_WORDS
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


def _is_adverb(word: str) -> bool:
    stems = (word[:-2], word[:-3] + "y", word[:-4], word[:-1] + "e") if word.endswith("ly") else ()
    return any(stem in MOODS or stem in QUALITIES for stem in stems)


def _words(phrase: str) -> list[str]:
    return _WORD.findall(phrase.casefold())
