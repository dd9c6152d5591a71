"""Two rewrites of the vocoder's graph, which give the same samples in about two thirds of the time.

Its long convolutions are most of the model's work, and ONNX Runtime already does them near the CPU's peak. As products
of Fourier transforms, on short blocks of the signal, they need about a third of the multiplications.
"""

import re
from functools import partial
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from tts_server.engines.onnx.graphs import GraphRewriter, attributes_of

if TYPE_CHECKING:
    from onnx import GraphProto, NodeProto

BLOCK_BY_KERNEL = {7: 16, 11: 24}
"""A longer block saves multiplications between channels, but costs more in its transforms and in memory."""
EPSILON = 1e-5
_NORMALIZATION = re.compile(r"/generator/.*/adain")


def fuse_normalizations(graph: "GraphProto") -> None:
    """Put one operator in place of each adaptive normalization, which was exported as seven passes over the signal."""
    rewriter, makers = GraphRewriter(graph, "fused"), {name: node for node in graph.node for name in node.output}

    def ends_one(node: "NodeProto") -> bool:
        """It is scale * ((signal - mean) / deviation) + shift."""
        return node.op_type == "Add" and bool(_NORMALIZATION.search(node.name)) and "/Mul" in node.input[0]

    def fuse(last: "NodeProto") -> None:
        scaled, shift = last.input
        scale, normalized = makers[scaled].input
        signal = makers[makers[normalized].input[0]].input[0]
        scale, shift = (rewriter.add("Reshape", each, [-1]) for each in (scale, shift))
        rewriter.add("InstanceNormalization", signal, scale, shift, output=last.output[0], epsilon=EPSILON)

    rewriter.replace(ends_one, fuse)
    _drop_unused(graph)


def _drop_unused(graph: "GraphProto") -> None:
    needed = {output.name for output in graph.output}
    for index, node in reversed(list(enumerate(graph.node))):
        if needed.isdisjoint(node.output):
            del graph.node[index]
        else:
            needed.update(node.input)


def transform_convolutions(graph: "GraphProto") -> None:
    rewriter = GraphRewriter(graph, "fourier")
    rewriter.replace(_is_long, partial(_add_transformed, rewriter))


def _is_long(node: "NodeProto") -> bool:
    """Only those of the residual blocks, which have a bias and keep the signal's length."""
    if node.op_type != "Conv" or "/convs" not in node.name:
        return False
    return attributes_of(node)["kernel_shape"][0] in BLOCK_BY_KERNEL


def _add_transformed(rewriter: GraphRewriter, node: "NodeProto") -> None:
    add, (signal, weights, bias), attributes = rewriter.add, node.input, attributes_of(node)
    (kernel,), (dilation,), (padding, _) = attributes["kernel_shape"], attributes["dilations"], attributes["pads"]
    block = BLOCK_BY_KERNEL[kernel]
    of_signal, of_kernel, back = _transforms(block, kernel)
    products, hop = len(of_signal), (block - kernel + 1) * dilation
    channels = add("Shape", bias)

    # A block takes every `dilation`th time from its start, so that many blocks share each hop.
    length = add("Squeeze", add("Shape", signal, start=2))
    starts = add("Reshape", add("Add", add("Unsqueeze", add("Range", 0, length, hop), [1]), np.arange(dilation)), [-1])
    rows = add("Pad", add("Transpose", signal, perm=[0, 2, 1]), [0, padding, 0, 0, padding + hop, 0])
    blocks = add("Gather", rows, add("Add", dilation * np.arange(block)[:, None], starts), axis=1)
    spectra = add("MatMul", of_signal, add("Reshape", blocks, [block, -1]))

    # This part is constant, so it is worked out once, at loading.
    filters = add("MatMul", of_kernel, add("Reshape", add("Transpose", weights, perm=[2, 1, 0]), [kernel, -1]))
    by_product = add("Concat", [products, -1], channels, axis=0)
    filtered = add("MatMul", add("Reshape", spectra, by_product), add("Reshape", filters, by_product))

    outputs = add("MatMul", back, add("Reshape", filtered, [products, -1]))
    times = add("Range", 0, length, 1)
    blocks_of = add("Add", add("Mul", add("Div", times, hop), dilation), add("Mod", times, dilation))
    places = add("Add", add("Mul", add("Div", add("Mod", times, hop), dilation), add("Size", starts)), blocks_of)
    rows = add("Gather", add("Reshape", outputs, add("Concat", [1, -1], channels, axis=0)), places, axis=1)
    add("Transpose", add("Add", rows, bias), perm=[0, 2, 1], output=node.output[0])


def _transforms(block: int, kernel: int) -> tuple[NDArray[np.float32], ...]:
    """Matrices for which `back @ ((of_signal @ x) * (of_kernel @ w))` is the correlation of x with w, without padding.

    They are real Fourier transforms, with each complex product as three real ones.
    """
    rows = []
    for frequency in range(block // 2 + 1):
        angles = 2 * np.pi * frequency * np.arange(block) / block
        cos, sin = np.cos(angles), np.sin(angles)
        if frequency in (0, block // 2):
            rows.append((cos, cos, cos / 2))
        else:
            rows += [(cos + sin, cos, cos + sin), (sin, sin - cos, cos), (cos, -cos - sin, sin)]
    of_signal, of_kernel, back = np.array(rows, np.float32).swapaxes(0, 1)
    return of_signal, of_kernel[:, :kernel], back[:, : block - kernel + 1].T * np.float32(2 / block)
