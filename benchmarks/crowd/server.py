"""`tts-server` on one core, with a wait in place of the codec's arithmetic. It runs under the last release too."""

import importlib
import os
import sys
import time
from contextlib import suppress
from pathlib import Path

import numpy as np

from benchmarks.crowd.cores import SERVER_CORE, run_on
from testbed.miniature.layout import FRAME_SAMPLES

# As on a GPU, where the codec's thread sleeps while the card works.
STEP_CAPACITY = 64
LAUNCH_SECONDS = 0.0005
FRAME_SECONDS = 0.00002


def main():
    run_on(SERVER_CORE)
    import torch

    from tts_server.cli import main as tts_server
    from tts_server.codec import codec

    try:
        settings = importlib.import_module("tts_server.config.settings")
    except ModuleNotFoundError:  # The baseline may be a commit that has it here.
        settings = importlib.import_module("tts_server.settings")

    speech = torch.from_numpy(np.load(os.environ["CROWD_SPEECH"]))
    prepare = codec.prepare

    def prepare_without_arithmetic(*arguments):
        stepper = prepare(*arguments)
        Path("/proc/thread-self/comm").write_text("codec")
        step, samples = stepper.step, None

        def network(*_, **__):
            time.sleep(LAUNCH_SECONDS + FRAME_SECONDS * samples.numel() / FRAME_SAMPLES)
            return samples

        def step_of_speech(pieces, frames):
            nonlocal samples
            samples = speech[: frames * FRAME_SAMPLES].expand(len(pieces), -1)
            return step(pieces, frames)

        stepper.capacity, stepper._network, stepper.step = STEP_CAPACITY, network, step_of_speech
        return stepper

    codec.prepare = prepare_without_arithmetic
    settings.DEFAULT_ALIGNER = None  # There is no card to run it on.
    # Admission expects a step to slow down as segments grow, since a card reads their cache. The scripted one does not.
    with suppress(ImportError):  # The baseline may have no such module.
        meter = importlib.import_module("tts_server.scheduling.meter")
        meter.SpeedModel = lambda *_, model=meter.SpeedModel: model()
    return tts_server()


if __name__ == "__main__":
    sys.exit(main())
