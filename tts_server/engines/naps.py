"""How long a stream's tokens may gather unread. Waking for each costs more than all else that is done with it."""

MIN_NAP_SECONDS = 0.015
MAX_NAP_SECONDS = 0.25
SHARE_OF_SLACK = 1 / 3


def nap_seconds(slack: float) -> float:
    """For a listener with `slack` seconds of audio in hand. 0 where a nap is not worth its timer."""
    seconds = min(slack * SHARE_OF_SLACK, MAX_NAP_SECONDS)
    return seconds if seconds >= MIN_NAP_SECONDS else 0.0
