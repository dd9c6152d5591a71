"""The pipeline that rewrites one sentence: every cleaning step, in order."""

import re
from dataclasses import replace
from functools import partial

from tts_server.text.clean import notes
from tts_server.text.clean.characters import EMOTICONS, clean_characters
from tts_server.text.clean.directions import StageDirections
from tts_server.text.clean.markup import ESCAPES, remove_marks, stress_in_a_word
from tts_server.text.clean.pronunciations import Pronunciations
from tts_server.text.clean.punctuation import SINGLE_SPACES, TIGHT_MARKS, tidy, with_straight_quotes
from tts_server.text.clean.readings import DictatedReading, PendingReadings, SayAs
from tts_server.text.clean.stand_ins import STAND_INS, EmotionTags, literal
from tts_server.text.languages import speller_for
from tts_server.text.rules import TextRules
from tts_server.text.traced import Traced

# One set of characters is quick to look for. The D is that of the face `xD`.
_HAS_MARKUP = re.compile(rf"[<>\[\]{{(（【*_`~\\=:;^D{notes.RAISED_DIGITS}{STAND_INS}](?<![^xX]D)")


class Wording:
    """The pipeline that turns a written sentence into the words that the model is given."""

    def __init__(self, rules: TextRules, readings: PendingReadings, pronunciations: Pronunciations) -> None:
        self._rules = rules
        self._readings = readings
        self.tags = EmotionTags(rules.tags)
        self._directions = StageDirections(self.tags)
        self._pronunciations = pronunciations
        self._spell_out = speller_for(rules.language) if rules.normalize else None
        self._is_french = rules.base_language == "fr"
        self._straightens_quotes = rules.normalize and rules.base_language == "en"

    def say(self, text: Traced, *, opens_sentence: bool) -> Traced:
        if not self._readings.waiting:
            return self._reword(text, opens_sentence=opens_sentence)
        spoken = self._readings.say(text, partial(self._reword, opens_sentence=opens_sentence), self._read)
        return _capitalised(spoken) if opens_sentence and text.text[0].isdecimal() else spoken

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
        text = clean_characters(text)
        if _HAS_MARKUP.search(text.text):
            text = self._without_markup(text, opens_sentence=opens_sentence)
        text = self._pronunciations.apply(text.apply(SINGLE_SPACES))
        written = text.text.lstrip()[:1]
        if self._spell_out:
            text = self._spell_out(text)
        text = tidy(text)
        if not self._is_french and "«" not in text.text:
            text = text.apply(TIGHT_MARKS)
        if self._straightens_quotes:
            text = with_straight_quotes(text)
        return _capitalised(text) if opens_sentence and (written.isnumeric() or written in ("$", "£", "€")) else text

    def _without_markup(self, text: Traced, *, opens_sentence: bool) -> Traced:
        """Every step that can drop a word runs first, while the marks in code are still disguised."""
        text = self.tags.protect(text).apply(*EMOTICONS, ESCAPES, stress_in_a_word)
        if notes.HINT.search(text.text):
            text = text.apply(*notes.RULES)
        return remove_marks(self._directions.apply(text, opens_sentence=opens_sentence))


def _capitalised(text: Traced) -> Traced:
    return Traced(text.text[:1].upper()[:1] + text.text[1:], text.origins, text.rewritten)
