import os
import socket
import subprocess
import sys
from contextlib import contextmanager

import pytest

from testbed.server import ROOT, eventually, free_port, running_server

KEY = "sesame"


@pytest.fixture(scope="package")
def server():
    """A server with a key, four times as fast as playback. It answers pages from its `page_port`."""
    port = free_port()
    tone = {"cost": 0.25, "tells_words": True}
    with running_server(tone=tone, api_keys=KEY, allowed_origins=f"http://127.0.0.1:{port}") as server:
        server.page_port = port
        yield server


def is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


@contextmanager
def running_sample(name, url, port):
    """The process of a sample that serves on this port, run as its docstring says."""
    command = [sys.executable, ROOT / "samples" / name, url, str(port)]
    environment = {"PATH": os.environ["PATH"], "API_KEY": KEY}
    with subprocess.Popen(command, env=environment, stdout=subprocess.PIPE, text=True) as process:
        try:
            eventually(lambda: process.poll() is not None or is_listening(port), timeout=60)
            yield process
        finally:
            process.kill()
