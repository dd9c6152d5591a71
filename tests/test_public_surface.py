"""What users may build on. A line of public_surface.txt is a promise: add to that file, and never take from it."""

import argparse
import dataclasses
import inspect
from pathlib import Path

import pytest
from fastapi.routing import APIWebSocketRoute

import tts_server
from testbed.server import free_port, running_server
from testbed.tone import ToneEngine
from tests.surface.errors import bad_request_surface, server_state_surface
from tests.surface.http import http_surface
from tests.surface.lines import AUTHORIZED, KEY, MAX_TEXT_LENGTH
from tests.surface.sockets import socket_surface
from tests.surface.voice_agents import voice_agent_surface
from tts_server import errors
from tts_server.api.app import create_app
from tts_server.cli import build_parser
from tts_server.cluster import build, proxy_middleware
from tts_server.config.settings import Settings
from tts_server.library.streams import AsyncStream, Stream
from tts_server.library.synthesizer import Result
from tts_server.speech.options import Options
from tts_server.speech.service import Service
from tts_server.timing import SpokenSegment, SpokenWord

PROMISED = Path(__file__).with_name("public_surface.txt")


def signature_of(function):
    parameters = inspect.signature(function).parameters.values()
    return inspect.Signature([parameter.replace(annotation=parameter.empty) for parameter in parameters])


def python_surface():
    for kind in [*(getattr(tts_server, name) for name in tts_server.__all__), Stream, AsyncStream]:
        yield f"python {kind.__name__}"
        constructor = ["__init__"] if kind.__name__ in tts_server.__all__ and not issubclass(kind, Exception) else []
        for name in [*constructor, *(name for name in dir(kind) if name[0] != "_" and not hasattr(Exception, name))]:
            member = getattr(kind, name)
            awaited = "async " if inspect.iscoroutinefunction(member) else ""
            yield f"python {kind.__name__}.{name}{signature_of(member) if callable(member) else ''} {awaited}".strip()
    yield from (f"python cluster.{entry.__name__}{signature_of(entry)}" for entry in (build, proxy_middleware))
    for kind in (Result, SpokenSegment, SpokenWord):
        yield from (f"python {kind.__name__}.{field.name}" for field in dataclasses.fields(kind))
    yield from (f"error python {kind.code}" for kind in vars(errors).values() if hasattr(kind, "code"))


def model_surface():
    for label, model in (("setting", Settings), ("option", Options)):
        for name, field in model.model_fields.items():
            yield f"{label} {name}" if field.default_factory else f"{label} {name} = {field.default!r}"


def command_surface():
    (commands,) = (action for action in build_parser()._actions if isinstance(action, argparse._SubParsersAction))
    for name, parser in commands.choices.items():
        own = [action for action in parser._actions if not action.dest.startswith("setting_")]
        yield from (f"command {name} {flag}" for action in own for flag in action.option_strings or [action.dest])
        if {action.dest.removeprefix("setting_") for action in parser._actions} >= set(Settings.model_fields):
            yield f"command {name} takes every setting"


def route_surface():
    for route in create_app(Service(Settings(), ToneEngine())).routes:
        methods = ["WS"] if isinstance(route, APIWebSocketRoute) else getattr(route, "methods", None) or ["GET"]
        yield from (f"route {method} {route.path}" for method in methods)


def wire_surface():
    port = free_port()
    with running_server(tone={}, api_keys=[KEY], max_text_length=MAX_TEXT_LENGTH, wyoming_port=port) as server:
        server.wyoming_port = port
        server.http.headers.update(AUTHORIZED)
        return {
            *http_surface(server),
            *socket_surface(server),
            *bad_request_surface(server),
            *voice_agent_surface(server),
        }


@pytest.mark.slow
async def test_nothing_promised_is_gone_and_nothing_is_offered_by_accident(tmp_path):
    offered = {*python_surface(), *model_surface(), *command_surface(), *route_surface()}
    offered |= wire_surface() | await server_state_surface(tmp_path)
    promised = set(PROMISED.read_text().splitlines())
    assert not sorted(promised - offered), "This would break programs that use it."
    assert not sorted(offered - promised), f"To offer this for good, add it to {PROMISED.name}."
