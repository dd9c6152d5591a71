"""Streaming text-to-speech. The names in `__all__` are the Python API; everything else is internal."""

import importlib
from typing import TYPE_CHECKING

from tts_server.errors import MarkupWarning, TruncationWarning, TTSError

__all__ = ["AsyncSynthesizer", "MarkupWarning", "OrpheusModel", "Synthesizer", "TTSError", "TruncationWarning"]

if TYPE_CHECKING:
    from tts_server.library.orpheus_model import OrpheusModel
    from tts_server.library.synthesizer import AsyncSynthesizer, Synthesizer
else:
    # These load the whole service, so they wait until they are used. The codec and the sampler then need only torch.
    _MODULES = {"AsyncSynthesizer": "synthesizer", "OrpheusModel": "orpheus_model", "Synthesizer": "synthesizer"}

    def __getattr__(name: str) -> type:
        if name not in _MODULES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(importlib.import_module(f"{__name__}.library.{_MODULES[name]}"), name)

    def __dir__() -> list[str]:
        return sorted({*globals(), *__all__})
