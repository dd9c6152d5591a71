"""The cast, which finds a speaker's voice under any usual spelling of their name."""

import re
import unicodedata
from collections.abc import Mapping
from functools import lru_cache

MAX_CAST = 200

_ORDINALS = {
    spelling: str(number)
    for number, spellings in enumerate(("first 1st", "second 2nd 2d", "third 3rd 3d", "fourth 4th", "fifth 5th"), 1)
    for spelling in spellings.split()
}
_BETWEEN_WORDS = re.compile(r"[\s.]+")
_BETWEEN_NAMES = re.compile(r",? (?:and|&|und|et|y) |, | ?/ ?", re.IGNORECASE)


class Cast:
    """The names of a script's speakers, each with a voice."""

    def __init__(self, voices: Mapping[str, str]) -> None:
        self.voices = voices
        self._names = {name_key(name): name for name in voices}

    def __contains__(self, name: object) -> bool:
        return name_key(name) in self._names

    def __len__(self) -> int:
        return len(self._names)

    def member(self, name: str) -> str | None:
        """The cast's own spelling of a name. Of those who speak together, the first that it has."""
        members = [self._names.get(name_key(each)) for each in joint_names(name)]
        # A comma may as well follow a greeting: "Welcome, Ann".
        first = next(filter(None, members), None) if all(members) or "," not in name else None
        return self._names.get(name_key(name), first)

    def members_abbreviated_as(self, name: str) -> list[str]:
        """As `Ham` is short for Hamlet, and `Lady B` for Lady Bracknell."""
        short = name_key(name).split()
        return [
            member
            for key, member in self._names.items()
            if len(key.split()) == len(short) and all(map(str.startswith, key.split(), short))
        ]


@lru_cache(maxsize=1024)
def name_key(name: str) -> str:
    """The form that `MRS. HALE` shares with `Mrs Hale`, and `1st Witch` with `First Witch`."""
    parts = _BETWEEN_WORDS.split(folded(name).replace("’", "'"))
    return " ".join(_ORDINALS.get(part, part) for part in parts if part)


def folded(name: str) -> str:
    return unicodedata.normalize("NFKD", name).casefold()


def joint_names(name: str) -> list[str]:
    """The names in `Ann and Tom`. A single name gives none."""
    names = _BETWEEN_NAMES.split(name)
    return names if len(names) > 1 else []
