"""What the OpenAI and ElevenLabs dialects share."""

from typing import Annotated

from pydantic import BaseModel, ConfigDict

from tts_server.errors import TTSError
from tts_server.speech.options import Options
from tts_server.speech.script import nothing_to_say

# One name for every engine, since no request can choose a model.
MODEL_ID = "tts-server"
SPEECH_ERRORS = (400, 401, 403, 408, 413, 429, 502, 503)
# LiveKit fails a turn whose text gave no audio, so an emoji alone gets this many seconds of silence.
SILENCE_FOR_NOTHING = 0.1

Speed = Annotated[float, *Options.model_fields["speed"].metadata]
Seed = Annotated[int, *Options.model_fields["seed"].metadata]


class ForeignModel(BaseModel):
    """Vendors keep adding fields, so unknown ones are ignored."""

    model_config = ConfigDict(extra="ignore", strict=True, allow_inf_nan=False, use_attribute_docstrings=True)


def is_nothing_to_say(error: TTSError) -> bool:
    return error.code == nothing_to_say().code
