"""The real `vllm serve` and `llama-server`, running the miniature on a free loopback port."""

import os
import shutil
import signal
import subprocess
import sys
import tempfile
import time
import urllib.error
import urllib.request
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import pytest

from tests.support.server import free_port

LLAMA_FOLDER = Path(__file__).parents[2] / ".tools/llama/bin"
START_SECONDS = 240
# Stay on loopback, report to nobody, and do not spin on the cores that the codec needs.
QUIET_NEIGHBOUR = {"VLLM_HOST_IP": "127.0.0.1", "VLLM_NO_USAGE_STATS": "1", "OMP_WAIT_POLICY": "PASSIVE"}


@dataclass(frozen=True)
class Backend:
    port: int
    process: subprocess.Popen

    @property
    def url(self):
        return f"http://127.0.0.1:{self.port}"

    def get(self, path):
        without_proxies = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        with without_proxies.open(self.url + path, timeout=10) as response:
            return response.read().decode()


@contextmanager
def vllm_serve(miniature, *flags, context=2048):
    # The `vllm serve` command starts this module, but looks for a distribution name that the CPU build lacks.
    command = [sys.executable, "-m", "vllm.entrypoints.openai.api_server", "--model", miniature / "orpheus"]
    command += ["--enforce-eager", "--max-model-len", str(context), "--max-num-seqs", "16"]
    command += ["--gpu-memory-utilization", "0.1", "--kv-cache-memory-bytes", str(64 * 2**20)]
    with _running([*command, *flags], free_port(), wait=True) as backend:
        yield backend


@contextmanager
def llama_server(miniature, *flags, port=None, wait=True):
    command = [_find_llama_server(), "--model", _gguf_of(miniature), "--threads", "1"]
    with _running([*command, *flags], port or free_port(), wait) as backend:
        yield backend


def _find_llama_server():
    program = shutil.which("llama-server") or shutil.which("llama-server", path=LLAMA_FOLDER)
    if program is None:
        notice = f"llama-server is neither on PATH nor in {LLAMA_FOLDER}; docs/remote.md says how to install it"
        if os.environ.get("CI"):
            pytest.fail(notice)
        pytest.skip(notice)
    return program


def _gguf_of(miniature):
    from tests.miniature.to_gguf import convert

    path = miniature / "orpheus.gguf"
    if not path.exists():
        convert(miniature / "orpheus", path)
    return path


@contextmanager
def _running(command, port, wait):
    with tempfile.TemporaryFile() as log:
        command = [*command, "--host", "127.0.0.1", "--port", str(port)]
        environment = {**os.environ, **QUIET_NEIGHBOUR}
        process = subprocess.Popen(command, env=environment, stdout=log, stderr=log, start_new_session=True)
        try:
            backend = Backend(port, process)
            if wait and not _becomes_healthy(backend):
                log.seek(0)
                pytest.fail(f"{command} did not start:\n{log.read()[-4000:].decode(errors='replace')}")
            yield backend
        finally:
            # The group is the server's own, and holds vLLM's engine process too.
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
            process.wait()


def _becomes_healthy(backend):
    deadline = time.monotonic() + START_SECONDS
    while backend.process.poll() is None and time.monotonic() < deadline:
        try:
            backend.get("/health")
            return True
        except urllib.error.HTTPError as loading:
            loading.close()
        except OSError:
            pass
        time.sleep(0.1)
    return False
