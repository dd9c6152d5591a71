"""The docs' commands, samples and links work. test_public_surface.py compares the names in them with the code."""

import importlib.metadata
import importlib.util
import json
import os
import re
import shlex
import shutil
import subprocess
import sys
import zipfile
from contextlib import ExitStack, contextmanager
from functools import cache
from pathlib import Path
from types import ModuleType

import httpx
import pytest
from websockets.sync.client import connect

from testbed.books import epub_of_chapters
from testbed.server import ROOT, eventually, free_port
from tests.support.hearing import decode
from tts_server.cli import COMMANDS, build_parser
from tts_server.cli.flags import options_from, settings_from
from tts_server.config.settings import Settings, load_settings
from tts_server.text import TextRules, languages, split_text

README = ROOT / "README.md"
MANUAL = sorted((ROOT / "docs").rglob("*.md"))
NAMES = {str(page.relative_to(ROOT / "docs")) for page in MANUAL}
PAGES = [README, *MANUAL, ROOT / "testbed/miniature/README.md"]
# test_install.py runs the first two, the third runs this test, and the last is what PATH does here.
RUN_ELSEWHERE = ("scripts/setup", "pip install", "scripts/test", "source .venv/bin/activate")
# The prose names these, and no command on any page has them.
OTHER_PROGRAMS_FLAGS = {"--build-arg", "--max-num-seqs"}
# What development.md tells its reader to enter in registry.py and app.py.
SERVE_THE_EXAMPLES = """
from tts_server.api import app
from tts_server.cli import main
from tts_server.engines.registry import ENGINES

ENGINES["beep"] = "__main__:BeepEngine"
app.DIALECTS += (DIALECT,)
main(["serve", "--engine", "beep"])
"""


def blocks_of(page, language, *, runnable=True):
    """A block that opens with `# needs …` cannot be run here."""
    blocks = re.findall(r"^ *```(\w*)\n(.*?)^ *```", page.read_text(), re.DOTALL | re.MULTILINE)
    blocks = [block for name, block in blocks if re.fullmatch(language, name)]
    return [block for block in blocks if not (runnable and block.startswith("# needs "))]


def commands_of(page, language="bash|console", *, runnable=True):
    """Each command, with the output that the page shows for it after a `$`, or None."""
    commands = []
    for block in blocks_of(page, language, runnable=runnable):
        if block.startswith("$ "):
            commands += re.findall(r"^\$ (.*)\n((?:(?!\$ ).*\n)*)", block, re.MULTILINE)
        else:
            commands += [(line, None) for line in re.findall(r"^[^#\n].*", block.replace("\\\n", ""), re.MULTILINE)]
    return commands


def without_blocks(page):
    return re.sub(r"```.*?```", "", page.read_text(), flags=re.DOTALL)


def code_in(page):
    """Every command and every span of code in the prose."""
    commands = [command for command, _ in commands_of(page, "|sh|bash|console", runnable=False)]
    return commands + re.findall(r"`([^`]+)`", without_blocks(page))


def each(pages):
    return pytest.mark.parametrize("page", pages, ids=lambda page: str(page.relative_to(ROOT)))


@pytest.fixture
def shell(tmp_path):
    """Keywords for subprocess, as in a clone with the environment activated."""
    shutil.copytree(ROOT / "samples", tmp_path / "samples")
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    settings = {"TTS_ENGINE": "piper", "TTS_PORT": str(free_port()), "TTS_DATA_DIR": str(tmp_path / "data")}
    return {"cwd": tmp_path, "env": {**os.environ, "PATH": path, **settings}, "text": True}


@contextmanager
def serving(command, shell):
    with subprocess.Popen(["bash", "-c", f"exec env {command}"], stdout=subprocess.PIPE, **shell) as server:
        try:
            assert server.stdout.readline().startswith(f"ready: http://127.0.0.1:{shell['env']['TTS_PORT']}")
            yield
        finally:
            server.terminate()


