import gc

import av
import numpy as np
import pytest

from tts_server.audio.encode import StreamEncoder
from tts_server.audio.formats import Encoding
from tts_server.audio.resample import resample
from tts_server.audio.tempo import Tempo
from tts_server.export.parts import FrameEncoder

SECOND = np.zeros(24_000, np.float32)


def finished_stream():
    encoder = StreamEncoder(Encoding("mp3", 44_100))
    encoder.encode(bytes(48_000))
    encoder.finish()


def part_of_a_book():
    codec = FrameEncoder(Encoding("mp3", 24_000))
    list(codec.true_peaks(codec.encode([SECOND])))


USES = {
    "a finished stream": finished_stream,
    "an abandoned stream": lambda: StreamEncoder(Encoding("mulaw", 8_000)).encode(bytes(48_000)),
    "a change of speed": lambda: Tempo(3).process(SECOND),
    "a change of rate": lambda: resample(SECOND, 24_000, 16_000),
    "a part of a book": part_of_a_book,
}


@pytest.mark.parametrize("use", USES.values(), ids=USES)
def test_no_graph_waits_for_the_garbage_collector(use):
    def young_graphs():
        return sum(type(each) is av.filter.Graph for each in gc.get_objects(0))

    gc.disable()
    try:
        before = young_graphs()
        use()
        assert young_graphs() == before
    finally:
        gc.enable()
