"""What the callers ask for."""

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
