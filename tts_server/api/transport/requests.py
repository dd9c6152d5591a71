"""What routes need from a request: the service, its JSON, its utterance, and to know when its client leaves."""

import asyncio
from collections.abc import Coroutine
from typing import Any, TypeVar

from pydantic import BaseModel
from starlette.requests import HTTPConnection, Request

from tts_server.api.errors import ClientGone
from tts_server.api.transport.json_input import parse_json_object
from tts_server.audio.formats import Encoding
from tts_server.speech.options import Model, Options, parse
from tts_server.speech.request import Delivery, UtteranceRequest
from tts_server.speech.service import Service
from tts_server.speech.text_input import WholeText
from tts_server.speech.utterance import Utterance

Value = TypeVar("Value")


def service_of(connection: HTTPConnection) -> Service:
    service: Service = connection.app.state.service
    return service


def ready_service_of(connection: HTTPConnection) -> Service:
    """Raises NotReady while the service cannot speak, so that no body is read in vain."""
    service = service_of(connection)
    service.check_ready()
    return service


def trace_headers_of(connection: HTTPConnection) -> dict[str, str]:
    """A header that comes on several lines is one list."""
    headers = connection.headers
    return {name: ",".join(headers.getlist(name)) for name in ("traceparent", "tracestate") if name in headers}


def speak(request: Request, text: WholeText, options: Options, delivery: Delivery, encoding: Encoding) -> Utterance:
    state, trace = request.state, trace_headers_of(request)
    return service_of(request).speak(
        UtteranceRequest(options, delivery, encoding, state.caller, state.request_id, trace_headers=trace), text
    )


async def read_json(request: Request, model: type[Model]) -> Model:
    """The body as `model`, whatever its Content-Type: `curl -d` calls JSON a form."""
    return parse(model, parse_json_object(await request.body()))


def json_body(model: type[BaseModel]) -> dict[str, Any]:
    """The `openapi_extra` of a route that calls `read_json`."""
    schema = model.model_json_schema()
    schema = _written_out(schema, schema.pop("$defs", {}))
    return {"requestBody": {"required": True, "content": {"application/json": {"schema": schema}}}}


def _written_out(part: Any, definitions: dict[str, Any]) -> Any:
    """With each nested model in place of its reference, which would lead nowhere in the app's schema."""
    if isinstance(part, list):
        return [_written_out(each, definitions) for each in part]
    if not isinstance(part, dict):
        return part
    if "$ref" in part:
        part = definitions[part["$ref"].rpartition("/")[2]] | part
    return {name: _written_out(value, definitions) for name, value in part.items() if name != "$ref"}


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
