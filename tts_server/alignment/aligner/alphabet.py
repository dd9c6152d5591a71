"""Spell words in a model's own letters."""

import unicodedata
from collections.abc import Mapping
from dataclasses import dataclass

from tts_server.alignment.word_lengths import is_tag
from tts_server.text import find_words


@dataclass(frozen=True)
class Alphabet:
    letters: Mapping[str, int]
    """In lower case, each with its place in the model's output."""
    blank: int

    @classmethod
    def of(cls, vocabulary: Mapping[str, int], blank: int) -> "Alphabet":
        return cls({token.lower(): index for token, index in vocabulary.items() if _is_letter(token)}, blank)

    def can_spell(self, spoken: str) -> bool:
        """Whether enough of it is in these letters to be worth listening to."""
        words = [word[0] for word in find_words(spoken) if not is_tag(word[0])]
        return 0 < len(words) <= 2 * sum(bool(self.spell(word)) for word in words)

    def spell(self, word: str) -> list[int]:
        """Empty where the spelling does not say how it sounds: a tag, digits, a sign, or another script."""
        if is_tag(word):
            return []
        spelling = []
        for character in unicodedata.normalize("NFC", word.lower()):
            if character in self.letters:
                spelling.append(self.letters[character])
            elif character not in "-'’.,:":
                plain = [c for c in unicodedata.normalize("NFKD", character.casefold()) if not unicodedata.combining(c)]
                if not all(letter in self.letters for letter in plain):
                    return []
                spelling += [self.letters[letter] for letter in plain]
        return spelling


def _is_letter(token: str) -> bool:
    return len(token) == 1 and unicodedata.category(token)[0] in "LM"
