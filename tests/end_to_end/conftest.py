import numpy as np
import pytest

from testbed.miniature.layout import load_frames
from tests.support.hearing import assert_heard, words_heard
from tts_server.config.settings import DEFAULT_MODEL, load_settings
from tts_server.engines.hub import fetch_folder
from tts_server.engines.orpheus.engine import CODEC_FILES

# Read at import, since the tests themselves run without the shell's settings.
SHELL = load_settings()


class Weights:
    def __init__(self, settings, *, real):
        self.settings = {"engine": "vllm", **settings}
        self.real = real

    def decode(self, frames, seed):
        from testbed.snac_reference import reference_decode

        return reference_decode(fetch_folder(self.settings["codec"], CODEC_FILES), frames, seed)

    def check_samples(self, pcm, frames, seed):
        """`pcm` is what `SNAC.decode` gives for these frames, to 1e-4 and the rounding to 16 bits."""
        np.testing.assert_allclose(np.frombuffer(pcm, "<i2") / 32767, self.decode(frames, seed), rtol=0, atol=1.2e-4)

    def check_words(self, pcm, sentences):
        assert_heard(words_heard(pcm, "pcm"), " ".join(sentences))

    def check(self, pcm, *segments, seed):
        """Each segment is a list of sentences. Only the miniature's frames are known beforehand."""
        if self.real:
            self.check_words(pcm, [sentence for segment in segments for sentence in segment])
            return
        for segment in segments:
            frames = [frame for sentence in segment for frame in load_frames()[sentence]]
            size = len(frames) * 2048 * 2
            self.check_samples(pcm[:size], frames, seed)
            pcm = pcm[size:]
        assert not pcm


@pytest.fixture(scope="package")
def weights(request):
    exact = {"codec_precision": "float32", "max_streams": 8}
    if request.config.getoption("--real-weights"):
        named = {"model": SHELL.model or DEFAULT_MODEL, "codec": SHELL.codec, "engine_args": SHELL.engine_args}
        return Weights({**named, **exact}, real=True)
    folder = request.getfixturevalue("miniature")
    named = {"model": str(folder / "orpheus"), "codec": str(folder / "snac"), "engine_args": {"enforce_eager": True}}
    return Weights({**named, **exact}, real=False)
