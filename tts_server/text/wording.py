"""The words to say for one sentence: every rewriting step, in order."""

from tts_server.text.characters import clean_characters
from tts_server.text.english import spell_out
from tts_server.text.markup import remove_markup
from tts_server.text.pronunciations import Pronunciations
from tts_server.text.punctuation import SINGLE_SPACES, TIGHT_MARKS, tidy
from tts_server.text.rules import TextRules
from tts_server.text.tags import Tags, unknown_tag
from tts_server.text.traced import Traced


class Wording:
    def __init__(self, rules: TextRules, tags: Tags) -> None:
        self._tags = tags
        self._pronunciations = Pronunciations(rules.pronunciations)
        self._spells_out = rules.spells_out
        self._is_french = rules.base_language == "fr"

    def say(self, text: Traced, *, opens_sentence: bool) -> Traced:
        text = self._tags.protect(clean_characters(text))
        text = self._pronunciations.apply(remove_markup(text).apply(unknown_tag, SINGLE_SPACES))
        written = text.text.lstrip()[:1]
        if self._spells_out:
            text = spell_out(text)
        text = tidy(text)
        if not self._is_french and "«" not in text.text:
            text = text.apply(TIGHT_MARKS)
        if opens_sentence and (written.isnumeric() or written in ("$", "£", "€")) and text.text[:1].isascii():
            return Traced(text.text[:1].upper() + text.text[1:], text.origins)
        return text
