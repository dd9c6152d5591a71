"""What a route needs from its request: the service, the voices, the JSON body, an utterance, and word of its end."""

import asyncio
import json
from collections.abc import Coroutine
from typing import Any, TypeVar

from pydantic import BaseModel
from starlette.requests import HTTPConnection, Request

from tts_server.api.errors import ClientGone
from tts_server.api.middleware import presented_key
from tts_server.audio.formats import Encoding
from tts_server.auth import ANONYMOUS
from tts_server.engines.voices import Voices
from tts_server.errors import InvalidInput
from tts_server.speech.options import Model, Options, parse
from tts_server.speech.request import Delivery, UtteranceRequest
from tts_server.speech.service import Service
from tts_server.speech.text_input import WholeText
from tts_server.speech.utterance import Utterance

MAX_JSON_VALUES = 2_048
MAX_CHARACTERS_OUTSIDE_STRINGS = 2**16

Value = TypeVar("Value")


def service_of(connection: HTTPConnection) -> Service:
    service: Service = connection.app.state.service
    return service


def ready_service_of(connection: HTTPConnection) -> Service:
    """The service. Raises NotReady while it takes no new callers, so that no body is read in vain."""
    service = service_of(connection)
    if getattr(connection.state, "predates_drain", False):
        service.check_serving()
    else:
        service.check_ready()
    return service


def voices_of(connection: HTTPConnection) -> Voices:
    """The voices that the caller may list and use. Where keys differ in that, a caller without one is refused."""
    service, caller = service_of(connection), connection.state.caller
    if caller is None and service.keys.limits_voices:
        caller = service.keys.authenticate(presented_key(connection.headers))
    return service.voices_for(service.keys.current(caller or ANONYMOUS))  # A socket outlasts a reload.


def trace_headers_of(connection: HTTPConnection) -> dict[str, str]:
    """The W3C trace headers. One that comes on several lines is joined into one list."""
    headers = connection.headers
    return {name: ",".join(headers.getlist(name)) for name in ("traceparent", "tracestate") if name in headers}


def speak(request: Request, text: WholeText, options: Options, delivery: Delivery, encoding: Encoding) -> Utterance:
    state, trace = request.state, trace_headers_of(request)
    return service_of(request).speak(
        UtteranceRequest(options, delivery, encoding, state.caller, state.request_id, trace_headers=trace), text
    )


async def read_json(request: Request, model: type[Model]) -> Model:
    """The body as `model`, whatever its Content-Type: `curl -d` calls JSON a form."""
    request.state.body_fields = fields = parse_json_object(await request.body())
    return parse(model, fields)


def parse_json_object(data: str | bytes) -> dict[str, Any]:
    """A client's JSON object, read at a small cost whatever its shape."""
    try:
        source = data if isinstance(data, str) else data.decode(json.detect_encoding(data), "surrogatepass")
        _check_mostly_text(source)
        value = json.loads(source)
    except (ValueError, RecursionError) as error:
        cause = f"{error.msg} at character {error.pos}" if isinstance(error, json.JSONDecodeError) else "unreadable"
        raise InvalidInput(f"This is not valid JSON ({cause}). Send a JSON object.", code="invalid_json") from None
    if not isinstance(value, dict):
        raise InvalidInput("This JSON is not an object. Send one in braces.", code="invalid_json")
    return value


def _check_mostly_text(source: str) -> None:
    """A long string is cheap. Parsing and validating many small values would hold up every live stream."""
    if len(source) <= MAX_JSON_VALUES:
        return
    max_quotes = 4 * MAX_JSON_VALUES  # A value and its name have two each.
    pieces = source.replace("\\\\", "").replace('\\"', "").split('"', max_quotes)
    outside_strings = "".join(pieces[::2])
    if len(outside_strings) > MAX_CHARACTERS_OUTSIDE_STRINGS or outside_strings.count(",") >= MAX_JSON_VALUES:
        code = None if source.lstrip().startswith("{") else "invalid_json"
        message = "This JSON holds much more than a text and its options. Send an object with only those."
        raise InvalidInput(message, code=code)


def json_body(model: type[BaseModel]) -> dict[str, Any]:
    """The `openapi_extra` of a route that calls `read_json`."""
    schema = model.model_json_schema()
    schema = _inline_references(schema, schema.pop("$defs", {}))
    return {"requestBody": {"required": True, "content": {"application/json": {"schema": schema}}}}


def _inline_references(part: Any, definitions: dict[str, Any]) -> Any:
    """A schema with each nested model in place of its reference, which would lead nowhere in the app's schema."""
    if isinstance(part, list):
        return [_inline_references(each, definitions) for each in part]
    if not isinstance(part, dict):
        return part
    if "$ref" in part:
        part = definitions[part["$ref"].rpartition("/")[2]] | part
    return {name: _inline_references(value, definitions) for name, value in part.items() if name != "$ref"}


async def while_connected(request: Request, work: Coroutine[Any, Any, Value]) -> Value:
    """Do `work`, but cancel it and raise ClientGone as soon as the client leaves. The body must have been read."""
    working = asyncio.create_task(work)
    leaving = asyncio.create_task(_wait_for_disconnect(request))
    try:
        await asyncio.wait([working, leaving], return_when=asyncio.FIRST_COMPLETED)
    finally:
        leaving.cancel()
        working.cancel()
        await asyncio.gather(working, leaving, return_exceptions=True)
    if working.cancelled():
        raise ClientGone
    return working.result()


async def _wait_for_disconnect(request: Request) -> None:
    while (await request.receive())["type"] != "http.disconnect":
        pass
