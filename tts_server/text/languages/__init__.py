"""The languages whose numbers, symbols and abbreviations are spelled out. Each has a folder here."""

from collections.abc import Callable

from tts_server.text.languages import en
from tts_server.text.traced import Traced

SPELLERS: dict[str, Callable[[Traced], Traced]] = {
    "en": en.spell_out,
}
"""By language code, without a region."""
