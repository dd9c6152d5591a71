"""`tts-server` with a wait in place of the codec's arithmetic. It runs under the last release too."""

import importlib
import os
import sys
import time
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import numpy as np

from benchmarks.crowd.card import FOLDER_VARIABLE, SimulatedCard
from benchmarks.crowd.cores import SERVER_CORE, run_on
from testbed.miniature.layout import FRAME_SAMPLES

# As on a GPU, where the codec's thread sleeps while the card works.
BASELINE_STEP_CAPACITY = 64
LAUNCH_SECONDS = 0.0005
FRAME_SECONDS = 0.00002


def replace_codec_arithmetic(wait):
    """Each step calls `wait` with its number of frames, and gives the same speech."""
    import torch

    from tts_server.codec import codec
    from tts_server.codec import stepper as steppers

    speech = torch.from_numpy(np.load(os.environ["CROWD_SPEECH"]))
    prepare = codec.prepare

    def prepare_without_arithmetic(*arguments):
        stepper = prepare(*arguments)
        Path("/proc/thread-self/comm").write_text("codec")
        step, samples = stepper.step, None

        def network(*_, **__):
            wait(samples.numel() // FRAME_SAMPLES)
            return samples

        def step_of_speech(pieces, frames):
            nonlocal samples
            samples = speech[: frames * FRAME_SAMPLES].expand(len(pieces), -1)
            return step(pieces, frames)

        stepper.capacity, stepper._network, stepper.step = BASELINE_STEP_CAPACITY, network, step_of_speech
        if hasattr(steppers, "step_capacity"):  # The baseline may have none.
            stepper.on_card, stepper.capacity = True, steppers.step_capacity(stepper._rows, on_card=True)
        return stepper

    codec.prepare = prepare_without_arithmetic


def prepare_for_scripted_model():
    run_on(SERVER_CORE)
    replace_codec_arithmetic(lambda frames: time.sleep(LAUNCH_SECONDS + FRAME_SECONDS * frames))
    # Admission expects a step to slow down as segments grow, since a card reads their cache. The scripted one does not.
    with suppress(ImportError):  # The baseline may have no such module.
        meter = importlib.import_module("tts_server.scheduling.meter")
        meter.SpeedModel = lambda *_, model=meter.SpeedModel: model()


def prepare_for_simulated_card():
    from tts_server.engines.orpheus.vllm.source import VllmSource

    card, start = SimulatedCard(), VllmSource.start
    replace_codec_arithmetic(card.run_codec_step)

    async def start_on_card(source, report):
        return replace(await start(source, report), weights_tokens=card.plan.weights_tokens)

    VllmSource.start = start_on_card


def main():
    if FOLDER_VARIABLE in os.environ:
        prepare_for_simulated_card()
    else:
        prepare_for_scripted_model()
    from tts_server.cli import main as tts_server

    try:
        settings = importlib.import_module("tts_server.config.settings")
    except ModuleNotFoundError:  # The baseline may be a commit that has it here.
        settings = importlib.import_module("tts_server.settings")
    settings.DEFAULT_ALIGNER = None  # There is no card to run it on.
    return tts_server()


if __name__ == "__main__":
    sys.exit(main())
