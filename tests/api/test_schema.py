import subprocess
import sys

import pytest

from testbed.server import running_server

CHECKS = [
    "not_a_server_error",
    "status_code_conformance",
    "content_type_conformance",
    "response_schema_conformance",
]


@pytest.mark.slow
def test_generated_requests_get_the_replies_that_the_schema_promises(tmp_path):
    with running_server(tone={}, max_text_length=500) as server:
        arguments = [f"--checks={','.join(CHECKS)}", "--seed=1", "--max-examples=25", "--phases=coverage,fuzzing"]
        run = subprocess.run(
            [sys.executable, "-m", "schemathesis.cli", "run", f"{server.url}/openapi.json", *arguments],
            cwd=tmp_path,
            capture_output=True,
            text=True,
        )
        assert run.returncode == 0, run.stdout + run.stderr
        assert server.metric("tts_utterances_total", reason="complete") > 0
        assert "Traceback" not in server.log
