"""The docs' commands, samples and links work."""

import json
import os
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path
from types import ModuleType

import httpx
import pytest
from websockets.sync.client import connect

from testbed.server import ROOT, free_port
from tests.support.hearing import decode
from tts_server.settings import Settings
from tts_server.text import TextRules, languages, split_text

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
# test_install.py runs the first, the second runs this test, and the third is what PATH does here.
RUN_ELSEWHERE = ("scripts/setup", "scripts/test", "source .venv/bin/activate")
# What development.md tells its reader to enter in factory.py and app.py.
SERVE_THE_EXAMPLES = """
from tts_server.api import app, server
from tts_server.settings import load_settings

app.DIALECTS += (DIALECT,)
settings = load_settings()
asyncio.run(server.serve(settings, BeepEngine(settings)))
"""


def blocks_of(page, language):
    blocks = re.findall(rf"^```{language}\n(.*?)^```", page.read_text(), re.DOTALL | re.MULTILINE)
    return [block for block in blocks if "# needs a GPU" not in block]


@pytest.fixture
def shell(tmp_path):
    """Keywords for subprocess, as in a clone with the environment activated."""
    shutil.copytree(ROOT / "samples", tmp_path / "samples")
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    settings = {"TTS_ENGINE": "piper", "TTS_PORT": str(free_port()), "TTS_DATA_DIR": str(tmp_path / "data")}
    return {"cwd": tmp_path, "env": {**os.environ, "PATH": path, **settings}, "text": True}


@pytest.mark.slow
@pytest.mark.model
def test_the_readmes_commands(shell, tmp_path):
    port = shell["env"]["TTS_PORT"]
    for sample in tmp_path.glob("samples/*.py"):
        sample.write_text(sample.read_text().replace(":8000", f":{port}"))
    lines = [line for block in blocks_of(ROOT / "README.md", "bash") for line in block.splitlines()]
    lines += ["python samples/stream.py", "tts-server plan --gpu-memory 24"]
    server = None
    try:
        for line in lines:
            if line.startswith("tts-server serve"):
                server = subprocess.Popen(shlex.split(line, comments=True), stdout=subprocess.PIPE, **shell)
                assert server.stdout.readline().startswith(f"ready: http://127.0.0.1:{port}")
            elif not line.startswith(RUN_ELSEWHERE):
                subprocess.run(["bash", "-c", line.replace(":8000", f":{port}")], check=True, **shell)
    finally:
        if server:
            server.terminate()
            server.communicate()
    for name in ("order.mp3", "bread.m4b", "server.wav", "agent.wav", "stream.wav"):
        assert decode((tmp_path / name).read_bytes()).std() > 0.02, name
    assert "-->" in (tmp_path / "bread.srt").read_text()


@pytest.mark.slow
@pytest.mark.parametrize("page", ["README.md", "docs/python.md"])
@pytest.mark.model
def test_the_python_samples(shell, page):
    blocks = blocks_of(ROOT / page, "python")
    assert blocks
    for block in blocks:
        assert subprocess.check_output([sys.executable, "-c", block], **shell)


def test_the_example_engine_speaks_through_the_example_dialect(shell):
    engine, dialect, *_ = blocks_of(ROOT / "docs/development.md", "python")
    address = f"127.0.0.1:{shell['env']['TTS_PORT']}"
    program = [sys.executable, "-c", engine + dialect + SERVE_THE_EXAMPLES]
    with subprocess.Popen(program, stdout=subprocess.PIPE, **shell) as server:
        try:
            assert server.stdout.readline().startswith(f"ready: http://{address} (beep")
            reply = httpx.post(f"http://{address}/acme/say", json={"words": "Hello there."})
            assert decode(reply.content).std() > 0.02
            reply = httpx.post(f"http://{address}/acme/say", json={"words": "Hello.", "speaker": "nobody"})
            assert (reply.status_code, reply.json()) == (400, {"problem": "unknown_voice"})
            with connect(f"ws://{address}/acme/talk") as socket:
                socket.send(json.dumps({"words": "Hello there."}))
                audio = b""
                while isinstance(message := socket.recv(10), bytes):
                    audio += message
            assert any(audio)
            assert json.loads(message) == {"ended": "complete"}
        finally:
            server.terminate()


def test_the_example_language(monkeypatch):
    page = ROOT / "docs/development.md"
    module = ModuleType(f"{languages.__name__}.nl")
    exec(blocks_of(page, "python")[2], vars(module))
    monkeypatch.setitem(sys.modules, module.__name__, module)
    monkeypatch.setattr(languages, "WITH_TABLES", ("nl",))
    (segment,) = split_text("Om 9:15 kost 2-3 km € 12,50.", TextRules("nl-example"))
    assert f"\n{segment.text} ⟶ {segment.spoken}\n" in page.read_text()


def test_the_readings_of_other_languages():
    rows = re.findall(r"^\| `(\w\w)` \| `(.+)` \| (.+) \|$", (ROOT / "docs/text.md").read_text(), re.MULTILINE)
    assert {language for language, _, _ in rows} == set(languages.WITH_TABLES)
    for language, written, spoken in rows:
        (segment,) = split_text(written, TextRules(language))
        assert segment.spoken[:-1] == spoken


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    prose = re.sub(r"```.*?```|`[^`\n]*`", "", page.read_text(), flags=re.DOTALL)
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", prose):
        path = page.parent / target if target else page
        assert path.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", path.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings]


def test_every_setting_is_documented():
    page = (ROOT / "docs/settings.md").read_text()
    assert [name for name in Settings.model_fields if f"`{name}`" not in page] == []
