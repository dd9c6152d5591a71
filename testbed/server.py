"""Real server processes on loopback."""

import itertools
import json
import os
import resource
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import httpx
from prometheus_client.parser import text_string_to_metric_families

ROOT = Path(__file__).parents[1]


# Each of pytest's workers has ports of its own, below those that the kernel hands out. So nothing takes one between
# the moment it is chosen and the moment a server binds it.
_FIRST_PORT = 20_000 + 2_000 * (int(os.environ.get("PYTEST_XDIST_WORKER", "gw5").removeprefix("gw")) % 6)
_PORTS = itertools.islice(itertools.cycle(range(_FIRST_PORT, _FIRST_PORT + 2_000)), os.getpid() * 97 % 2_000, None)


def free_port():
    while True:
        with suppress(OSError), socket.create_server(("127.0.0.1", next(_PORTS))) as listener:
            return listener.getsockname()[1]


def eventually(condition, timeout=10.0, interval=0.02):
    """The first true value of `condition()`. Fails if none comes in time."""
    deadline = time.monotonic() + timeout
    while not (value := condition()):
        assert time.monotonic() < deadline, f"still not true after {timeout} s"
        time.sleep(interval)
    return value


def command(*arguments, tone=None, module="tts_server", python_path=(ROOT,), **settings):
    """The argument list and environment of `tts-server`, on the tone engine if `tone` holds its keywords."""
    flags = [
        f"--{name.replace('_', '-')}={json.dumps(value) if isinstance(value, dict | list) else value}"
        for name, value in settings.items()
    ]
    module = module if tone is None else "testbed.tone"
    folders = filter(None, [*map(str, python_path), os.environ.get("PYTHONPATH")])
    environment = {**os.environ, "TONE": json.dumps(tone), "PYTHONPATH": os.pathsep.join(folders)}
    return {"args": [sys.executable, "-P", "-m", module, *map(str, arguments), *flags], "env": environment}


class Server:
    """A running `tts-server serve`, with its addresses, an HTTP client and its log."""

    def __init__(self, process, port, log_path, *, is_tls=False):
        self.process = process
        self.port = port
        self.url = f"{'https' if is_tls else 'http'}://127.0.0.1:{port}"
        self.ws_url = self.url.replace("http", "ws")
        self.http = httpx.Client(base_url=self.url, timeout=120, verify=False)
        self._log_path = log_path

    @property
    def log(self):
        return self.log_from(0)

    def log_from(self, offset):
        with self._log_path.open("rb") as log:
            log.seek(offset)
            return log.read().decode(errors="replace")

    def status(self, path):
        """None while nothing listens."""
        try:
            return self.http.get(path).status_code
        except httpx.TransportError:
            assert self.process.poll() is None, self.log
            return None

    def wait_until_ready(self, timeout=280):
        eventually(lambda: self.status("/ready") == 200, timeout, interval=0.05)

    def metric(self, name, **labels):
        families = text_string_to_metric_families(self.http.get("/metrics").text)
        samples = (sample for family in families for sample in family.samples)
        return next(sample.value for sample in samples if sample.name == name and sample.labels == labels)


@contextmanager
def running_server(*, tone=None, ready=True, max_descriptors=None, **settings):
    """`tts-server serve` with these settings; `tone={}` runs it on the tone engine."""
    with tempfile.TemporaryDirectory() as folder:
        settings = {"port": free_port(), "data_dir": Path(folder, "data"), "drain_timeout": 1, **settings}
        log_path = Path(folder, "log")
        with log_path.open("w") as log:
            process = subprocess.Popen(**command("serve", tone=tone, **settings), stdout=log, stderr=log)
        if max_descriptors:
            resource.prlimit(process.pid, resource.RLIMIT_NOFILE, (max_descriptors, max_descriptors))
        server = Server(process, settings["port"], log_path, is_tls="tls_cert" in settings)
        try:
            if ready:
                server.wait_until_ready()
            yield server
        finally:
            server.http.close()
            process.terminate()
            try:
                process.wait(30)
            finally:
                process.kill()
