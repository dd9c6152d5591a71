"""The speakers of a play, a screenplay or an interview, for a cast to be made of."""

from collections import Counter
from typing import NamedTuple

from tts_server.text.plays.cast import MAX_CAST, Cast, joint_names, name_key
from tts_server.text.rules import TextRules
from tts_server.text.split.markup.reader import turns_of


class Speaker(NamedTuple):
    """Someone who speaks in a text."""

    name: str
    """As the text first has it. A cast with this name matches all their speeches."""
    speeches: int
    voice: str | None
    """Their voice in the cast, if it has them."""


class FoundSpeakers(NamedTuple):
    """Who speaks in a text, beside who is in its cast."""

    speakers: list[Speaker]
    """Most speeches first, and no more than a cast can hold. Prose has none."""
    unmatched: list[str]
    """The names of the cast that have no speech."""


def find_speakers(text: str, rules: TextRules) -> FoundSpeakers:
    """A speech that several say together counts for the one in whose voice it is heard. It blocks."""
    speeches = [(turn.label.name, turn.member) for turn in turns_of(text, rules).values() if turn.label]
    alone = {name_key(name) for name, _ in speeches}
    cast = Cast(rules.cast)
    counts: Counter[str] = Counter()
    first: dict[str, tuple[str, str | None]] = {}
    for written, member in speeches:
        together = [] if written in cast else [name for name in joint_names(written) if name_key(name) in alone]
        name = next((name for name in together if name in cast), together[0] if together else written)
        counts[name_key(name)] += 1
        first.setdefault(name_key(name), (name, member and rules.cast[member]))
    speakers = [Speaker(first[key][0], count, first[key][1]) for key, count in counts.most_common(MAX_CAST)]
    heard = {member for _, member in speeches}
    return FoundSpeakers(speakers, [name for name in rules.cast if name not in heard])
