"""The grammar that French, Spanish and Italian share."""

from tts_server.text.languages.common.language import Language
from tts_server.text.languages.common.table import Gender
from tts_server.text.traced import Match, any_of, followed_by


class Romance(Language):
    """Has two genders, and puts "of" between millions and what they count."""

    def of(self, noun: str) -> str:
        return f"de {noun}"

    def measure(self, amount: str, name: str, *, is_millions: bool) -> str:
        return f"{amount} {self.of(name) if is_millions and name != self.table.units['%'] else name}"

    def gendered(self, value: int, kind: str, gender: Gender) -> str:
        """`kind` is "cardinal" or "ordinal"."""
        return self.spell(value, f"{kind}-{gender.name.lower()}")

    def is_before_month(self, match: Match) -> bool:
        return followed_by(
            match, rf"(?: (?:{self.table.range_word}|au|al) [0-9]+)? (?:de )?(?i:{any_of(self.table.months)})\b"
        )
