"""A model of a listener's player, which tells how far the audio is ahead of it."""

import time


class Playhead:
    """The position of a player that starts with the first chunk, and plays each as soon as it can."""

    def __init__(self) -> None:
        self.dry_at: float | None = None
        """When it will have played all that it has."""

    @property
    def lead(self) -> float:
        """Seconds of audio that the player has yet to play."""
        return 0.0 if self.dry_at is None else max(0.0, self.dry_at - time.monotonic())

    def add(self, seconds: float, now: float) -> float:
        """Hand the player a chunk. Returns for how long it had been dry."""
        dry_at = now if self.dry_at is None else self.dry_at
        self.dry_at = max(now, dry_at) + seconds
        return max(0.0, now - dry_at)

    def take_back(self, seconds: float) -> None:
        """The player has thrown away this much of what it had yet to play."""
        if self.dry_at is not None:
            self.dry_at -= seconds

    def excuse_gap(self) -> None:
        """If the player has run dry, it was because no text came. So the next chunk will not count as late."""
        if not self.lead:
            self.dry_at = None
