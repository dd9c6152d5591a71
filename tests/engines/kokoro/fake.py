"""Kokoro's files, with a tiny network that hums for two steps for each id, as loudly as its style's first value."""

import json

import numpy as np
import onnx.parser

from tts_server.engines.kokoro.network import SAMPLES_PER_STEP

SAMPLES_PER_ID = 2 * SAMPLES_PER_STEP
LEVELS = {"af_heart": 0.2, "af_nova": 0.3, "am_onyx": 0.5, "bf_emma": 0.4, "ef_dora": 0.6, "jf_alpha": 0.7, "Ann": 0.1}
_SYMBOLS = "$;:,.!? AIOQTWYabdefhijklmnoprstuvwxzæðŋɐɑɒɔəɛɜɡɪɹɾʃʊʌʒʤʧˈˌːθᵊᵻ"
_NETWORK = f"""<ir_version: 8, opset_import: ["": 20]>
hum (int64[1, N] input_ids, float[1, 256] style, float[1] speed) => (float[M] waveform)
<int64 zero = {{0}}, int64 one = {{1}}, int64 length = {{{SAMPLES_PER_ID}}}> {{
    count = Size(input_ids)
    samples = Mul(count, length)
    row = Gather(style, zero)
    level = Gather(row, zero)
    shape = Shape(input_ids)
    steps = ConstantOfShape<value = float[1] {{2}}>(shape)
    times = Range(zero, samples, one)
    phases = Cast<to = 1>(times)
    tone = Sin(phases)
    waveform = Mul(tone, level)
}}"""


def model_files():
    network = onnx.parser.parse_model(_NETWORK)
    next(node for node in network.graph.node if node.output == ["steps"]).output[0] = "/encoder/Clip_output_0"
    vocabulary = {symbol: number for number, symbol in enumerate(_SYMBOLS)}
    return {
        "onnx/model.onnx": network.SerializeToString(),
        "tokenizer.json": json.dumps({"model": {"vocab": vocabulary}}).encode(),
        **{f"voices/{name}.bin": np.full((4, 256), level, "<f4").tobytes() for name, level in LEVELS.items()},
    }


def fill(folder):
    for name, content in model_files().items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content)
    return folder
