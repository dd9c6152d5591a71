"""A Piper voice with real espeak, and a stand-in for its network."""

import numpy as np
from piper import PiperConfig, PiperVoice
from piper.phoneme_ids import DEFAULT_PHONEME_ID_MAP

from tts_server.engines.piper.loading import NOISE_INPUT

HOP = 256
"""The samples of each id. A phoneme has two ids: its own and a pad."""
PHONEME_OF = {number: phoneme for phoneme, (number,) in DEFAULT_PHONEME_ID_MAP.items()}


class Network:
    """Gives every id the same time, and notes what each call is given. `calls` has their numbers of phonemes."""

    def __init__(self, rate, language="en-us", has_durations=True):
        sizes = {"num_symbols": 256, "num_speakers": 1, "audio": {"sample_rate": rate}}
        config = {**sizes, "espeak": {"voice": language}, "phoneme_id_map": DEFAULT_PHONEME_ID_MAP}
        self.voice = PiperVoice(self, PiperConfig.from_dict(config))
        self.calls, self.noises, self.scales, self.phonemes = [], [], [], ""
        self.on_long_call = lambda options: None
        self._outputs = 1 + has_durations

    def run(self, _, inputs, options=None):
        [ids] = inputs["input"]
        phonemes = ids[2:-1:2]  # A start, an end, and a pad after the start and each phoneme.
        self.calls.append(len(phonemes))
        self.noises.append(inputs.get(NOISE_INPUT))
        self.scales.append(inputs["scales"])
        self.phonemes = "".join(PHONEME_OF[number] for number in phonemes)
        if len(phonemes) > 100:
            self.on_long_call(options)
        return [np.sin(np.arange(len(ids) * HOP, dtype=np.float32)), np.ones((1, 1, len(ids)))][: self._outputs]
