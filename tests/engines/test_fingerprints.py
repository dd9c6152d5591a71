"""A local model's fingerprint changes with its sound, and with nothing else. Each remote engine tests its own."""

import hashlib
import os
import shutil

import pytest

from tts_server.config.settings import Settings
from tts_server.engines.fingerprints import file_digests
from tts_server.engines.orpheus.sizing.options import read_options
from tts_server.engines.orpheus.vllm.arguments import engine_arguments
from tts_server.engines.orpheus.vllm.weights import Adapter, model_fingerprints
from tts_server.engines.piper import loading
from tts_server.engines.piper.engine import PiperEngine


def fill(folder, **files):
    folder.mkdir(parents=True, exist_ok=True)
    for name, content in files.items():
        (folder / ".".join(name.rsplit("_", 1))).write_text(content)
    return folder


def on_vllm(model, loaded_adapters=(), **settings):
    options = read_options(Settings(model=model, **settings))
    return model_fingerprints(options, engine_arguments(options, None), loaded_adapters)


@pytest.fixture
def model(tmp_path):
    return fill(tmp_path / "model", config_json="{}", model_safetensors="first")


def test_the_weights_count_by_their_content(model, tmp_path):
    first = on_vllm(model)
    assert on_vllm(fill(shutil.copytree(model, tmp_path / "copy"), README_md="Notes", optimizer_pt="state")) == first
    stamp = (model / "model.safetensors").stat().st_mtime_ns
    os.utime(fill(model, model_safetensors="other") / "model.safetensors", ns=(stamp, stamp))
    assert first != on_vllm(model) != on_vllm(fill(model, config_json='{"rope_theta": 1}'))


def test_only_the_settings_that_may_change_the_sound_count(model):
    audible = [{}, {"dtype": "float16"}, {"quantization": "fp8"}]
    for arguments in ({"kv_cache_dtype": "fp8"}, {"hf_overrides": {"a": 1}}, {"hf_overrides": {"a": 2}}, {"new": 1}):
        audible.append({"engine_args": arguments})
    assert len({on_vllm(model, **settings)[None] for settings in audible}) == len(audible)

    arguments = {"max_num_seqs": 2, "cpu_offload_gb": 1, "enforce_eager": True, "hf_token": "secret", "dtype": "auto"}
    assert on_vllm(model, max_streams=3, gpu_memory_utilization=0.5, engine_args=arguments) == on_vllm(model)


def test_an_adapter_counts_for_its_own_voice_alone(model, tmp_path):
    def trained(weights):
        folder = fill(tmp_path / "ann", adapter_config_json="{}", adapter_model_safetensors=weights)
        return on_vllm(model, [Adapter("ann", str(folder), frozenset())])

    first, second = trained("first"), trained("second")
    assert first[None] == second[None] == on_vllm(model)[None]
    assert len({first[None], first["ann"], second["ann"]}) == 3


def test_a_hub_id_that_vllm_downloads_counts_by_its_commit(tmp_path, monkeypatch):
    def at(commit):
        fill(tmp_path / "models--owner--name/snapshots" / commit, config_json="{}")
        (fill(tmp_path / "models--owner--name/refs") / "best").write_text(commit)
        return on_vllm("owner/name", engine_args={"revision": "best"})

    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path))
    assert at("a" * 40) == at("a" * 40) != at("b" * 40)


def test_a_file_in_the_hubs_cache_is_known_without_being_read(tmp_path):
    digest = hashlib.sha256(b"weights").hexdigest()
    (tmp_path / "cached").symlink_to(f"../../blobs/{digest}")
    (tmp_path / "copied").write_bytes(b"weights")
    assert file_digests([tmp_path / "cached", tmp_path / "copied"]) == [digest, digest]


async def test_each_piper_voice_is_known_by_the_files_that_were_loaded(tmp_path, monkeypatch):
    async def started():
        engine = PiperEngine(Settings(voices=[tmp_path / "ann.onnx", tmp_path / "bob.onnx"]))
        await engine.start(lambda state: None)
        await engine.close()
        return engine

    monkeypatch.setattr(loading, "load", lambda path: None)
    for name in ("ann.onnx", "ann.onnx.json", "bob.onnx", "bob.onnx.json"):
        (tmp_path / name).write_text(name)
    engines = [await started()]
    for name in ("ann.onnx", "ann.onnx.json"):
        (tmp_path / name).write_text("changed")
        engines.append(await started())
    ann, bob = engines[0].voices
    assert [len({engine.fingerprint(voice) for engine in engines}) for voice in (ann, bob)] == [3, 1]
