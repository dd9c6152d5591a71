"""The engine's voices in Wyoming's terms."""

import importlib.metadata

from pydantic import BaseModel
from wyoming.info import Attribution, Info, TtsProgram, TtsVoice

from tts_server.engines.voices import Voices
from tts_server.errors import InvalidInput
from tts_server.utils.language_codes import base_of

PROGRAM = "tts-server"


class WantedVoice(BaseModel):
    name: str | None = None
    language: str | None = None

    def among(self, voices: Voices) -> str | None:
        """The name to ask for. A language counts only without a name, and its region does not count."""
        if self.name or not self.language:
            return self.name or None
        for voice in (voices.default, *voices):
            if base_of(voice.language) == base_of(self.language):
                return voice.name
        languages = ", ".join(sorted({voice.language for voice in voices}))
        raise InvalidInput(f"No voice speaks {self.language[:20]!r}. Choose one of: {languages}.", code="unknown_voice")


def info(voices: Voices) -> Info:
    attribution = Attribution(name=PROGRAM, url="")
    offered = [
        TtsVoice(
            voice.name, attribution, installed=True, description=voice.name, version=None, languages=[voice.language]
        )
        for voice in voices.default_first()
    ]
    program = TtsProgram(
        PROGRAM,
        attribution,
        installed=True,
        description="Streaming text-to-speech",
        version=importlib.metadata.version(PROGRAM),
        voices=offered,
        supports_synthesize_streaming=True,
    )
    return Info(tts=[program])
