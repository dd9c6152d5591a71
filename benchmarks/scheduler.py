"""Our decode scheduler against vLLM's own: the CPU time to schedule a step and to take in its result.

python -m benchmarks.scheduler [--rows 100 300 500]

Both get the same traffic in turns: prompts of 20 to 60 ids, and replies of 200 to 700, each followed at once by a new
request. Steps overlap, as they do on a card. No model runs.
"""

import argparse
import itertools
import os
import random
import time

os.environ.setdefault("VLLM_LOGGING_LEVEL", "ERROR")

from testbed.miniature.layout import END_OF_SPEECH, FIRST_AUDIO
from testbed.vllm_steps import SteppedScheduler, engine_config, request_for
from tts_server.engines.orpheus.vllm.scheduler import DecodeScheduler

WARM_STEPS = 50
STEPS = 600
TURN_STEPS = 20
"""Each scheduler runs so many in a row, so that it has the CPU's caches to itself."""


class SteadyLoad:
    """A scheduler that always has `rows` requests."""

    def __init__(self, config, kind, rows):
        self._stepped = SteppedScheduler(config, kind, blocks=64 * rows)
        self._chance = random.Random(0)
        self._names = map(str, itertools.count())
        self._ids_left = {}
        for _ in range(rows):
            self._add(self._chance.randint(1, 700))  # These are caught midway.

    def step(self):
        """Returns the scheduler's seconds."""
        scheduler = self._stepped.scheduler
        step, seconds = _timed(scheduler.schedule)
        self._stepped.launch(step, self._draw)
        if finished := self._stepped.finished_step():
            by_client, more = _timed(scheduler.update_from_output, *finished)
            seconds += more
            for _ in range(sum(output.finished for each in by_client.values() for output in each.outputs)):
                self._add(self._chance.randint(200, 700))
        return seconds

    def _add(self, length):
        self._ids_left[name := next(self._names)] = length
        self._stepped.scheduler.add_request(request_for(name, range(self._chance.randint(20, 60)), 2_000))

    def _draw(self, name):
        self._ids_left[name] -= 1
        return FIRST_AUDIO if self._ids_left[name] else END_OF_SPEECH


def _timed(call, *arguments):
    began = time.thread_time()
    return call(*arguments), time.thread_time() - began


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--rows", type=int, nargs="+", default=[1, 100, 300, 500])
    counts = parser.parse_args().rows
    config = engine_config(max_model_len=2_048, max_num_seqs=max(counts), max_num_batched_tokens=2_048)
    print("The mean ms of CPU time in a step, from vLLM's scheduler to ours")
    for rows in counts:
        loads = [SteadyLoad(config, kind, rows) for kind in (None, DecodeScheduler)]
        for load, _ in itertools.product(loads, range(WARM_STEPS)):
            load.step()
        turns = [[sum(load.step() for _ in range(TURN_STEPS)) for load in loads] for _ in range(STEPS // TURN_STEPS)]
        stock, ours = (1000 * sum(seconds) / STEPS for seconds in zip(*turns, strict=True))
        print(f"{rows:4} rows  {stock:6.3f} ms to {ours:6.3f} ({stock / ours:.1f}x)")


if __name__ == "__main__":
    main()
