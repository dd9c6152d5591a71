"""The times of the caller's characters, in ElevenLabs's forms."""

from tts_server.alignment.characters import CharacterTimer, TimedCharacters
from tts_server.speech.events import Event, SegmentEnded, SegmentStarted, WordsTimed


class EventTimer(CharacterTimer):
    """Follows an utterance's events. Clients expect audio first, so no character is given out before some."""

    _has_sounded = False

    def timed_by(self, event: Event) -> TimedCharacters:
        """The characters that get their times with this event."""
        if isinstance(event, SegmentStarted):
            self.begin(event.segment)
        elif isinstance(event, SegmentEnded):
            self.end(event.segment)
        elif isinstance(event, WordsTimed):
            self.add(event.words)
        else:
            self._has_sounded = True
        return self.take() if self._has_sounded else TimedCharacters()


def rest_alignments(block: TimedCharacters) -> dict[str, object]:
    alignment = {
        "characters": list(block.text),
        "character_start_times_seconds": [start / 1000 for start in block.starts],
        "character_end_times_seconds": [end / 1000 for end in block.ends],
    }
    return dict.fromkeys(("alignment", "normalized_alignment"), alignment if block.text else None)


def socket_alignments(block: TimedCharacters, previous_end: int) -> dict[str, object]:
    # Pipecat ends a word only at a plain space.
    if not block.text[-1].isspace():
        block.add(" ", block.ends[-1] / 1000, block.ends[-1] / 1000)
    characters = [" " if character.isspace() else character for character in block.text]
    durations = [end - start for start, end in zip(block.starts, block.ends, strict=True)]

    def timed_from(origin: int) -> dict[str, object]:
        starts = [start - origin for start in block.starts]
        return {"chars": characters, "charStartTimesMs": starts, "charDurationsMs": durations}

    # Pipecat reads the first and counts from the previous block; LiveKit reads the second and counts from zero.
    return {"alignment": timed_from(previous_end), "normalizedAlignment": timed_from(0)}
