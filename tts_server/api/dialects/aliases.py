"""Other vendors' voice names, mapped onto whatever voices the engine has."""

from tts_server.engines.voices import Voices

# OpenAI's first voice, then the ElevenLabs ids that LiveKit's plugin and the SDK's examples use.
DEFAULT_ALIASES = {"alloy", "hpp4j3vqnfwauoo0d1us", "21m00tcm4tlvdq8ikwam", "jbfqncbsd6rmkjvdrzzb"}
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
