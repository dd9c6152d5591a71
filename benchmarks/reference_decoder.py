"""The decoder of `orpheus-speech`, as the baseline that benchmarks measure against."""

import importlib.util
from pathlib import Path
from types import ModuleType, SimpleNamespace
from unittest import mock

from testbed.snac_reference import load_snac


def load_reference_decoder(codec_folder: Path, device: str = "cpu") -> ModuleType:
    """The package's own `orpheus_tts.decoder`, with the codec in `codec_folder`.

    On import that module downloads SNAC and moves it to "cuda", so it is handed a loaded model instead. It is loaded
    alone, because its package imports vLLM.
    """
    package = importlib.util.find_spec("orpheus_tts")
    if package is None or package.origin is None:
        raise ModuleNotFoundError("The baseline is missing: pip install --no-deps orpheus-speech")
    spec = importlib.util.spec_from_file_location("orpheus_tts.decoder", Path(package.origin).with_name("decoder.py"))
    assert spec and spec.loader
    decoder = importlib.util.module_from_spec(spec)

    model = load_snac(codec_folder).to(device)
    already_placed = SimpleNamespace(eval=lambda: SimpleNamespace(to=lambda _: model))
    with mock.patch.object(type(model), "from_pretrained", return_value=already_placed):
        spec.loader.exec_module(decoder)
    vars(decoder)["snac_device"] = device
    return decoder
