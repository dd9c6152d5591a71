"""The naming, download and loading of a Piper voice."""

import contextlib
import json
import os
import re
from pathlib import Path
from typing import TYPE_CHECKING, Any

from tts_server.engines.fingerprints import file_digests, fingerprint_of
from tts_server.engines.hub import fetch_file, local_path
from tts_server.engines.voices import Voice
from tts_server.errors import InvalidSettings, ModelUnavailable

if TYPE_CHECKING:
    from onnx import GraphProto
    from piper import PiperVoice

VOICE_REPOSITORY = "rhasspy/piper-voices"
DEFAULT_VOICE = "en_US-ljspeech-medium"
NOISE_INPUT = "noise"
VOICE_NAME = re.compile(r"(?P<language>[a-z]{2,3})_(?P<region>[a-z]{2})-(?P<speaker>\w+)-(?P<quality>\w+)", re.I)


def voice_name(source: str) -> str:
    return Path(source).name.removesuffix(".onnx")


def describe(source: str, language: str | None) -> Voice:
    name = voice_name(source)
    parts = VOICE_NAME.fullmatch(name)
    if not parts and not source.endswith(".onnx"):
        raise InvalidSettings(
            f"{source!r} is not a Piper voice. Name one such as {DEFAULT_VOICE}, or an .onnx file. "
            "Orpheus's models and voices need the vllm or the remote engine."
        )
    language = language or (parts["language"].lower() if parts else None)
    return Voice(name, language or "en", is_language_known=language is not None, takes_phonemes=True)


def fetch(source: str) -> Path:
    """The voice's .onnx file, with its .onnx.json beside it."""
    parts = VOICE_NAME.fullmatch(source)
    if not parts:
        return local_path(source)
    language, speaker, quality = parts["language"].lower(), parts["speaker"], parts["quality"].lower()
    locale = f"{language}_{parts['region'].upper()}"
    filename = f"{language}/{locale}/{speaker}/{quality}/{locale}-{speaker}-{quality}.onnx"
    fetch_file(VOICE_REPOSITORY, filename + ".json")
    return fetch_file(VOICE_REPOSITORY, filename)


def fingerprint(path: Path) -> str:
    return fingerprint_of(file_digests([path, Path(f"{path}.json")]))


def load(path: Path) -> "PiperVoice":
    # Its telemetry starts threads on import, and a forked child hangs or aborts at exit when it waits for them.
    os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
    import onnxruntime
    from piper import PiperConfig, PiperVoice

    options = onnxruntime.SessionOptions()
    # The arena keeps the memory of the longest sentence for ever, and spinning takes a core from the event loop.
    options.enable_cpu_mem_arena = False
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    try:
        config = PiperConfig.from_dict(json.loads(Path(f"{path}.json").read_bytes()))
        session = onnxruntime.InferenceSession(_patched_network(path), options, ["CPUExecutionProvider"])
        return PiperVoice(session, config)
    except Exception as error:  # ONNX Runtime's errors derive from nothing narrower.
        raise ModelUnavailable(
            f"Cannot load the Piper voice {path}: {error}. It needs an .onnx file with its .onnx.json beside it."
        ) from error


def _patched_network(path: Path) -> bytes:
    """The network, with its noise as one more input, and each phoneme's duration as a second output."""
    import onnx
    from piper.patch_voice_with_alignment import add_alignment_output

    network = onnx.load(path)
    with contextlib.suppress(ValueError):  # It has that output already, or is of a kind that has none to give.
        add_alignment_output(network)
    take_noise_as_input(network.graph)
    serialized: bytes = network.SerializeToString()
    return serialized


def take_noise_as_input(graph: "GraphProto") -> None:
    """Have each node that draws normal noise read the next values of NOISE_INPUT, which starts again when it runs out.

    ONNX Runtime seeds such a node once, at loading, so its draws would depend on all that was spoken before. Their
    number follows from the durations, which only the network knows, so the caller cannot give the exact shape.
    """
    from onnx import NodeProto, TensorProto, helper

    nodes: list[NodeProto] = []

    def add(operator: str, *inputs: str, output: str = "", **attributes: Any) -> str:
        output = output or f"{NOISE_INPUT}/{len(nodes)}"
        nodes.append(helper.make_node(operator, inputs, [output], **attributes))
        return output

    start, step = (add("Constant", value=helper.make_tensor("", TensorProto.INT64, [], [value])) for value in (0, 1))
    for node in graph.node:
        if node.op_type != "RandomNormalLike":
            nodes.append(node)
            continue
        end = add("Add", start, add("Size", node.input[0]))
        places = add("Mod", add("Range", start, end, step), add("Size", NOISE_INPUT))
        values = add("Reshape", add("Gather", NOISE_INPUT, places), add("Shape", node.input[0]))
        dtype = next((attribute.i for attribute in node.attribute if attribute.name == "dtype"), TensorProto.FLOAT)
        add("Cast", values, output=node.output[0], to=dtype)
        start = end
    del graph.node[:]
    graph.node.extend(nodes)
    graph.input.append(helper.make_tensor_value_info(NOISE_INPUT, TensorProto.FLOAT, [None]))
