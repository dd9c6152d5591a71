"""The docs and the code offer the same names: none that the docs show is gone, and none is offered without them."""

import ast
import dataclasses
import inspect
import json
import re
from functools import cache

import pytest
from fastapi.routing import APIWebSocketRoute
from websockets.asyncio.client import connect

import tts_server
from testbed.server import ROOT
from testbed.tone import ToneEngine
from tests.support.live_app import live_app
from tts_server import AsyncSynthesizer, OrpheusModel, Synthesizer, TTSError, cluster
from tts_server.api.app import create_app
from tts_server.api.errors import status_of
from tts_server.cli import COMMANDS, build_parser
from tts_server.config.settings import Settings
from tts_server.library.streams import AsyncStream, Stream
from tts_server.library.synthesizer import Result
from tts_server.speech.options import Options
from tts_server.speech.service import Service
from tts_server.timing import SpokenSegment, SpokenWord

MANUAL = "\n".join(path.read_text() for path in [ROOT / "README.md", *(ROOT / "docs").rglob("*.md")])


def page(name):
    return (ROOT / "docs" / name).read_text()


def rows(name, heading):
    """The cells of each row, in all of a page's tables whose first column has this heading."""
    tables = re.findall(rf"^\| {heading} \|.*\n.*\n((?:\|.*\n)+)", page(name), re.MULTILINE)
    return [[cell.strip() for cell in line.split("|")[1:-1]] for line in "".join(tables).splitlines()]


def spans(text):
    return re.findall(r"`([^`]+)`", text)


def listed(name, heading):
    return {span for row in rows(name, heading) for span in spans(row[0])}


def members_of(kind):
    """The public members as the docs write them: a method with its parameters, and anything else by its name."""
    members = {name: getattr(kind, name) for name in dir(kind) if not name.startswith("_")}
    return {name + parameters_of(member) if callable(member) else name for name, member in members.items()}


def parameters_of(method):
    _, *parameters = inspect.signature(method).parameters.values()
    return str(inspect.Signature([parameter.replace(annotation=parameter.empty) for parameter in parameters]))


def fields_of(kind):
    return {field.name for field in dataclasses.fields(kind)}


@cache
def app():
    return create_app(Service(Settings(), ToneEngine()))


def test_the_python_names():
    assert set(spans(re.search(r"Its API is (.*?);", page("python.md"), re.DOTALL)[1])) == set(tts_server.__all__)
    for kind in (Synthesizer, AsyncSynthesizer):
        assert f"`Synthesizer{parameters_of(kind.__init__)}`" in page("python.md")
        assert members_of(kind) == listed("python.md", "Member")
    attributes = {spans(name)[0]: set(spans(meaning)) for name, meaning in rows("python.md", "Attribute")}
    assert fields_of(Result) == set(attributes)
    assert (fields_of(SpokenSegment), fields_of(SpokenWord)) == (attributes["segments"], attributes["words"])
    assert members_of(Stream) == {*attributes, *listed("python.md", "Method")}
    assert members_of(AsyncStream) == {*members_of(Stream), "aclose()"}
    for name in ("build", "proxy_middleware"):
        assert callable(getattr(cluster, name))
        assert re.search(rf"`tts_server\.cluster[.:]{name}`", page("deploy.md"))


def test_orpheus_model_has_the_parameters_of_orpheus_speech():
    sampling = "temperature=0.6, top_p=0.8, max_tokens=None, stop_token_ids=None, repetition_penalty=1.3"
    speaking = f"(prompt, voice=None, request_id=None, {sampling}, **options)"
    assert members_of(OrpheusModel) == {f"generate_speech{speaking}", f"generate_tokens_sync{speaking}", "close()"}
    assert list(inspect.signature(OrpheusModel).parameters) == ["model_name", "dtype", "tokenizer", "engine_kwargs"]


def test_the_commands_and_their_own_flags():
    assert listed("reference/commands.md", "Command") == set(COMMANDS)
    shown = set(re.findall(r"`(--?[a-z][\w-]*)", page("reference/commands.md") + page("reference/engines.md")))
    for name, command in build_parser()._subparsers._group_actions[0].choices.items():
        own = [action for action in command._actions if not action.dest.startswith(("setting_", "option_"))]
        assert {flag for action in own for flag in action.option_strings} - shown == {"-h"}, name


@pytest.mark.parametrize(("model", "heading"), [(Settings, "Setting"), (Options, "Option")])
def test_the_settings_and_options_with_their_defaults(model, heading):
    table = rows(f"reference/{heading.lower()}s.md", heading)
    shown = {name: default.strip("`") for names, default, _ in table for name in spans(names)}
    assert set(shown) == set(model.model_fields)
    for name, field in model.model_fields.items():
        if not shown[name]:
            assert not field.default, name
        elif isinstance(field.default, str):
            assert shown[name] == field.default
        elif isinstance(field.default, int | float):
            assert json.loads(shown[name]) == field.default, name
        else:  # The page describes a default that depends on other things.
            assert not re.fullmatch(r"[\d.]+|true|false", shown[name]), name