def follow(commands, shell):
    """Run the commands as a reader would: with a server in another terminal, and the id of the job that they made."""
    port = shell["env"]["TTS_PORT"]
    ours = {":8000": f":{port}", "port 10200": f"port {free_port()}", "0.0.0.0": "127.0.0.1"}
    with ExitStack() as terminal:
        is_serving = False
        for command, shown in commands:
            for written, meant in ours.items():
                command = command.replace(written, meant)
            is_server = "tts-server serve" in command
            if is_server or (command.startswith("curl") and not is_serving):
                terminal.close()
                terminal.enter_context(serving(command if is_server else "tts-server serve", shell))
                is_serving = True
            if is_server or command.startswith(RUN_ELSEWHERE):
                continue
            output = subprocess.check_output(["bash", "-c", command], **shell)
            if shown is not None:
                assert re.fullmatch(re.escape(shown.strip()).replace("…", ".+"), output.strip()), output
            if output.startswith('{"id"'):
                job = ours["/v1/jobs/ID"] = f"/v1/jobs/{json.loads(output)['id']}"
                eventually(lambda job=job: httpx.get(f"http://127.0.0.1:{port}{job}").json()["status"] == "done", 60)


@pytest.mark.slow
@pytest.mark.model
def test_the_readmes_commands(shell, tmp_path):
    for sample in tmp_path.glob("samples/*.py"):
        sample.write_text(sample.read_text().replace(":8000", f":{shell['env']['TTS_PORT']}"))
    more = ["python samples/stream.py", "tts-server plan --gpu-memory 24"]
    follow([*commands_of(README), *((command, None) for command in more)], shell)
    for name in ("order.mp3", "bread.m4b", "server.wav", "agent.wav", "stream.wav"):
        assert decode((tmp_path / name).read_bytes()).std() > 0.02, name
    assert "-->" in (tmp_path / "bread.srt").read_text()


@pytest.mark.slow
@each([page for page in MANUAL if commands_of(page)])
def test_the_manuals_commands(page, shell, tmp_path):
    """On the tone engine, which has Orpheus's voices and starts at once, unless a command names Piper."""
    program = tmp_path / "tts-server"
    choice = 'case "$*" in *"--engine piper"*) module=tts_server ;; *) module=testbed.tone ;; esac'
    program.write_text(f'#!/bin/sh\n{choice}\nexec python -m $module "$@"\n')
    program.chmod(0o755)
    shell["env"] |= {"PATH": f"{tmp_path}{os.pathsep}{shell['env']['PATH']}", "PYTHONPATH": str(ROOT)}
    chapters = {"Ebb": "<p>The tide went out.</p>", "Flow": "<p>It came back.</p>"}
    (tmp_path / "book.epub").write_bytes(epub_of_chapters(chapters))
    (tmp_path / "scene.txt").write_text("Ann: Good morning.\nMr. Lee: Come in.\n")
    commands = commands_of(page)
    follow(commands, shell)
    script = "\n".join(command for command, _ in commands)
    for name in re.findall(r"(?:-o|--captions) (\S+)", re.sub(r"-o .* --per-chapter", "-o book/01*", script)):
        written = next(tmp_path.glob(name)).read_bytes()
        if name.endswith((".zip", ".epub")):
            with zipfile.ZipFile(tmp_path / name) as archive:
                written = archive.read(next(each for each in archive.namelist() if each.endswith(".mp3")))
        format = "pcm" if name.endswith(".pcm") else None
        assert b"-->" in written if name.endswith(".srt") else decode(written, format).std() > 0.02, name


@pytest.mark.slow
@pytest.mark.parametrize("page", ["README.md", "docs/python.md"])
@pytest.mark.model
def test_the_python_samples(shell, page):
    blocks = blocks_of(ROOT / page, "python")
    assert blocks
    for block in blocks:
        assert subprocess.check_output([sys.executable, "-c", block], **shell)


@pytest.mark.slow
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
    rows = re.findall(
        r"^\| `(\w\w)` \| `(.+)` \| (.+) \|$", (ROOT / "docs/reference/text.md").read_text(), re.MULTILINE
    )
    assert {language for language, _, _ in rows} == set(languages.WITH_TABLES)
    for language, written, spoken in rows:
        (segment,) = split_text(written, TextRules(language))
        assert segment.spoken[:-1] == spoken


@cache
def parser():
    return build_parser()


