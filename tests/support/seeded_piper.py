"""`tts-server` on a Piper that gives a seed to each request without one, since not every client can send one."""

import sys
from dataclasses import replace

from tests.support.hearing import SEED
from tts_server.cli import main
from tts_server.engines.piper.engine import PiperEngine
from tts_server.speech import service


class SeededPiper(PiperEngine):
    def speak(self, request, feedback):
        if request.sampling.seed is None:
            request = replace(request, sampling=replace(request.sampling, seed=SEED))
        return super().speak(request, feedback)


if __name__ == "__main__":
    service.create_engine = SeededPiper
    sys.exit(main())
