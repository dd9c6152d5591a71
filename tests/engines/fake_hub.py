"""A stand-in for the Hugging Face hub. Its client reads HF_ENDPOINT on import, so it is tried in a new process."""

import hashlib
import json
import os
import subprocess
import sys
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

COMMIT = "a" * 40
REFUSALS = {
    "gated": (401, "GatedRepo"),
    "missing": (404, "RepoNotFound"),
    "empty": (404, "EntryNotFound"),
    "forbidden": (403, ""),
}
"""The status and the error code with which owner/NAME answers a request for a file."""


class FakeHub(ThreadingHTTPServer):
    """Every repository lists `files`, and serves them unless REFUSALS names it. `fetched` has each GET's path."""

    def __init__(self, home, files):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.home, self.files, self.fetched = home, files, []

    def run(self, script, **variables):
        """Runs Python against this hub, and gives the JSON that it prints."""
        environment = os.environ | {"HF_ENDPOINT": f"http://127.0.0.1:{self.server_port}", "HF_HOME": str(self.home)}
        return json.loads(subprocess.check_output([sys.executable, "-c", script], env=environment | variables))


@contextmanager
def fake_hub(home, files=None):
    """`home` is the folder for the client's cache."""
    with FakeHub(home, files or {}) as hub:
        threading.Thread(target=hub.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield hub
        finally:
            hub.shutdown()


class _Handler(BaseHTTPRequestHandler):
    def do_HEAD(self):
        files, path, headers = self.server.files, self.path.partition("?")[0], {"X-Repo-Commit": COMMIT}
        if "/tree/" in path:
            tree = [{"type": "file", "path": name, "size": len(data), "oid": name} for name, data in files.items()]
            body = json.dumps(tree).encode()
        elif path.startswith("/api/"):
            siblings = [{"rfilename": name} for name in files]
            body = json.dumps({"id": "owner/open", "sha": COMMIT, "siblings": siblings}).encode()
        else:
            body = files.get(path.rpartition("/")[2], b"")
            headers["ETag"] = hashlib.sha256(body).hexdigest()
        status, code = REFUSALS.get(path.removeprefix("/owner/").partition("/")[0], (200, ""))
        self.send_response(status)
        for name, value in (headers | {"Content-Length": len(body), "X-Error-Code": code}).items():
            self.send_header(name, str(value))
        self.end_headers()
        return body

    def do_GET(self):
        self.server.fetched.append(self.path)
        self.wfile.write(self.do_HEAD())

    def log_message(self, *_):
        pass
