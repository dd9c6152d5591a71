"""The pipeline that rewrites one sentence: every cleaning step, in order."""

import re
from dataclasses import replace
from functools import partial

from tts_server.text.clean import notes, signs
from tts_server.text.clean.characters import clean_characters, entity
from tts_server.text.clean.directions import StageDirections
from tts_server.text.clean.emoji import emoji_rule
from tts_server.text.clean.emoticons import SHRUG, emoticon_rules
from tts_server.text.clean.markup import ESCAPES, remove_marks, stress_in_a_word
from tts_server.text.clean.pronunciations import Pronunciations
from tts_server.text.clean.punctuation import SINGLE_SPACES, TIGHT_MARKS, tidy, with_straight_quotes
from tts_server.text.clean.readings import DictatedReading, PendingReadings, SayAs
from tts_server.text.clean.stand_ins import KEPT_SIGNS, STAND_INS, emotion_tags, literal, revealed
from tts_server.text.languages import speller_for
from tts_server.text.rules import TextRules
from tts_server.text.traced import Traced

# One set of characters is quick to look for. The D is that of the face `xD`.
_MARKS = rf"<>\[\]{{}}(（【*_`~\\=:;^D★{notes.RAISED_DIGITS}{STAND_INS}"
_HAS_MARKUP = re.compile(
    rf"[{_MARKS}{signs.NEVER_MARKS}](?<![a-z.][.,])(?:(?<=[{_MARKS}])(?<![^xX]D)|{signs.STANDS_ALONE})"
)
_SAID_AS_A_WORD = re.compile(f"[$£€{KEPT_SIGNS}]")


class Wording:
    """The pipeline that turns a written sentence into the words that the model is given."""

    def __init__(self, rules: TextRules, readings: PendingReadings, pronunciations: Pronunciations) -> None:
        self._rules = rules
        self._readings = readings
        self.tags = emotion_tags(rules.tags)
        self._directions = StageDirections(self.tags, only_tags=rules.manuscript)
        language, is_chat = rules.base_language, rules.markup and not rules.manuscript
        self._signs = signs.signs_for(language, spells_out=rules.normalize)
        self._emoticons = emoticon_rules(language)
        marks = (entity, notes.CHATBOT_CITATION, SHRUG) if is_chat else (entity,) if rules.markup else ()
        self._before_cleaning = {
            follows: (*marks, emoji_rule(language, awaits_answer=not follows)) for follows in (False, True)
        }
        self._follows_a_sentence = False
        """False at the start and after a question or a colon, where a lone `[5]` or tick is an answer."""
        self._pronunciations = pronunciations
        self._spell_out = speller_for(rules.language) if rules.normalize else None
        self._is_french = language == "fr"
        self._straightens_quotes = rules.normalize and language == "en"

    def say(self, text: Traced, *, opens_sentence: bool) -> Traced:
        if not self._readings.waiting:
            spoken = self._reword(text, opens_sentence=opens_sentence)
        else:
            spoken = self._readings.say(text, partial(self._reword, opens_sentence=opens_sentence), self._read)
            spoken = _capitalised(spoken) if opens_sentence and text.text[0].isdecimal() else spoken
        if spoken.text:
            self._follows_a_sentence = not spoken.text.endswith((":", "：", "?", "？"))
        return spoken

    def _read(self, reading: DictatedReading) -> str:
        if reading.kind is None:
            return self._in_words(reading.text)
        # A `say-as` is spelled out even where `normalize` is off.
        speller = self
        if not self._rules.normalize:
            speller = Wording(replace(self._rules, normalize=True), self._readings, self._pronunciations)
        return SayAs(self._rules.base_language, speller._in_words)(reading.kind, reading.text, reading.order)

    def _in_words(self, text: str) -> str:
        return self._reword(Traced.at(0, literal(text)), opens_sentence=False).text

    def _reword(self, text: Traced, *, opens_sentence: bool) -> Traced:
        if not self._rules.markup:
            text = revealed(text)
        text = clean_characters(text, self._before_cleaning[self._follows_a_sentence])
        has_markup = _HAS_MARKUP.search(text.text)
        if has_markup:
            text = self._without_markup(text, opens_sentence=opens_sentence)
        text = self._pronunciations.apply(text.apply(SINGLE_SPACES) if "  " in text.text else text)
        written = text.text.lstrip()[:1]
        if has_markup:
            text = self._signs.say(text)
        if self._spell_out:
            text = self._spell_out(text)
        text = tidy(text)
        if not self._is_french and "«" not in text.text:
            text = text.apply(TIGHT_MARKS)
        if has_markup:
            text = self._signs.restore(text)
        if self._straightens_quotes:
            text = with_straight_quotes(text)
        opens_in_words = opens_sentence and (written.isnumeric() or _SAID_AS_A_WORD.match(written))
        return _capitalised(text) if opens_in_words else text

    def _without_markup(self, text: Traced, *, opens_sentence: bool) -> Traced:
        """Every step that can drop a word runs first, while the marks in code are still disguised."""
        text = text.apply(*self._signs.keeping)
        if not self._rules.markup:
            return remove_marks(text)
        is_chat = not self._rules.manuscript
        text = self.tags.protect(text).apply(*self._signs.states, *(self._emoticons if is_chat else ()))
        text = text.apply(ESCAPES, stress_in_a_word)
        if is_chat and notes.HINT.search(text.text):
            text = text.apply(*notes.RULES, *([notes.opening_note] if self._follows_a_sentence else []))
        return remove_marks(self._directions.apply(text, opens_sentence=opens_sentence))


def _capitalised(text: Traced) -> Traced:
    return Traced(text.text[:1].upper()[:1] + text.text[1:], text.origins, text.rewritten)
