"""What other vendors' dialects share."""

import base64
from typing import Annotated

from pydantic import BaseModel, ConfigDict

from tts_server.speech.options import Options

# One name for every engine, since no request can choose a model.
MODEL_ID = "tts-server"
SPEECH_ERRORS = (400, 401, 403, 408, 413, 429, 502, 503)

Speed = Annotated[float, *Options.model_fields["speed"].metadata]
Seed = Annotated[int, *Options.model_fields["seed"].metadata]


class ForeignModel(BaseModel):
    """Vendors keep adding fields, so unknown ones are ignored."""

    model_config = ConfigDict(extra="ignore", strict=True, allow_inf_nan=False, use_attribute_docstrings=True)


def to_base64(data: bytes) -> str:
    return base64.b64encode(data).decode()