@each([*PAGES, *sorted((ROOT / "configs").iterdir())])
def test_our_commands_parse_and_their_settings_load(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("configs").symlink_to(ROOT / "configs")
    for block in blocks_of(page, "toml"):
        named = re.match(r"# (\w+\.toml)", block)
        file = Path(named[1] if named else "unnamed.toml")
        file.write_text(block.replace("REPLACE-WITH-A-RANDOM-SECRET", "0123456789abcdef"))
        assert load_settings(file).model_fields_set
    for code in code_in(page) + re.findall(r"^#   (tts-server .*)", page.read_text(), re.MULTILINE):
        if found := re.search(r"(?:^| )(?:tts-server(?::gpu)?|testbed\.tone) (\w.*)", code):
            words = ["1" if word == "S" else word for word in shlex.split(found[1], comments=True)]  # A number to come.
            assert words[0] in COMMANDS, code
            if words[1:]:
                arguments = parser().parse_args(words)
                settings_from(arguments)
                options_from(arguments)


def flags_of(command):
    return [flag for action in command._actions for flag in action.option_strings]


@cache
def known_flags():
    benchmarks = [path.read_text() for path in (ROOT / "benchmarks").rglob("*.py")]
    commands = [command for page in PAGES for command, _ in commands_of(page, "|sh|bash|console", runnable=False)]
    ours = [flag for command in parser()._subparsers._group_actions[0].choices.values() for flag in flags_of(command)]
    return {*re.findall(r"--[a-z][\w-]*", " ".join(ours + benchmarks + commands)), *OTHER_PROGRAMS_FLAGS}


@each(PAGES)
def test_what_a_page_names_exists(page):
    prose, code = without_blocks(page), "\n".join(code_in(page))

    def in_code(pattern):
        return set(re.findall(pattern, code, re.MULTILINE))

    tables = "".join(re.findall(r"^\| Setting \|.*\n((?:\|.*\n)+)", prose, re.MULTILINE))
    names = re.findall(r"^\| (`[^|]*)", tables, re.MULTILINE) + re.findall(r"[Tt]he\s+settings?\s+(`\w+`)", prose)
    settings = set(re.findall(r"`(\w+)`", " ".join(names))) | {name.lower() for name in in_code(r"\bTTS_(\w+)")}
    assert settings - set(Settings.model_fields) == set()

    flags = re.findall(r"--[a-z][\w-]*", " ".join(in_code(r"^(?:--|say |text |bench ).*")))
    assert set(flags) - known_flags() == set()

    extras = ",".join(in_code(r'pip install .*"(?:\.|tts-server)\[(.*?)\]')).split(",")
    assert set(extras) - {"", *importlib.metadata.metadata("tts-server").get_all("Provides-Extra")} == set()

    paths = in_code(r"(?<![\w/.])(?:benchmarks|configs|deploy|requirements|samples|scripts|testbed|tests)/[\w/.-]*")
    assert [path for path in paths if not (ROOT / path).exists()] == []
    modules = in_code(r"-m ((?:benchmarks|testbed)[\w.]*)")
    assert [module for module in modules if not importlib.util.find_spec(module)] == []


@each([*PAGES, ROOT / "CHANGELOG.md"])
def test_links_lead_somewhere(page):
    prose = re.sub(r"`[^`\n]*`", "", without_blocks(page))
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", prose):
        path = page.parent / target if target else page
        assert path.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", without_blocks(path), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings]


def test_the_readme_lists_each_page_once():
    contents = README.read_text().partition("\n## Docs\n")[2]
    assert sorted(re.findall(r"\(docs/(.*?)\)", contents)) == sorted(NAMES)


def test_the_pages_that_other_files_name_exist():
    folders = ("benchmarks", "configs", "deploy", "samples", "scripts", "testbed", "tests", "tts_server")
    kinds = ("", ".py", ".toml", ".yaml", ".conf", ".cpu", ".gpu")
    files = [path for folder in folders for path in (ROOT / folder).rglob("*") if path.suffix in kinds]
    named = {
        name
        for path in files
        if path.is_file()
        for name in re.findall(rb"docs/((?:reference/)?[\w-]+\.md)", path.read_bytes())
    }
    assert named
    assert {name.decode() for name in named} - NAMES == set()


def test_the_map_of_the_code():
    source, page = ROOT / "tts_server", ROOT / "docs/development.md"
    starts = dict(re.findall(r"^\| `(\w+)` \| .* \| `(\S+\.py)` \|$", page.read_text(), re.MULTILINE))
    assert set(starts) == {path.parent.name for path in source.glob("*/__init__.py")}
    assert [start for package, start in starts.items() if not (source / package / start).exists()] == []
    named = re.findall(r"`((?:api|engines|export|jobs|text)/[\w/.]*)`", without_blocks(page))
    assert [path for path in named if not (source / path).exists()] == []
