"""A run's results as a picture. Needs the `plot` extra."""

import math
from collections.abc import Sequence
from pathlib import Path

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, NullLocator

from tts_server.bench.report import BenchReport
from tts_server.bench.steps import LoadStep, bracket

BLUE, ORANGE, RED, GREEN = "#0072b2", "#e69f00", "#d55e00", "#009e73"
# Labels of loads that are closer than this share of the axis would overlap.
MIN_TICK_DISTANCE = 0.05


def draw(report: BenchReport, path: Path, image_format: str) -> None:
    steps = sorted(report.steps, key=lambda step: step.load)
    figure = Figure(figsize=(11, 4.6), dpi=120, layout="constrained")
    figure.suptitle(report.verdict())
    waits, shares = figure.subplots(1, 2)
    _draw_waits(waits, steps, report.max_wait)
    _draw_shares(shares, steps)
    held, _ = bracket(steps)
    ticks = _ticks([step.load for step in steps], held)
    for axes in (waits, shares):
        if held:
            axes.axvline(held, color=GREEN, linewidth=6, alpha=0.25, label="most held")
        axes.set(xscale="log", xlabel=report.unit)
        axes.set_xticks(ticks, [f"{tick:g}" for tick in ticks])
        axes.xaxis.set_minor_locator(NullLocator())
        axes.spines[["top", "right"]].set_visible(False)
        axes.grid(alpha=0.25)
        axes.legend(frameon=False, loc="upper center", bbox_to_anchor=(0.5, -0.16), ncols=3, fontsize="small")
    figure.savefig(path, format=image_format)


def _draw_waits(axes: Axes, steps: Sequence[LoadStep], max_wait: float) -> None:
    loads = [step.load for step in steps]
    for name, colour, marker, waits in (
        ("first byte", ORANGE, "s", [step.first_byte_ms for step in steps]),
        ("first audible", BLUE, ".", [step.first_audible_ms for step in steps]),
    ):
        for percentile, line in (("p50", "--"), ("p95", "-")):
            values = [getattr(wait, percentile) if wait else math.nan for wait in waits]
            axes.plot(loads, values, line, color=colour, marker=marker, label=f"{name}, {percentile}")
    axes.axhline(1000 * max_wait, color="grey", linestyle=":", label="longest wait allowed")
    axes.set(yscale="log", ylabel="ms")
    axes.yaxis.set_major_locator(LogLocator(subs=(1, 2, 5)))
    axes.yaxis.set_major_formatter("{x:g}")
    axes.yaxis.set_minor_locator(NullLocator())


def _draw_shares(axes: Axes, steps: Sequence[LoadStep]) -> None:
    for name, colour, marker, shares in (
        ("chunks on time", BLUE, "o", [math.nan if step.on_time is None else step.on_time for step in steps]),
        ("calls refused", ORANGE, "s", [step.refused / step.calls for step in steps]),
        ("calls with errors", RED, "x", [sum(step.errors.values()) / step.calls for step in steps]),
    ):
        axes.plot([step.load for step in steps], shares, color=colour, marker=marker, label=name)
    axes.set(ylim=(-0.04, 1.04))
    axes.yaxis.set_major_formatter("{x:.0%}")


def _ticks(loads: Sequence[float], held: float) -> list[float]:
    least_distance = MIN_TICK_DISTANCE * math.log(loads[-1] / loads[0])
    ticks = [held] if held else []
    for load in loads:
        if all(abs(math.log(load / tick)) > least_distance for tick in ticks):
            ticks.append(load)
    return ticks
