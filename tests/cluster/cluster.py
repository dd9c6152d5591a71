"""A real Ray cluster of two nodes on loopback, serving deploy/ray/serve.yaml on the tone engine."""

import os
import secrets
import subprocess
import sys
import tempfile
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil
import yaml

from testbed.server import ROOT, Server, free_port

QUIET_RAY = {
    "RAY_USAGE_STATS_ENABLED": "0",
    # This keeps every node on loopback, and stops Ray from finding its own address by way of a public one.
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
}
RAY_ON_BUSY_CORES = {
    "RAY_enable_worker_prestart": "0",
    "RAY_prestart_worker_first_driver": "0",
    "RAY_SERVE_PROXY_READY_CHECK_TIMEOUT_S": "120",
}
RAY_TOKEN = secrets.token_hex(32)


class Cluster(Server):
    def __init__(self, process, folder, metrics_port, args):
        super().__init__(process, free_port(), folder / "log")
        self._metrics_url = f"http://127.0.0.1:{metrics_port}/metrics"
        self.gate = folder / "gate"
        self._folder = folder
        self._args = args

    def deploy(self, replicas):
        config = yaml.safe_load((ROOT / "deploy/ray/serve.yaml").read_text())
        config["proxy_location"] = "HeadOnly"  # Two proxies on one machine would want the same port.
        config["http_options"]["port"] = self.port
        config["applications"][0]["args"] = self._args
        config["applications"][0]["deployments"][0]["num_replicas"] = replicas
        path = self._folder / f"serve-{replicas}.yaml"
        path.write_text(yaml.safe_dump(config))
        print(path, file=self.process.stdin, flush=True)

    def speakers(self, text):
        """The process ids of the replicas that have noted a text with this in it, in order."""
        lines = (self._folder / "spoken").read_text().splitlines()
        return [int(line.partition(" ")[0]) for line in lines if text in line]

    def head_metrics(self):
        reply = self.http.get(self._metrics_url, headers={"Authorization": f"Bearer {RAY_TOKEN}"})
        return reply.raise_for_status().text.splitlines()

    def log_files(self):
        """The text of all that Ray and Serve have logged."""
        files = (self._folder / "ray/session_latest/logs").rglob("*")
        return self.log + "".join(file.read_text(errors="replace") for file in files if file.is_file())

    def processes(self):
        return psutil.Process(self.process.pid).children(recursive=True)

    def proxy(self):
        return next(process for process in self.processes() if ("127.0.0.1", self.port) in listening(process))


def listening(process):
    try:
        connections = process.net_connections("inet")
    except psutil.NoSuchProcess:
        return []
    return [each.laddr for each in connections if each.status == psutil.CONN_LISTEN]


@contextmanager
def running_cluster(args, **variables):
    # A Unix socket's path must be short.
    with tempfile.TemporaryDirectory(prefix="ray", dir="/tmp", ignore_cleanup_errors=True) as name:
        folder, metrics_port = Path(name), free_port()
        (folder / "spoken").touch()
        inherited = {key: value for key, value in os.environ.items() if not key.startswith("RAY_")}
        ours = {"RAY_TMPDIR": name, "SPOKEN_LOG": str(folder / "spoken"), "PYTHONPATH": str(ROOT)}
        with (folder / "log").open("w") as log:
            process = subprocess.Popen(
                [sys.executable, "-m", "tests.cluster.nodes", str(metrics_port)],
                env={**inherited, **QUIET_RAY, **RAY_ON_BUSY_CORES, **ours, "RAY_AUTH_TOKEN": RAY_TOKEN, **variables},
                stdin=subprocess.PIPE,
                stdout=log,
                stderr=log,
                text=True,
                start_new_session=True,
            )
        cluster = Cluster(process, folder, metrics_port, args)
        try:
            yield cluster
        finally:
            print(cluster.log[-8000:])
            cluster.http.close()
            _end(process)


def _end(process):
    """Ray's processes have groups of their own, but all of them stay in the session that we began."""
    with suppress(BrokenPipeError):
        process.stdin.close()
    while members := [each for each in psutil.process_iter() if _lives_in_session(each, process.pid)]:
        for member in members:
            with suppress(psutil.NoSuchProcess):
                member.kill()
    process.wait()


def _lives_in_session(process, session):
    try:
        return os.getsid(process.pid) == session and process.status() != psutil.STATUS_ZOMBIE
    except (OSError, psutil.Error):
        return False
