"""The kokoro engine, which has one network, and a small file of styles for each voice."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from tts_server.config.settings import Settings
from tts_server.engines.base import SegmentRequest
from tts_server.engines.fingerprints import file_digests, fingerprint_of
from tts_server.engines.hub import fetch_file
from tts_server.engines.kokoro.network import MODEL_FILES, KokoroNetwork, load_network
from tts_server.engines.kokoro.phonemes import ACCENTS
from tts_server.engines.kokoro.synthesis import synthesize
from tts_server.engines.kokoro.voices import DEFAULT_VOICE, NAMESAKES, describe, read_styles, voice_names
from tts_server.engines.onnx.engine import OnnxEngine, shares_of
from tts_server.engines.onnx.parts import SpokenPart
from tts_server.engines.onnx.session import StoppableSession
from tts_server.engines.voices import Voice, Voices
from tts_server.errors import InvalidInput, InvalidSettings
from tts_server.utils.language_codes import base_of

DEFAULT_MODEL = "onnx-community/Kokoro-82M-v1.0-ONNX"


class KokoroEngine(OnnxEngine[NDArray[np.float32]]):
    """An engine that speaks with Kokoro-82M, in this process."""

    name = "kokoro"
    varies_unseeded = False
    first_segment_seconds = 2.0
    advice = (
        "For another voice, blend some of these, as in af_heart+af_bella or af_heart(2)+am_puck. "
        "If model is a folder, each NAME.bin in its folder voices is a voice."
    )

    def __init__(self, settings: Settings) -> None:
        super().__init__(settings)
        self._model = settings.model or DEFAULT_MODEL
        self._network: KokoroNetwork | None = None
        self._network_digests: list[str] = []
        self._language = _accent_for(settings.language or "en")
        self._names = voice_names(self._model)
        named = [self._named_by_setting("voices", name) for name in settings.voices or ()]
        voices = named or [self._named_by_setting("model", name) for name in self._names]
        default = self._named_by_setting("voice", settings.voice) if settings.voice else None
        default = default or _default_among(voices, None if named else self._language)
        self._loaded_at_start = [default, *named]
        self._blendable = [voice.name for voice in (default, *voices) if not voice.blend]
        self.voices = Voices([*voices, default], default.name, unlisted=self._find_unlisted, namesakes=NAMESAKES)

    def fingerprint(self, voice: Voice) -> str:
        styles = [(self._digest_of(name), share) for name, share in shares_of(voice)]
        return fingerprint_of(self._network_digests, styles, voice.language)

    async def close(self) -> None:
        await super().close()
        self._network = None

    def _named_by_setting(self, setting: str, name: str) -> Voice:
        try:
            if voice := describe(name, self._names, self._language):
                return voice
            problem = f"Kokoro's voices are: {', '.join(self._names)}."
        except InvalidInput as error:
            problem = error.message
        raise InvalidSettings(f"The setting {setting} cannot have the voice {name!r}. {problem}")

    def _find_unlisted(self, name: str) -> Voice | None:
        return describe(name, self._names if self._trusts_callers else self._blendable, self._language)

    def _fetch_shared(self) -> list[Path]:
        return [fetch_file(self._model, name) for name in MODEL_FILES]

    def _load_shared(self, files: list[Path]) -> None:
        self._network, self._network_digests = load_network(*files), file_digests(files)

    def _fetch(self, voice: str) -> Path:
        return fetch_file(self._model, f"voices/{voice}.bin")

    def _load(self, file: Path) -> tuple[NDArray[np.float32], str]:
        return read_styles(file), file_digests([file])[0]

    def _synthesize(
        self, request: SegmentRequest, words: Sequence[re.Match[str]]
    ) -> tuple[StoppableSession, Iterator[SpokenPart]]:
        assert self._network is not None
        session = StoppableSession(self._network.session)
        styles = [(self._loaded[name], share) for name, share in shares_of(request.voice)]
        return session, synthesize(session, self._network.vocabulary, styles, request, words)


def _accent_for(language: str) -> str:
    code = language.replace("_", "-").casefold()
    accents = sorted(ACCENTS, key=lambda accent: accent.casefold() != code)
    if accent := next((each for each in accents if base_of(each) == base_of(code)), None):
        return accent
    raise InvalidSettings(
        f"The kokoro engine cannot speak the language {language!r}. Choose one of {', '.join(ACCENTS)}, "
        "or a Piper voice of that language."
    )


def _default_among(voices: list[Voice], language: str | None) -> Voice:
    """The first, or if a language is wanted the best that has it."""
    if language is None:
        return voices[0]
    return min(voices, key=lambda voice: (voice.language != language, voice.name not in (DEFAULT_VOICE, "bf_emma")))
