"""The setting skip_opening, on the real codec and a scripted model whose voices open with silence."""

import json
from dataclasses import replace

import pytest

from testbed.miniature.layout import audio_ids
from testbed.scripted import ScriptedSource
from tests.engines.orpheus.speaking import CODEC_SETTINGS, FRAMES, assert_sounds_like, collect, segment, started
from tts_server.cli import main
from tts_server.cli.doctor import openings
from tts_server.config.settings import Settings
from tts_server.engines.base import Feedback
from tts_server.engines.orpheus.engine import OrpheusEngine
from tts_server.engines.orpheus.profiles.catalog import ORPHEUS

pytestmark = pytest.mark.slow

TEXT = "Good morning to you."
SILENT = FRAMES[TEXT][-1]
TAKE = [SILENT] * 8 + FRAMES[TEXT]
# The trimmer keeps 30 ms before the sound, which is in the eighth frame, and the frame before that leads into it.
OPENING = 6


def the_rest(request):
    assert request.prompt[len(request.prompt) - request.spoken :] == audio_ids(TAKE)[: request.spoken]
    return audio_ids(TAKE)[request.spoken :]


@pytest.mark.parametrize(("skips", "attempt", "in_prompt"), [(True, 0, OPENING), (True, 1, 0), (False, 0, 0)])
async def test_a_first_attempt_starts_from_the_voice_s_own_silence(small_tokenizer, skips, attempt, in_prompt):
    settings = Settings(tokenizer=small_tokenizer, voices=["tara"], skip_opening=skips, max_streams=1, **CODEC_SETTINGS)
    source, frames = ScriptedSource(the_rest), []
    async with started(settings, source) as (engine, _):
        request = replace(segment(TEXT), attempt=attempt)
        assert_sounds_like(await collect(engine.speak(request, Feedback(on_frames=frames.extend))), TAKE)
    assert (source.last_request.spoken, list(map(list, frames))) == (7 * in_prompt, TAKE)


def test_recordings_are_not_reused_across_the_setting():
    plain, skipping = (
        OrpheusEngine(Settings(skip_opening=on), ORPHEUS, ScriptedSource([]), "") for on in (False, True)
    )
    assert plain.fingerprint(plain.voices.default) != skipping.fingerprint(plain.voices.default)


def test_the_doctor_counts_the_doubts_with_and_without_it(small_tokenizer, use_engine, capsys):
    def stops_after_a_given_opening(request):
        has_only_opening = request.spoken == 7 * OPENING and request.sampling.seed % 2 == 0
        return audio_ids([SILENT] * 2) if has_only_opening else the_rest(request)

    settings = Settings(tokenizer=small_tokenizer, max_streams=1, **CODEC_SETTINGS)
    use_engine(lambda: OrpheusEngine(settings, ORPHEUS, ScriptedSource(stops_after_a_given_opening), "scripted"))
    assert main(["doctor", "--json"]) == 0
    trial = json.loads(capsys.readouterr().out)["skip_opening"]
    segments = 3 * openings.ROUNDS
    assert (trial["seconds"], trial["segments"]) == (0.51, segments)
    assert trial["doubts"] == {"without": 0, "with": segments}
    assert min(trial["first_sound_seconds"].values()) > 0
