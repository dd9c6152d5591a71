"""The part of OpenAI's Realtime API that reads text aloud."""

from tts_server.api.dialects.base import Dialect
from tts_server.api.dialects.openai import openai_error_body
from tts_server.api.dialects.realtime.socket import router

DIALECT = Dialect(router, prefixes=("/v1/realtime",), error_body=openai_error_body, open_paths=())
