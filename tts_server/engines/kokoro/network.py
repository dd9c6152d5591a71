"""The loading of Kokoro's network."""

import json
from pathlib import Path
from typing import Any, NamedTuple

from tts_server.engines.kokoro.vocoder import fuse_normalizations, transform_convolutions
from tts_server.engines.onnx.session import open_session
from tts_server.errors import ModelUnavailable

MODEL_FILES = ("onnx/model.onnx", "tokenizer.json")
SAMPLES_PER_STEP = 600
_DURATIONS = "/encoder/Clip_output_0"


class KokoroNetwork(NamedTuple):
    """The loaded model. Its session gives the samples, and each id's duration in steps."""

    session: Any
    vocabulary: dict[str, int]
    """Each phoneme's id."""


def load_network(model: Path, tokenizer: Path) -> KokoroNetwork:
    try:
        vocabulary = json.loads(tokenizer.read_bytes())["model"]["vocab"]
        # Its signals are so large that getting new memory for each would take longer than the work.
        session = open_session(_patched_network(model), keeps_memory=True)
    except Exception as error:  # ONNX Runtime's errors derive from nothing narrower.
        raise ModelUnavailable(
            f"Cannot load Kokoro from {tokenizer.parent}: {str(error).rstrip('.')}. "
            f"It needs {' and '.join(MODEL_FILES)} as onnx-community has them for version 1.0."
        ) from error
    return KokoroNetwork(session, vocabulary)


def _patched_network(path: Path) -> bytes:
    import onnx

    network = onnx.load(path)
    del network.graph.output[1:]
    network.graph.output.append(onnx.helper.make_tensor_value_info(_DURATIONS, onnx.TensorProto.FLOAT, None))
    fuse_normalizations(network.graph)
    transform_convolutions(network.graph)
    serialized: bytes = network.SerializeToString()
    return serialized