def test_the_routes():
    served = {
        f"{method} {route.path}"
        for route in app().routes
        for method in (["WS"] if isinstance(route, APIWebSocketRoute) else route.methods - {"HEAD"})
    }
    served.remove("GET /web/{name}")  # The page's own files.
    shown = set(re.findall(r"`((?:GET|POST|DELETE|WS) /[^\s?`]*)", MANUAL))
    for ending in re.findall(r"`POST …(\S+)`", MANUAL):
        shown |= {f"POST /v1/text-to-speech/{{voice}}{ending}", f"POST /v1/text-to-dialogue{ending}"}
    assert {re.sub(r"\{\w+\}", "{}", route) for route in shown} == {re.sub(r"\{\w+\}", "{}", route) for route in served}


def test_the_fields_of_a_job():
    schema = app().openapi()
    reply = schema["paths"]["/v1/jobs/{id}"]["get"]["responses"]["200"]["content"]["application/json"]["schema"]
    fields = schema["components"]["schemas"][reply["$ref"].rpartition("/")[2]]["properties"]
    assert set(fields) == listed("reference/jobs.md", "Field")


def errors_in_the_source():
    """Each error code that is written in the source, with the name of the class that has it."""
    for path in (ROOT / "tts_server").rglob("*.py"):
        source = path.read_text()
        for node in ast.walk(ast.parse(source)) if re.search(r'code ?= ?"', source) else ():
            match node:
                case ast.Call(func=ast.Name(id=kind), keywords=keywords):
                    yield from ((kind, code) for code in re.findall(r"^code='(\w+)'$", lines(keywords), re.MULTILINE))
                case ast.ClassDef(name=kind, body=body):
                    yield from ((kind, code) for code in re.findall(r"^\w*code = '(\w+)'$", lines(body), re.MULTILINE))


def lines(nodes):
    return "\n".join(map(ast.unparse, nodes))


def kinds_of_error(base=TTSError):
    return [base, *(kind for child in base.__subclasses__() for kind in kinds_of_error(child))]


def test_the_error_codes_and_their_statuses():
    shown = {code: status for status, codes in rows("reference/api.md", "Status") for code in spans(codes)}
    shown["invalid_output_format"] = "400"  # ElevenLabs' own, on the vendors' page.
    del shown["method_not_allowed"]  # The router's, which the next test provokes.
    written = set(errors_in_the_source()) - {("Conflict", "conflict")}  # Every conflict has a code of its own.
    assert {code for _, code in written} == set(shown)
    statuses = {kind.__name__: str(status_of(kind.__new__(kind))) for kind in kinds_of_error()[1:]}
    for kind, code in written:
        if kind in statuses and shown[code].isdigit():
            assert statuses[kind] == shown[code], code


async def test_a_wrong_method_is_refused_with_its_own_code():
    async with live_app() as server:
        reply = await server.http.put("/v1/synthesize")
    assert (reply.status_code, reply.json()["error"]["code"]) == (405, "method_not_allowed")


async def test_the_socket_messages():
    def shapes(heading):
        fields = [re.findall(r'"(\w+)"', shape) for shape, _ in rows("reference/api.md", heading)]
        return {kind: {"type", *others} for _, kind, *others in fields}

    sent = {}
    async with live_app() as server, connect(f"{server.ws_url}/v1/stream") as socket:
        for request, last in (
            ({"type": "speak", "text": "Hi.", "timestamps": True}, "done"),
            ({"type": "cancel"}, "cancelled"),
            ({"type": "shout"}, "error"),
        ):
            await socket.send(json.dumps(request))
            while last not in sent:
                if isinstance(frame := await socket.recv(), str):
                    sent[json.loads(frame)["type"]] = json.loads(frame)
    assert {kind: set(message) for kind, message in sent.items()} == shapes("Server sends")
    assert set(re.findall(r"\w+", sent["error"]["message"].partition(":")[2])) == set(shapes("Client sends"))


async def test_the_metrics():
    async with live_app() as server:
        exposition = (await server.http.get("/metrics")).text
    served = dict(re.findall(r"^# TYPE (tts_\w+)(?<!_created) (\w+)", exposition, re.MULTILINE))
    shown = {
        re.match(r"\w+", name)[0]: "histogram" if "Histogram" in meaning else "counter" if "_total" in name else "gauge"
        for names, meaning in rows("reference/monitoring.md", "Metric")
        for name in spans(names)
        if name.startswith("tts_")
    }
    assert shown == served
    assert set(re.findall(r"`(tts_\w+)[`{]", MANUAL)) <= set(served)


async def test_the_vendors_fields_that_no_client_reads():
    audio = {"container": "raw", "encoding": "pcm_s16le", "sample_rate": 24_000}
    async with live_app() as server:
        deepgram = await server.http.post("/v1/speak", json={"text": "Hi."})
        cartesia = await server.http.post("/tts/sse", json={"transcript": "Hi.", "output_format": audio})
    assert deepgram.headers["dg-model-name"]
    chunk = json.loads(re.search(r"^data:(.*)", cartesia.text, re.MULTILINE)[1])
    assert chunk["step_time"] >= 0
