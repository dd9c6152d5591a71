import json
import os
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from tts_server.engines.hub import fetch_file, fetch_folder
from tts_server.errors import ModelUnavailable

REFUSALS = {"gated": (401, "GatedRepo"), "missing": (404, "RepoNotFound"), "empty": (404, "EntryNotFound")}
FETCH_EACH = f"""
import json
from tts_server import TTSError
from tts_server.engines.hub import fetch_file
messages = []
for name in {[*REFUSALS, "forbidden"]}:
    try:
        fetch_file("owner/" + name, "config.json")
    except TTSError as error:
        messages.append(str(error))
print(json.dumps(messages))
"""


class RefusingHub(BaseHTTPRequestHandler):
    def do_HEAD(self):
        status, code = next((refusal for name, refusal in REFUSALS.items() if name in self.path), (403, ""))
        self.send_response(status)
        self.send_header("X-Error-Code", code)
        self.send_header("Content-Length", "0")
        self.end_headers()

    do_GET = do_HEAD

    def log_message(self, *_):
        pass


@pytest.mark.slow
def test_each_refusal_of_the_hub_names_its_fix(tmp_path):
    with ThreadingHTTPServer(("127.0.0.1", 0), RefusingHub) as hub:
        threading.Thread(target=hub.serve_forever, daemon=True).start()
        environment = {**os.environ, "HF_ENDPOINT": f"http://127.0.0.1:{hub.server_port}", "HF_HOME": str(tmp_path)}
        output = subprocess.check_output([sys.executable, "-c", FETCH_EACH], env=environment)
        hub.shutdown()
    gated, missing, empty, forbidden = json.loads(output)
    assert "is gated. Accept its terms" in gated
    assert "neither a folder nor a model" in missing
    assert "has no config.json" in empty
    assert "Cannot download config.json of owner/forbidden" in forbidden


def test_a_folder_is_used_as_it_is(tmp_path):
    assert fetch_folder(str(tmp_path), ["*"]) == tmp_path
    with pytest.raises(ModelUnavailable, match=r"has no config\.json"):
        fetch_file(str(tmp_path), "config.json")
    with pytest.raises(ModelUnavailable, match="no model folder"):
        fetch_folder(str(tmp_path / "missing"), ["*"])
