"""What the callers ask for."""

from pathlib import Path

from tts_server.documents import decode_document
from tts_server.errors import InvalidInput

# Model-written turns of a voice agent, of two to six seconds each.
DEFAULT_TEXTS = (
    "Good morning, how can I help you today?",
    "I have found your booking, and everything looks fine.",
    "Your parcel left our warehouse last night. It should reach you by Friday.",
    "Could you spell your last name for me?",
    "The next train to the airport leaves from platform nine.",
    "I am sorry about the wait. Let me see what went wrong.",
    "Tomorrow will start cloudy, with some sunshine in the afternoon.",
    "That is done. Is there anything else?",
    "We have a table by the window at seven, or one on the terrace at eight.",
    "Please keep your receipt until the refund arrives.",
    "Turn left after the bridge, and the museum is straight ahead of you.",
    "The kitchen lights are off now.",
    "I can move your appointment to next week, if that suits you better.",
    "Let the dough rest for an hour before you roll it out.",
    "You have three new messages, and the first one is from your dentist.",
    "Thank you for calling, and have a lovely evening.",
)


def read_texts(path: Path) -> list[str]:
    """One utterance for each line that is not blank."""
    try:
        lines = decode_document(path.read_bytes(), str(path)).splitlines()
    except OSError as error:
        raise InvalidInput(f"Cannot read {path}: {error.strerror}. Check the path.") from error
    texts = [line.strip() for line in lines if line.strip()]
    if not texts:
        raise InvalidInput(f"{path} has no text. Write one utterance on each line.")
    return texts
