"""A profile whose ids have another base: VyvoTTS on LFM2, with its ids from vyvotts/configs/inference/lfm2.yaml.

The rest is made up, to differ from Orpheus's in every field.
"""

from tts_server.engines.orpheus.profiles.profile import Profile, PromptLayout, TokenIds
from tts_server.engines.voices import Voice

VYVO = Profile(
    name="made-up",
    ids=TokenIds(first_custom=64_400),
    prompt=PromptLayout(
        opening=(64_403, 1),
        form="{text} by {voice}",
        closing=(7, 64_404, 64_405, 64_401),
    ),
    voices=(Voice("ada", "fr"),),
    segment_seconds=6.0,
)

FRAME = (0, 1, 2, 3, 4, 5, 4095)
# 64,410, then 4,096 for each slot before, then the code.
FRAME_IDS = [64_410, 68_507, 72_604, 76_701, 80_798, 84_895, 93_081]
END_OF_SPEECH = 64_402
