"""Our requests, as the request classes of vLLM-Omni and SGLang-Omni read them.

Their packages need a GPU's stack to import, so only the files with those classes are loaded.
"""

import importlib.util
import os
import sys

import pytest

from testbed.server import ROOT
from tests.engines.speech_api.servers import Omni, models, wav
from tests.engines.speech_api.speaking import TEXT, say
from tts_server.engines.voices import Sampling

pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("ignore::pydantic.PydanticDeprecatedSince20")]

PACKAGES = ROOT / ".tools/speech-servers"


@pytest.fixture
def load(monkeypatch):
    def load(name):
        if not (file := PACKAGES / f"{name.replace('.', '/')}.py").exists():
            (pytest.fail if os.environ.get("CI") else pytest.skip)("scripts/test installs the speech servers' packages")
        spec = importlib.util.spec_from_file_location(name, file)
        monkeypatch.setitem(sys.modules, name, module := importlib.util.module_from_spec(spec))
        spec.loader.exec_module(module)
        return module

    return load


@pytest.mark.parametrize("owner", ["vllm", "sglang-omni"])
async def test_every_field_is_one_that_the_server_reads(started, load, tmp_path, owner):
    if owner == "vllm":
        request_class = load("vllm_omni.entrypoints.openai.protocol.audio").OpenAICreateSpeechRequest
    else:
        load("sglang_omni.client.types")
        request_class = load("sglang_omni.serve.protocol").CreateSpeechRequest
    (recording := tmp_path / "anna.wav").write_bytes(wav())
    custom = {
        "anna": {"ref_audio": recording, "ref_text": "Good day."},
        "bert": {"ref_audio": "https://files.example/bert.wav", "engine_args": {"x_vector_only_mode": True}},
        "old": {"description": "An old man.", "engine_args": {"task_type": "VoiceDesign"}},
    }
    (peer := Omni()).pages["/v1/models"] = models(owner, Omni.MODEL)
    peer.upload("Carl")
    engine = await started(peer, custom_voices=custom)
    for voice in ("anna", "bert", "old", "carl"):
        await say(engine, voice)
    await say(engine, "ryan", instructions="Angry.", sampling=Sampling(seed=2**62), attempt=1)

    requests = [request_class.model_validate(body, strict=True) for body in peer.bodies]
    # Both classes drop a field that they do not know, without a word.
    assert [request.model_dump(exclude_unset=True) for request in requests] == peer.bodies
    anna, bert, old, carl, ryan = requests
    assert (anna.input, anna.ref_text, anna.ref_audio[:26]) == (TEXT, "Good day.", "data:audio/wav;base64,UklG")
    assert (bert.x_vector_only_mode, old.instructions, carl.voice) == (True, "An old man.", "carl")
    assert (ryan.instructions, ryan.stream_format) == ("Angry.", "sse")
