"""A run's results, as a table and as JSON."""

import dataclasses
import json
import math
from collections import Counter
from dataclasses import dataclass, field

from tts_server.bench.steps import LoadStep, Percentiles, bracket

NOTICEABLE_LAG_MS = 50
_ROW = "{:>8} {:>6}  {:>17}  {:>17}  {:>7} {:>8} {:>7}  {}"


@dataclass
class BenchReport:
    """A run's parameters, and the steps that it has finished."""

    url: str
    unit: str
    """What a step's load counts: streams, or calls/s."""
    duration: float
    max_wait: float
    seed: int
    steps: list[LoadStep] = field(default_factory=list)

    def heading(self) -> str:
        percentiles = f"{'p50':>5} {'p95':>5} {'p99':>5}"
        upper = _ROW.format("", "", "first byte, ms", "first audible, ms", "chunks", "", "", "").rstrip()
        lower = _ROW.format(self.unit, "calls", percentiles, percentiles, "on time", "refused", "errors", "held")
        return f"{self.url}, {self.duration:g} s a step\n\n{upper}\n{lower}"

    def verdict(self) -> str:
        held, failed = bracket(self.steps)
        unit = "real-time streams" if self.unit == "streams" else "calls a second"
        most = f"Most {unit} held: {held:g}" if held else "No load was held"
        if failed == math.inf:
            return f"{most}, the most that was tried."
        causes = next(step.failed_on for step in self.steps if step.load == failed and step.failed_on)
        return f"{most}. At {failed:g} it failed on {', '.join(causes)}."

    def notes(self) -> list[str]:
        notes = []
        if errors := sum((Counter(step.errors) for step in self.steps), Counter[str]()):
            notes.append(f"Errors: {', '.join(f'{count} {code}' for code, count in errors.most_common())}.")
        if truncated := sum(step.truncated for step in self.steps):
            notes.append(f"Truncated utterances: {truncated}.")
        _, failed = bracket(self.steps)
        lag = max((step.client_lag_ms for step in self.steps if step.load <= failed), default=0)
        if lag > NOTICEABLE_LAG_MS:
            notes.append(f"bench itself ran {lag:.0f} ms late, so the server may do better. Give it an idle core.")
        return notes

    def as_json(self) -> str:
        return json.dumps({"most_held": bracket(self.steps)[0], **dataclasses.asdict(self)}, indent=2) + "\n"


def row(step: LoadStep) -> str:
    # Rounded down, so that 100% means every chunk.
    on_time = "-" if step.on_time is None else f"{math.floor(1000 * step.on_time) / 10:.1f}%"
    return _ROW.format(
        f"{step.load:g}",
        step.calls,
        _cells(step.first_byte_ms),
        _cells(step.first_audible_ms),
        on_time,
        step.refused,
        sum(step.errors.values()),
        f"no: {', '.join(step.failed_on)}" if step.failed_on else "yes",
    )


def _cells(percentiles: Percentiles | None) -> str:
    return " ".join(f"{value:5.0f}" for value in dataclasses.astuple(percentiles)) if percentiles else "-"
