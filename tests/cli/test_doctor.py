import json
import logging
import subprocess
from base64 import b64encode

import pytest

from testbed.miniature.layout import HERE, load_frames
from testbed.server import command, free_port
from testbed.tone import ToneEngine
from tests.alignment.made_speech import envelope_of
from tests.support.backends import llama_server
from tests.support.machine import bare_gpu_machine, nvidia_smi
from tts_server.alignment.envelope import closing_silence
from tts_server.audio.trim import SilenceTrimmer
from tts_server.cli import main
from tts_server.cli.doctor.checks import SENTENCES
from tts_server.engines.base import BudgetExhausted
from tts_server.engines.orpheus.sizing.shape import ORPHEUS_3B
from tts_server.errors import EngineError

SPOILT = "Please close the window."


@pytest.fixture
def doctor(use_engine, capsys):
    def run(*flags, engine=None):
        use_engine(lambda: engine)
        status = main(["doctor", *flags])
        output = capsys.readouterr().out
        return status, json.loads(output) if "--json" in flags else output

    return run


def failures(report):
    return {check["name"]: check["detail"] for check in report["checks"] if not check["ok"]}


def for_real(**settings):
    done = subprocess.run(**command("doctor", "--json", **settings), capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    report = json.loads(done.stdout)
    assert [check["ok"] for check in report["checks"] if check["name"] == "speech"] == [True] * 3
    assert report["first_sound_seconds"] > 0 < report["real_time_factor"]
    return report


def test_the_miniature_can_say_its_sentences():
    assert set(SENTENCES) <= set((HERE / "sentences.txt").read_text().splitlines())


@pytest.mark.slow
def test_it_times_the_engine(doctor):
    status, report = doctor("--json", engine=ToneEngine(cost=0.1, first_chunk_delay=0.2))
    assert (status, report["ok"], failures(report)) == (0, True, {})
    assert 0.2 < report["first_sound_seconds"] < 1
    # A sentence is about 1.65 s of tone, so the delay adds 0.12.
    assert 0.21 < report["real_time_factor"] < 0.8


@pytest.mark.parametrize(
    ("fault", "words"),
    [("quiet", "is silent"), ("endless", "was truncated"), ("short", "ended after only"), ("error", "It broke.")],
)
def test_bad_speech_is_a_failure(doctor, fault, words):
    class Spoilt(ToneEngine):
        async def speak(self, request, feedback):
            spoilt = fault if request.text == SPOILT else None
            chunks = 0
            async for chunk in super().speak(request, feedback):
                if (chunks := chunks + 1) <= 3 or spoilt != "short":
                    yield chunk / 100 if spoilt == "quiet" else chunk
            if error := {"endless": BudgetExhausted(), "error": EngineError("It broke.")}.get(spoilt):
                raise error

    status, text = doctor(engine=Spoilt())
    [failure] = [line for line in text.splitlines() if line.startswith("FAILED")]
    assert (status, SPOILT in failure, words in failure) == (1, True, True)


def test_every_failed_check_is_reported_and_nothing_is_loaded(doctor, tmp_path, monkeypatch):
    nvidia_smi(bare_gpu_machine(tmp_path, monkeypatch), "550.54.15")
    (tmp_path / "config.json").write_text(ORPHEUS_3B.model_dump_json())
    engine = ToneEngine()
    flags = ["--model", str(tmp_path), "--quantization", "gguf", "--max-model-len", "200000"]
    status, report = doctor("--json", *flags, engine=engine)
    assert (status, list(failures(report))) == (1, ["driver", "C compiler", "quantization", "memory"])
    assert (report["cards"][0]["driver"], report["versions"]["vllm"]) == ("550.54.15", "0.32.0")
    assert (engine.requests, report["real_time_factor"]) == ([], None)


def test_a_server_that_is_not_there_is_not_waited_for(doctor):
    url = f"127.0.0.1:{free_port()}"
    status, report = doctor("--json", "--engine-url", f"http://ann:p%40ss word@{url}/v1?sig=abc")
    assert (status, list(failures(report))) == (1, ["server"])
    assert f"Nothing answers at http://{url}" in failures(report)["server"]
    assert report["settings"] == {"engine_url": f"http://***@{url}/v1?***"}


@pytest.mark.parametrize("flags", [["--engine", "remote"], ["--engine", "piper", "--voice", "tara"]])
def test_settings_that_make_no_engine_are_reported(doctor, flags):
    status, report = doctor("--json", *flags)
    assert (status, list(failures(report))) == (1, ["settings"])


def test_no_secret_reaches_the_report_even_through_an_error(doctor, monkeypatch):
    login = b64encode(b"ann:pass/word").decode()
    secrets = ["k3y", "engine-key", "hub-token", "arg-token", "nested-secret", "odd-name-value", "pass/word"]
    secrets += ["pass%2Fword", login, "query-secret", "hf_" + "a" * 34]
    quoted = f"It saw {', '.join(secrets)} at https://bob:other@127.0.0.1/file?signed=1 with fp8_e4m3."

    class Indiscreet(ToneEngine):
        async def start(self, report):
            logging.getLogger("tts_server.engines").warning("%s", quoted)
            raise EngineError(quoted)

    monkeypatch.setenv("HF_TOKEN", "hub-token")
    arguments = {"hf_token": "arg-token", "extra": {"auth": ["Bearer nested-secret"], "x": "odd-name-value"}}
    arguments |= {"kv_cache_dtype": "fp8_e4m3", "max_num_batched_tokens": 4096}
    flags = ["--engine", "piper", "--api-keys", "k3y", "--engine-api-key", "engine-key"]
    flags += ["--engine-url", "http://ann:pass%2Fword@127.0.0.1:1?key=query-secret"]
    status, report = doctor("--json", *flags, "--engine-args", json.dumps(arguments), engine=Indiscreet())
    cleaned = f"It saw {', '.join(['***'] * len(secrets))} at https://***@127.0.0.1/file?*** with fp8_e4m3."
    assert (status, failures(report), report["warnings"]) == (1, {"engine": cleaned}, [cleaned])
    assert [secret for secret in secrets if secret in json.dumps(report)] == []
    assert report["settings"]["engine_args"].items() >= {"kv_cache_dtype": "fp8_e4m3", "hf_token": "***"}.items()
    assert report["settings"]["engine_args"]["max_num_batched_tokens"] == 4096


@pytest.mark.slow
@pytest.mark.model
def test_on_piper():
    assert for_real(engine="piper")["fast_paths"] == []


@pytest.mark.slow
@pytest.mark.model
def test_on_vllm(real_vllm, miniature):
    from testbed.snac_reference import reference_decode

    report = for_real(model=miniature / "orpheus", codec=miniature / "snac", max_streams=2, aligner="off")
    paths = {path["name"]: path["on"] for path in report["fast_paths"]}
    assert paths.items() >= {"slot sampler": True, "short output layer": True, "codec CUDA graphs": False}.items()
    assert all(path["why"] for path in report["fast_paths"])
    spoken = [check["detail"] for check in report["checks"] if check["name"] == "speech"]
    for text, detail in zip(SENTENCES, spoken, strict=True):
        samples = SilenceTrimmer().process(reference_decode(miniature / "snac", load_frames()[text], 1))
        # A stream gets as much of the closing silence as it needs while it waits for the engine.
        whole = len(samples) / 24_000
        assert whole - closing_silence(envelope_of(samples)) - 0.1 <= float(detail.split()[-4]) <= whole + 0.1


@pytest.mark.slow
@pytest.mark.model
def test_on_a_remote_server(miniature):
    with llama_server(miniature, "--ctx-size", "2048", "--parallel", "1") as server:
        report = for_real(engine_url=server.url, model=miniature / "orpheus", codec=miniature / "snac")
    assert report["engine"]["name"] == "remote"
    assert report["skip_opening"]["seconds"] == 0  # The miniature speaks from its first frame.
    assert "codec on the GPU" in [path["name"] for path in report["fast_paths"]]
