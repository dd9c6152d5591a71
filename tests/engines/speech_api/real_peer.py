"""The engine against fastkokoro, a real Kokoro server from PyPI, with Whisper as the judge.

Its install takes minutes and needs npm, so these tests run only when this file is named:

    scripts/test tests/engines/speech_api/real_peer.py -n 0 -s
"""

import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from testbed.kokoro import kokoro_folder
from testbed.server import ROOT, Server, eventually, free_port, running_server
from testbed.sockets import stream_client
from tests.support.hearing import assert_heard, words_heard

pytestmark = [pytest.mark.slow, pytest.mark.model]

FOLDER = Path(os.environ.get("KOKORO_PEER", ROOT / ".tools/kokoro-peer"))
VOICES = ("af_alloy", "af_heart", "bm_george", "ef_dora")
# The hub's model gives its samples as one row, and the server takes only a flat list.
FLATTEN = """
import sys, onnx
model = onnx.load(sys.argv[1])
output = model.graph.output.pop(0)
model.graph.node.append(onnx.helper.make_node("Squeeze", [output.name], ["samples"]))
model.graph.output.insert(0, onnx.helper.make_tensor_value_info("samples", onnx.TensorProto.FLOAT, ["length"]))
onnx.save(model, sys.argv[2])
"""


def install():
    """The server, and the model and its voices in its form."""
    if not (FOLDER / "bin/fastkokoro").exists():
        subprocess.run([sys.executable, "-m", "venv", FOLDER], check=True)
        subprocess.run([FOLDER / "bin/pip", "install", "--quiet", "fastkokoro[cpu]==0.7.0"], check=True)
    if not (FOLDER / "voices.npz").exists():
        with kokoro_folder() as model:
            flatten = [FOLDER / "bin/python", "-c", FLATTEN, model / "onnx/model.onnx", FOLDER / "model.onnx"]
            subprocess.run(flatten, check=True)
            styles = {name: np.fromfile(model / f"voices/{name}.bin", np.float32) for name in VOICES}
        np.savez(FOLDER / "voices.npz", **{name: style.reshape(510, 1, 256) for name, style in styles.items()})


@pytest.fixture(scope="module")
def peer(tmp_path_factory):
    install()
    folder, port = tmp_path_factory.mktemp("peer"), free_port()
    settings = {
        "HOST": "127.0.0.1",
        "PORT": port,
        "MODEL_PATH": FOLDER / "model.onnx",
        "VOICES_PATH": FOLDER / "voices.npz",
        "CACHE_DIR": FOLDER / "cache",
    }
    variables = {f"FASTKOKORO_{name}": str(value) for name, value in settings.items()}
    with (folder / "log").open("w") as log:
        process = subprocess.Popen([FOLDER / "bin/fastkokoro"], env=os.environ | variables, stdout=log, stderr=log)
    server = Server(process, port, folder / "log")
    try:
        eventually(lambda: server.status("/health") == 200, 240, interval=0.5)
        yield server
    finally:
        server.http.close()
        process.kill()
        process.wait()


@pytest.fixture(scope="module")
def server(peer):
    with running_server(engine="speech-api", engine_url=peer.url) as server:
        yield server
        print(server.log)


def assert_says(audio, text, format=None):
    print("Whisper heard:", *(heard := words_heard(audio, format)))
    assert_heard(heard, text)


def test_its_voices_have_their_languages_and_its_own_default_comes_first(server):
    listed = [(voice["name"], voice["language"]) for voice in server.http.get("/v1/voices").json()["voices"]]
    assert listed == [("af_heart", "en"), ("af_alloy", "en"), ("bm_george", "en"), ("ef_dora", "es")]


def test_a_file_is_understood(server):
    body = {"input": "The train leaves soon. Please close the window.", "voice": "bm_george"}
    assert_says(server.http.post("/v1/audio/speech", json=body).raise_for_status().content, body["input"])


def test_a_turn_on_a_socket_is_understood_and_in_no_doubt(server):
    text = "Good morning. Your parcel left our warehouse today. Is there anything else I can do for you?"
    with stream_client(server) as client:
        frames = client.speak(text)
    print("The first sound took", frames.done["first_audio_ms"], "ms.")
    assert (frames.done["reason"], frames.done.get("doubtful_segments")) == ("complete", None)
    assert_says(frames.audio, text, "pcm")


def test_a_job_with_a_cast_is_understood_and_meets_no_fault(server):
    lines = [
        "The old lighthouse keeper climbed the stairs every evening, and he counted each of them as he went.",
        "Nobody in the village could remember a night when the lamp had not been lit.",
        "One winter the storm came early, and the boats were still far out at sea.",
        "He carried the oil up by hand, and he kept the flame alive until the morning.",
    ]
    text = "\n\n".join(f"{('Ann', 'Tom')[index % 2]}: {line}" for index, line in enumerate(lines))
    body = {"text": text, "cast": {"Ann": "af_heart", "Tom": "bm_george"}}
    job = server.http.post("/v1/jobs", json=body).raise_for_status().headers["location"]
    eventually(lambda: server.http.get(job).json()["status"] not in ("queued", "running"), 240, interval=0.5)
    assert_says(server.http.get(f"{job}/audio").raise_for_status().content, " ".join(lines))
    after_the_start = server.log.partition("ready: ")[2]
    assert "is done" in after_the_start and "WARNING" not in after_the_start and "ERROR" not in after_the_start
