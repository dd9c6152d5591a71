"""The simulated card, which the model and the codec share from two processes. Its times are those of the speed plan."""

import os
import pickle
import time
from pathlib import Path

import numpy as np

FOLDER_VARIABLE = "CROWD_CARD"
# Each total has one writer: the codec's thread for the first two, and vLLM's engine core for the others.
TOTALS = """
    codec_steps codec_seconds
    steps uncaptured_steps rows tokens cached segments model_seconds aligner_seconds stand_in_cpu
""".split()  # noqa: SIM905


class SimulatedCard:
    """One process's view of the card: the plan that gives its times, and the totals of what it has done.

    Two processes never run on a card at once. The codec's steps are short, so the model stands still for them.
    """

    def __init__(self):
        folder = Path(os.environ[FOLDER_VARIABLE])
        self.plan = pickle.loads((folder / "plan").read_bytes())
        self.bandwidth = self.plan.memory.device.bandwidth
        self._totals = np.memmap(folder / "totals", np.float64).data
        self._busy_until = 0.0

    @classmethod
    def create(cls, plan, folder):
        """A new card, which every process that is started from now on can find."""
        (folder / "plan").write_bytes(pickle.dumps(plan))
        np.zeros(len(TOTALS)).tofile(folder / "totals")
        os.environ[FOLDER_VARIABLE] = str(folder)
        return cls()

    def totals(self):
        return dict(zip(TOTALS, self._totals, strict=True))

    def count(self, **amounts):
        for name, amount in amounts.items():
            self._totals[TOTALS.index(name)] += amount

    def run_codec_step(self, frames):
        seconds = self.plan.codec_seconds(1, frames, self.bandwidth)
        self.count(codec_steps=1, codec_seconds=seconds)
        time.sleep(seconds)

    def queue_model_step(self, *, rows, tokens, cached, segments):
        """Returns what `wait_until` takes. The check of each new segment is charged here, since no aligner runs."""
        model = self.plan.step_seconds(rows, tokens, cached, self.bandwidth)
        aligner = self.plan.aligner_seconds(segments, self.bandwidth)
        self.count(steps=1, rows=rows, tokens=tokens, cached=cached, segments=segments)
        self.count(model_seconds=model, aligner_seconds=aligner)
        self.count(uncaptured_steps=tokens > max(self.plan.memory.graphs.sizes, default=0))
        self._busy_until = max(self._busy_until, self._model_clock()) + model + aligner
        return self._busy_until

    def wait_until(self, end):
        while (left := end - self._model_clock()) > 0:
            time.sleep(left)

    def _model_clock(self):
        return time.monotonic() - self._totals[TOTALS.index("codec_seconds")]
