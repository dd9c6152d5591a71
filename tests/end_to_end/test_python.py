"""Real vLLM and the stateful decoder behind the Python classes and `say`."""

import asyncio
import subprocess
import sys
import wave
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from testbed.miniature.layout import SENTENCES, VOICES
from testbed.server import command
from tts_server import AsyncSynthesizer, Synthesizer

pytestmark = [pytest.mark.slow, pytest.mark.model, pytest.mark.timeout(3600), pytest.mark.usefixtures("real_vllm")]

# As orpheus-speech's users write them: no guard, no close, and the arguments that used to cut speech off.
SCRIPT = """
import wave
import torch
from tts_server import OrpheusModel

print("top level")
model = OrpheusModel(model_name={model!r}, dtype=torch.bfloat16, max_num_seqs=8, **{settings!r})
for name, voice in (("first.wav", "tara"), ("second.wav", None)):
    chunks = model.generate_speech(
        prompt={text!r}, voice=voice, request_id="req-001", max_tokens=20, stop_token_ids=[49158], seed=5
    )
    with wave.open(name, "wb") as file:
        file.setparams((1, 2, 24000, 0, "NONE", ""))
        for chunk in chunks:
            file.writeframes(chunk)
print(*model.generate_tokens_sync({text!r}, voice="tara", seed=5))
"""


def test_the_synthesizers_share_an_engine_among_eight_threads_and_a_loop(weights, tmp_path, monkeypatch):
    def speak(number):
        return b"".join(tts.stream(SENTENCES[number], voice=VOICES[number], seed=number, trim_silence=False))

    async def speak_async():
        # One engine is loaded for both classes, which differ only in how they wait.
        monkeypatch.setattr("tts_server.library.synthesizer.LoopThread", lambda _: tts._loop_thread)
        async with AsyncSynthesizer(**weights.settings) as twin:
            return b"".join([pcm async for pcm in twin.stream(iter(SENTENCES[9]), seed=9, trim_silence=False)])

    with Synthesizer(**weights.settings) as tts, ThreadPoolExecutor(8) as pool:
        for number, pcm in enumerate(list(pool.map(speak, range(8)))):
            weights.check(pcm, [SENTENCES[number]], seed=number)
        result = tts.save(SENTENCES[8], tmp_path / "a.pcm", seed=8, trim_silence=False)
        assert (result.reason, {word.source for word in result.words}) == ("complete", {"aligner"})
        weights.check((tmp_path / "a.pcm").read_bytes(), [SENTENCES[8]], seed=8)
        weights.check(asyncio.run(speak_async()), [SENTENCES[9]], seed=9)


def test_a_script_for_orpheus_speech_gets_all_its_audio(weights, tmp_path):
    settings = {**weights.settings, "aligner": "off"}
    script = SCRIPT.format(model=settings.pop("model"), settings=settings, text=" ".join(SENTENCES[:2]))
    (tmp_path / "script.py").write_text(script)
    run = subprocess.run([sys.executable, "script.py"], cwd=tmp_path, capture_output=True, text=True)
    assert run.returncode == 0, run.stderr
    assert "Traceback" not in run.stderr
    greeting, tokens = run.stdout.splitlines()
    assert greeting == "top level"

    numbers = np.array([int(token.removeprefix("<custom_token_").rstrip(">")) for token in tokens.split()])
    frames = (numbers.reshape(-1, 7) - 10) % 4096
    for name in ("first.wav", "second.wav"):
        with wave.open(str(tmp_path / name)) as file:
            pcm = file.readframes(file.getnframes())
        weights.check(pcm, SENTENCES[:2], seed=5)
    weights.check_samples(pcm, frames, seed=5)


def test_say_reads_a_file_through_the_tuned_step_and_streams_only_audio_to_a_pipe(weights, tmp_path):
    halves = SENTENCES[:6], SENTENCES[6:]
    (tmp_path / "text.txt").write_text("\n[pause 0s]\n".join(map(" ".join, halves)))
    flags = "--file", tmp_path / "text.txt", "-o", "-", "--no-trim-silence", "--aligner", "off"
    say = command("say", *flags, seed=6, **weights.settings)
    run = subprocess.run(**say, capture_output=True)
    assert run.returncode == 0, run.stderr
    assert b" is off:" not in run.stderr
    assert run.stdout.startswith(b"RIFF")
    weights.check(run.stdout[44:], *halves, seed=6)
