"""A simulation, in virtual time, of the steps that the codec takes on a card that it shares with the model.

python -m benchmarks.codec_steps [--streams N ...]

The planner is the real one. The baseline runs each step as soon as it is due, as on a CPU. The model's step takes the
same time in both, so the first sound gains nothing here from the time that fewer steps leave to the model.
"""

import argparse
import math
import statistics
from dataclasses import dataclass, field
from random import Random

from tts_server.codec.schedule import DecodeState, DecodeStep, StepPlanner
from tts_server.codec.stepper import step_capacity
from tts_server.engines.base import read_delay
from tts_server.snac import FRAME_SAMPLES, FRAME_SECONDS, LOOKAHEAD_SAMPLES, SLOTS

MODEL_STEP_SECONDS = 0.0097
STEP_SECONDS, SECONDS_PER_FRAME = 0.0008, 0.00001
"""Estimates for an H100."""
OPENING_SILENCE = 0.4
PREBUFFER = 0.2
SETTLING_SECONDS = 8.0


@dataclass
class Outcome:
    """What a run has counted once it had settled."""

    steps: int = 0
    card_seconds: float = 0.0
    chunks: int = 0
    late_chunks: int = 0
    first_sounds: list[float] = field(default_factory=list)


class Turn:
    """One sentence of 2 to 8 s for a listener who has nothing else to play, which is the codec's worst case."""

    def __init__(self, random: Random, now: float) -> None:
        self.stream = DecodeState(0, 0, deadline=now)
        self._began = now
        self._length = SLOTS * round(random.uniform(2, 8) / FRAME_SECONDS)
        self._tokens = 0
        self._read_at = now
        self._decoded = -OPENING_SILENCE
        self._plays_since = None

    def draw_token(self, now: float) -> None:
        self._tokens += 1
        is_last = self._tokens == self._length
        frames = min(self._tokens, self._length) // SLOTS - self.stream.received
        if frames and (now >= self._read_at or is_last):
            self.stream.add([()] * frames, now)
            self._read_at = now + read_delay(self.stream.deadline - now)
        if is_last:
            self.stream.end(now)

    def receive_chunk(self, now: float, outcome: Outcome) -> None:
        frames = min(self.stream.taken - LOOKAHEAD_SAMPLES / FRAME_SAMPLES, self.stream.received)
        self._decoded = frames * FRAME_SECONDS - OPENING_SILENCE
        outcome.chunks += 1
        if self._plays_since is not None:
            outcome.late_chunks += now > self.stream.deadline
        elif self._decoded >= PREBUFFER:
            self._plays_since = now
            outcome.first_sounds.append(now - self._began)
        if self._plays_since is not None:
            self.stream.deadline = self._plays_since + self._decoded


def simulate(streams: int, seconds: float, *, on_card: bool, capacity: int) -> Outcome:
    random, planner, outcome = Random(0), StepPlanner(capacity, on_card=on_card), Outcome()
    starts = sorted((random.uniform(0, SETTLING_SECONDS / 2) for _ in range(streams)), reverse=True)
    turns: dict[DecodeState, Turn] = {}
    now = model_steps_at = 0.0
    while now < SETTLING_SECONDS + seconds:
        if now >= model_steps_at:
            model_steps_at += MODEL_STEP_SECONDS
            for turn in turns.values():
                turn.draw_token(now)
            while starts and starts[-1] <= now:
                starts.pop()
                turn = Turn(random, now)
                turns[turn.stream] = turn
        step = planner.next_step(turns, now)
        if not isinstance(step, DecodeStep):
            now = max(now, min(step, model_steps_at))
            continue
        counted = outcome if now >= SETTLING_SECONDS else Outcome()
        took = STEP_SECONDS + SECONDS_PER_FRAME * step.frames * len(step.streams)
        planner.frame_cost.record(took, step.frames * len(step.streams))
        counted.steps += 1
        counted.card_seconds += took
        now += took
        for stream in step.streams:
            stream.take(step.frames, now)
            turns[stream].receive_chunk(now, counted)
            if stream.ended and not stream.backlog:
                del turns[stream]
                starts.append(now)
    return outcome


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--streams", type=int, nargs="+", metavar="N", default=[1, 16, 64, 150, 250, 500])
    parser.add_argument("--seconds", type=float, default=20)
    options = parser.parse_args()
    headings = ["steps/s", "of the card", "chunks/s", "late", "first sound", "95%"]
    print(f"{'Simulated streams':26}" + "".join(f"{heading:>12}" for heading in headings))
    for streams in options.streams:
        for name, on_card in ("baseline", False), ("in rounds", True):
            capacity = step_capacity(streams if on_card else 1, on_card=True)
            outcome = simulate(streams, options.seconds, on_card=on_card, capacity=capacity)
            firsts = sorted(outcome.first_sounds)
            print(
                f"{streams:6} {name:19}{outcome.steps / options.seconds:12.0f}"
                f"{outcome.card_seconds / options.seconds:12.1%}{outcome.chunks / options.seconds:12.0f}"
                f"{outcome.late_chunks:12}{1000 * statistics.mean(firsts):9.1f} ms"
                f"{1000 * firsts[math.ceil(0.95 * len(firsts)) - 1]:9.1f} ms"
            )


if __name__ == "__main__":
    main()
