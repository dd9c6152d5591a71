"""The words to say for one sentence: every rewriting step, in order."""

from tts_server.text.clean.characters import clean_characters
from tts_server.text.clean.markup import remove_markup
from tts_server.text.clean.pronunciations import Pronunciations
from tts_server.text.clean.punctuation import SINGLE_SPACES, TIGHT_MARKS, tidy
from tts_server.text.clean.tags import Tags, unknown_tag
from tts_server.text.languages import SPELLERS
from tts_server.text.rules import TextRules
from tts_server.text.traced import Traced


class Wording:
    """Turns a sentence as it is written into the words that the model is given."""

    def __init__(self, rules: TextRules, tags: Tags) -> None:
        self._tags = tags
        self._pronunciations = Pronunciations(rules.pronunciations)
        self._spell_out = SPELLERS.get(rules.base_language) if rules.normalize else None
        self._is_french = rules.base_language == "fr"

    def say(self, text: Traced, *, opens_sentence: bool) -> Traced:
        text = self._tags.protect(clean_characters(text))
        text = self._pronunciations.apply(remove_markup(text).apply(unknown_tag, SINGLE_SPACES))
        written = text.text.lstrip()[:1]
        if self._spell_out:
            text = self._spell_out(text)
        text = tidy(text)
        if not self._is_french and "«" not in text.text:
            text = text.apply(TIGHT_MARKS)
        if opens_sentence and (written.isnumeric() or written in ("$", "£", "€")) and text.text[:1].isascii():
            return Traced(text.text[:1].upper() + text.text[1:], text.origins, text.rewritten)
        return text
