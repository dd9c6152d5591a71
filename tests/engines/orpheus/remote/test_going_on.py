"""A live segment whose remote request breaks off goes on from its last frame."""

import numpy as np
import pytest

from testbed.miniature.layout import audio_ids
from testbed.snac_reference import reference_decode
from tests.engines.orpheus.remote.fake import DROP, choice
from tests.engines.orpheus.speaking import CODEC, CODEC_SETTINGS, FRAMES, SEED
from tests.support.service import audio_of, running_service, speak
from tts_server.audio.pcm import from_pcm16
from tts_server.config.settings import Settings
from tts_server.engines.orpheus.remote.source import RemoteEngine
from tts_server.speech.options import Options
from tts_server.speech.request import HTTP_FILE, SOCKET

pytestmark = pytest.mark.slow

TEXT = "My sister likes music."
IDS = audio_ids(FRAMES[TEXT])
KEPT = 13 * 7


@pytest.mark.parametrize("delivery", [SOCKET, HTTP_FILE])
async def test_the_rest_is_asked_for_and_joins_on_exactly(fake, small_tokenizer, delivery):
    def steps():
        """The connection is lost in the middle of a frame."""
        if len(fake.bodies) == 1:
            yield from (choice(token_ids=IDS[: KEPT + 3]), DROP)
        yield choice("stop", token_ids=IDS[KEPT:])

    class Reply(list):
        __iter__ = staticmethod(steps)

    engine = RemoteEngine(Settings(engine_url=fake.url, tokenizer=small_tokenizer, max_streams=2, **CODEC_SETTINGS))
    fake.reply = [choice("stop", token_ids=IDS[:35])]
    async with running_service(engine, calibrate=False, aligner="off") as service:
        fake.reply, fake.bodies = Reply(), []
        utterance = speak(service, TEXT, Options(seed=SEED, trim_silence=False), delivery)
        samples = from_pcm16(await audio_of(utterance))
    first, second = fake.bodies
    assert (utterance.reason, second["prompt"]) == ("complete", first["prompt"] + IDS[:KEPT])
    assert (second["max_tokens"], second["min_tokens"]) == (first["max_tokens"] - KEPT, 0)
    np.testing.assert_allclose(samples, reference_decode(CODEC, FRAMES[TEXT], SEED), atol=1e-4)
