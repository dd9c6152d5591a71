"""Other vendors' voice names, mapped onto whatever voices the engine has."""

from tts_server.engines.voices import Voices

# The voices that each vendor's clients have by default, or in their examples.
DEFAULT_ALIASES = {
    # OpenAI
    "alloy",
    # ElevenLabs
    "hpp4j3vqnfwauoo0d1us", "21m00tcm4tlvdq8ikwam", "jbfqncbsd6rmkjvdrzzb",
    # Cartesia
    "f786b574-daa5-4673-aa0c-cbe3e8534c02", "71a7ad14-091c-4e8e-a314-022ece01c121",
    "6ccbfb76-1fc6-48f7-b71d-91ac6298247b", "e07c00bc-4134-4eae-9ea4-1a55fb45746b",
    # Deepgram
    "aura-asteria-en", "aura-2-asteria-en", "aura-2-andromeda-en", "aura-2-helena-en", "aura-2-thalia-en",
}  # fmt: skip
# Places in the engine's list. Pipecat allows no other names, so these reach all eight of Orpheus's voices.
PLACES = {
    "marin": 0, "coral": 1, "nova": 2, "ash": 3, "onyx": 4, "shimmer": 5,
    "echo": 6, "sage": 7, "cedar": 3, "ballad": 4, "fable": 6, "verse": 6,
}  # fmt: skip


def resolve_voice(voices: Voices, name: str) -> str:
    """The engine's voice for `name`. Its own names win over aliases. Raises InvalidInput."""
    if name not in voices:
        alias = name.lower()
        if alias in DEFAULT_ALIASES:
            return voices.default.name
        if alias in PLACES:
            listed = list(voices)
            return listed[PLACES[alias] % len(listed)].name
    return voices.find(name).name
