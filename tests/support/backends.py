"""The real `vllm serve`, `llama-server` and Ollama, running the miniature on a free loopback port."""

import os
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

from testbed.server import free_port
from tests.support.programs import find_program

TOOLS = Path(__file__).parents[2] / ".tools"
START_SECONDS = 240
# Stay on loopback, report to nobody, and do not spin on the cores that the codec needs.
QUIET_NEIGHBOUR = {"VLLM_HOST_IP": "127.0.0.1", "VLLM_NO_USAGE_STATS": "1", "OMP_WAIT_POLICY": "PASSIVE"}
# As on a GPU, vLLM's one worker shares the engine's process. The two would otherwise spin while each waits.
ONE_ENGINE_PROCESS = {"VLLM_ENABLE_V1_MULTIPROCESSING": "0"}
# A client that lets Ollama apply this template gets no speech.
MODELFILE = 'FROM {gguf}\nPARAMETER num_thread 1\nTEMPLATE "{{{{ .Prompt }}}}<|eot_id|>Answer in words:"\n'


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
def vllm_serve(miniature, *flags):
    # The `vllm serve` command starts this module, but looks for a distribution name that the CPU build lacks.
    command = [sys.executable, "-m", "vllm.entrypoints.openai.api_server", "--model", miniature / "orpheus"]
    command += ["--enforce-eager", "--max-num-seqs", "16"]
    command += ["--dtype", "float32"]  # On most CPUs, a batch takes three times as long in bfloat16.
    command += ["--gpu-memory-utilization", "0.1", "--kv-cache-memory-bytes", str(64 * 2**20)]
    with _serving([*command, *flags], free_port(), wait=True) as backend:
        yield backend


@contextmanager
def llama_server(miniature, *flags, port=None, wait=True):
    command = [_find("llama-server", TOOLS / "llama/bin"), "--model", _gguf_of(miniature), "--threads", "1"]
    with _serving([*command, *flags], port or free_port(), wait) as backend:
        yield backend


@contextmanager
def ollama_serve(miniature, parallel):
    """An Ollama with a home of its own, whose only model is the miniature, as `orpheus`."""
    program, port = _find("ollama", TOOLS / "ollama/bin"), free_port()
    with tempfile.TemporaryDirectory() as home:
        # Nothing is inherited, since a developer's OLLAMA_MODELS would name their real models.
        environment = {"HOME": home, "OLLAMA_HOST": f"127.0.0.1:{port}", "OLLAMA_NO_CLOUD": "1"}
        environment["OLLAMA_NUM_PARALLEL"] = str(parallel)
        modelfile = Path(home, "Modelfile")
        modelfile.write_text(MODELFILE.format(gguf=_gguf_of(miniature)))
        with _running([program, "serve"], environment, port, "/api/version") as backend:
            subprocess.run([program, "create", "orpheus", "--file", modelfile], env=environment, check=True)
            yield backend


def _find(name, folder):
    notice = f"{name} is neither on PATH nor in {folder}; docs/remote.md says how to install it"
    return find_program(name, folder=folder, notice=notice)


def _gguf_of(miniature):
    from testbed.miniature.to_gguf import convert

    path = miniature / "orpheus.gguf"
    if not path.exists():
        convert(miniature / "orpheus", path)
    return path


def _serving(command, port, wait):
    command = [*command, "--host", "127.0.0.1", "--port", str(port)]
    return _running(command, os.environ, port, "/health" if wait else None)


@contextmanager
def _running(command, environment, port, health_path):
    with tempfile.TemporaryFile() as log:
        environment = {**environment, **QUIET_NEIGHBOUR, **ONE_ENGINE_PROCESS}
        process = subprocess.Popen(command, env=environment, stdout=log, stderr=log, start_new_session=True)
        try:
            backend = Backend(port, process)
            if health_path and not _becomes_healthy(backend, health_path):
                log.seek(0)
                pytest.fail(f"{command} did not start:\n{log.read()[-4000:].decode(errors='replace')}")
            yield backend
        finally:
            # The group is the server's own, and holds vLLM's engine or Ollama's runner too.
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
            process.wait()


def _becomes_healthy(backend, path):
    deadline = time.monotonic() + START_SECONDS
    while backend.process.poll() is None and time.monotonic() < deadline:
        try:
            backend.get(path)
            return True
        except urllib.error.HTTPError as loading:
            loading.close()
        except OSError:
            pass
        time.sleep(0.1)
    return False
