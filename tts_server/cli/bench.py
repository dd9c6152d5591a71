"""The `tts-server bench` command, which measures the load that a running server holds."""

import argparse
import asyncio
from collections.abc import Callable
from pathlib import Path

from tts_server.bench.client import TargetServer
from tts_server.bench.report import BenchReport, row
from tts_server.bench.steps import check_server, run_steps
from tts_server.bench.workload import DEFAULT_TEXTS, Workload
from tts_server.cli.input import read_file
from tts_server.config.settings import Settings
from tts_server.errors import InvalidInput, require_extra
from tts_server.utils.files import atomic_path, check_distinct, check_writable

PLOT_SUFFIXES = (".png", ".svg", ".pdf")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "Without --streams or --rate, it searches for the most real-time streams that the server holds."
    parser.add_argument("--url", required=True, help="The server's address, such as http://127.0.0.1:8000.")
    parser.add_argument("--api-key", metavar="KEY", help="The server's key. Default: from TTS_API_KEYS or TTS_KEYS.")
    load = parser.add_mutually_exclusive_group()
    load.add_argument(
        "--streams", type=_up_to(4096, int), nargs="+", default=(), metavar="N", help="Real-time streams in each step."
    )
    load.add_argument(
        "--rate", type=_up_to(1000), nargs="+", default=(), metavar="N", help="Poisson arrivals a second in each step."
    )
    parser.add_argument(
        "--duration", type=_up_to(3600), default=12.0, metavar="SECONDS", help="The length of a step. Default: 12."
    )
    parser.add_argument(
        "--max-wait",
        type=_up_to(3600),
        default=1.0,
        metavar="SECONDS",
        help="A load is held only if 95%% of calls are audible within this time. Default: 1.",
    )
    parser.add_argument("-f", "--file", type=Path, help="Your own texts, one utterance on each line.")
    parser.add_argument("--seed", type=int, default=0, help="Picks the texts and the arrival times. Default: 0.")
    parser.add_argument("--json", type=Path, metavar="FILE", help="Also write the figures to this file.")
    parser.add_argument("--plot", type=Path, metavar="FILE", help="Also draw them in this .png, .svg or .pdf file.")


def run(arguments: argparse.Namespace, settings: Settings) -> int:
    target = TargetServer.at(arguments.url, arguments.api_key or next(iter(settings.key_secrets), None))
    texts = read_texts(arguments.file) if arguments.file else DEFAULT_TEXTS
    if arguments.plot:
        require_extra("plot", "matplotlib")
        if arguments.plot.suffix.lower() not in PLOT_SUFFIXES:
            raise InvalidInput(f"Cannot draw {arguments.plot.name}. End the name in one of {', '.join(PLOT_SUFFIXES)}.")
    check_distinct([("the texts", arguments.file)], [("the figures", arguments.json), ("the plot", arguments.plot)])
    for path in filter(None, (arguments.json, arguments.plot)):
        check_writable(path)

    unit = "calls/s" if arguments.rate else "streams"
    report = BenchReport(str(target), unit, arguments.duration, arguments.max_wait, arguments.seed)
    try:
        asyncio.run(_measure(Workload(target, arguments.duration, texts, arguments.seed), arguments, report))
    finally:
        if report.steps:  # Ctrl-C keeps the steps that were finished.
            _conclude(report, arguments.json, arguments.plot)
    return int(any(step.errors for step in report.steps))


def read_texts(path: Path) -> list[str]:
    """One utterance for each line that is not blank."""
    texts = [line.strip() for line in read_file(path).splitlines() if line.strip()]
    if not texts:
        raise InvalidInput(f"{path} has no text. Write one utterance on each line.")
    return texts


async def _measure(workload: Workload, arguments: argparse.Namespace, report: BenchReport) -> None:
    await check_server(workload)
    print(report.heading(), flush=True)
    async for step in run_steps(workload, report.max_wait, streams=arguments.streams, rates=arguments.rate):
        report.steps.append(step)
        print(row(step), flush=True)


def _conclude(report: BenchReport, json_path: Path | None, plot_path: Path | None) -> None:
    if json_path:
        with atomic_path(json_path) as partial:
            partial.write_text(report.as_json(), encoding="utf-8")
    if plot_path:
        from tts_server.bench.plot import draw

        with atomic_path(plot_path) as partial:
            draw(report, partial, plot_path.suffix[1:].lower())
    print("", report.verdict(), *report.notes(), sep="\n")


def _up_to(most: int, kind: Callable[[str], float] = float) -> Callable[[str], float]:
    def number(text: str) -> float:
        if not 0 < kind(text) <= most:
            raise argparse.ArgumentTypeError(f"it must be above 0 and at most {most}")
        return kind(text)

    return number
