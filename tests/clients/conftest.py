import os
import pickle
import subprocess
from contextlib import contextmanager

import pytest

from testbed.server import ROOT, running_server

PYTHON = ROOT / ".venv-clients" / "bin" / "python"
INSTALL = "python -m venv .venv-clients && .venv-clients/bin/pip install --no-compile -r requirements/clients.txt"
KEY = "secret"


class ClientFailed(Exception):
    """Holds the traceback of what the client raised."""


@contextmanager
def program(name):
    """A function that calls a function of programs/NAME.py. One process serves all calls, as imports are slow."""
    if not PYTHON.exists():
        pytest.fail(f"The real clients are not installed. In {ROOT}, run: {INSTALL}", pytrace=False)
    # No proxy, key or telemetry address comes from the shell.
    environment = {"PATH": os.environ["PATH"], "LOGURU_LEVEL": "WARNING", "OTEL_SDK_DISABLED": "true"}
    arguments = [PYTHON, "-m", "tests.clients.programs", name]
    with subprocess.Popen(arguments, cwd=ROOT, env=environment, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as child:

        def call(function, *arguments, **keywords):
            pickle.dump((function, arguments, keywords), child.stdin)
            child.stdin.flush()
            value, failure, refused = pickle.load(child.stdout)
            assert not refused, f"the client tried to reach {refused}"
            if failure:
                raise ClientFailed(failure)
            return value

        try:
            yield call
        finally:
            child.kill()


@pytest.fixture(scope="package")
def sdks():
    with program("sdks") as call:
        yield call


@pytest.fixture(scope="package")
def agents(server):
    with program("livekit_agent") as livekit, program("pipecat_agent") as pipecat:
        # A framework's first turn stops to load things, which would put its record of the turn out.
        for call in (livekit, pipecat):
            call("converse", "elevenlabs", server.url, ("Warm up.", None))
        yield {"livekit": livekit, "pipecat": pipecat}


@pytest.fixture(scope="package")
def server():
    """Twice as fast as playback, and with one stream, so that a turn that lingered would hold up the next."""
    with running_server(tone={"cost": 0.5, "tells_words": True}, max_streams=1, dictionaries={"none": {}}) as server:
        yield server


@pytest.fixture(scope="package")
def keyed_server():
    with running_server(tone={"cost": 0.1}, api_keys=[KEY]) as server:
        yield server
