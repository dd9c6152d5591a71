import numpy as np
import onnx.parser
import pytest

from tts_server.engines.kokoro.vocoder import transform_convolutions
from tts_server.engines.onnx.session import open_session


@pytest.mark.parametrize(("kernel", "dilation"), [(7, 1), (7, 5), (11, 1), (11, 3)])
def test_a_transformed_convolution_gives_the_same_result_at_any_length(kernel, dilation):
    padding = dilation * (kernel // 2)
    network = onnx.parser.parse_model(
        f"""<ir_version: 8, opset_import: ["": 20]>
        block (float[1, 3, N] signal, float[3, 3, {kernel}] weights, float[3] bias) => (float[1, 3, N] result) {{
            ["/convs1"] result =
                Conv<kernel_shape = [{kernel}], dilations = [{dilation}], pads = [{padding}, {padding}]>
                (signal, weights, bias)
        }}"""
    )
    plain = open_session(network.SerializeToString())
    transform_convolutions(network.graph)
    assert "Conv" not in {node.op_type for node in network.graph.node}
    transformed, random = open_session(network.SerializeToString()), np.random.default_rng(0)
    for length in range(1, 110):
        shapes = {"signal": (1, 3, length), "weights": (3, 3, kernel), "bias": 3}
        inputs = {name: random.standard_normal(shape, np.float32) for name, shape in shapes.items()}
        assert np.abs(transformed.run(None, inputs)[0] - plain.run(None, inputs)[0]).max() < 1e-4
