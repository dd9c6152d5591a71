"""The naming, download and loading of a Piper voice."""

import contextlib
import json
import re
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from tts_server.engines.fingerprints import file_digests, fingerprint_of
from tts_server.engines.hub import fetch_file, local_path
from tts_server.engines.onnx.graphs import GraphRewriter, attributes_of
from tts_server.engines.onnx.session import open_session
from tts_server.engines.voices import Voice
from tts_server.errors import InvalidSettings, ModelUnavailable

if TYPE_CHECKING:
    from onnx import GraphProto, NodeProto
    from piper import PiperVoice

VOICE_REPOSITORY = "rhasspy/piper-voices"
DEFAULT_VOICE = "en_US-ljspeech-medium"
NOISE_INPUT = "noise"
VOICE_NAME = re.compile(r"(?P<language>[a-z]{2,3})_(?P<region>[a-z]{2})-(?P<speaker>\w+)-(?P<quality>\w+)", re.I)


def voice_name(source: str) -> str:
    return Path(source).name.removesuffix(".onnx")


def is_source(name: str) -> bool:
    """Whether it names a voice on the hub, or a voice's file."""
    return name.endswith(".onnx") or bool(VOICE_NAME.fullmatch(name))


def describe(source: str, language: str | None) -> Voice:
    name = voice_name(source)
    parts = VOICE_NAME.fullmatch(name)
    if not parts and not is_source(source):
        raise InvalidSettings(
            f"{source!r} is not a Piper voice. Name one such as {DEFAULT_VOICE}, or an .onnx file. "
            "Orpheus's models and voices need the vllm or the remote engine, and Kokoro's the kokoro engine."
        )
    language = language or (parts["language"].lower() if parts else None)
    return Voice(name, language or "en", is_language_known=language is not None, takes_phonemes=True)


def describe_unlisted(name: str, language: str | None) -> Voice | None:
    """A voice that no setting names. A file keeps its whole path as its name, so that two files cannot clash."""
    if parts := VOICE_NAME.fullmatch(name.strip().lower()):
        return describe(f"{parts['language']}_{parts['region'].upper()}-{parts['speaker']}-{parts['quality']}", None)
    return replace(describe(name, language), name=name, is_file=True) if is_source(name) else None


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
    from piper import PiperConfig, PiperVoice

    try:
        config = PiperConfig.from_dict(json.loads(Path(f"{path}.json").read_bytes()))
        return PiperVoice(open_session(_patched_network(path)), config)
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
    from onnx import TensorProto, helper

    rewriter = GraphRewriter(graph, NOISE_INPUT)
    add = rewriter.add
    start = add("Identity", 0)

    def read_noise(node: "NodeProto") -> None:
        nonlocal start
        end = add("Add", start, add("Size", node.input[0]))
        places = add("Mod", add("Range", start, end, 1), add("Size", NOISE_INPUT))
        values = add("Reshape", add("Gather", NOISE_INPUT, places), add("Shape", node.input[0]))
        add("Cast", values, output=node.output[0], to=attributes_of(node).get("dtype", TensorProto.FLOAT))
        start = end

    rewriter.replace(lambda node: node.op_type == "RandomNormalLike", read_noise)
    graph.input.append(helper.make_tensor_value_info(NOISE_INPUT, TensorProto.FLOAT, [None]))
