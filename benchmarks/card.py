"""Test and time the codec and the sampler on this machine's card, in under eight minutes, and write one report.

It installs nothing, and needs only torch, numpy and pytest. Without a card it runs on the CPU, at small sizes.
"""

# This file imports only the standard library. Each part has a process of its own, which may fail, hang or be killed.

import argparse
import contextlib
import os
import platform
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path
from xml.etree import ElementTree

ROOT = Path(__file__).resolve().parent.parent
SECONDS = 460
"""For all the parts together."""
KILL_SECONDS = 2
"""A process that is stuck in the card's driver may not die, so it is not waited for any longer."""
MAX_OUTPUT = 60_000
"""Characters of one part's output. What is left out is its middle."""
STREAMS = {"cuda": [2**power for power in range(10)], "cpu": [1, 4, 16]}
STREAMS_BESIDE_THE_MODEL = {"cuda": [1, 16, 64, 128, 256, 512], "cpu": [1, 8]}
TEST_MARKS = {"cuda": "cuda", "cpu": "cuda_on_cpu"}
ENVIRONMENT = {
    "PYTHONUNBUFFERED": "1",
    "PYTHONFAULTHANDLER": "1",
    "PYTHONIOENCODING": "utf-8",
    # The work on the CPU is small, and a rented machine often shows far more cores than it may use.
    "OMP_NUM_THREADS": "1",
    # The machine's own plugins and options for pytest could skip or change the tests.
    "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1",
    "PYTEST_ADDOPTS": "",
    # NVIDIA's containers turn this on. float32 is then too coarse to be compared with the reference.
    "TORCH_ALLOW_TF32_CUBLAS_OVERRIDE": "0",
}
NO_CARD = "torch sees no CUDA device"
DESCRIBE_TORCH = """
import numpy, pytest, sys, torch
print(*(f"{package.__name__} {package.__version__}" for package in (torch, numpy, pytest)), sep=", ")
print(f"torch is built for CUDA {torch.version.cuda}" if torch.version.cuda else "torch is not built for CUDA")
if torch.cuda.is_available():
    card, (free, total) = torch.cuda.get_device_properties(0), torch.cuda.mem_get_info(0)
    print(f"cuda:0 is {card.name}, sm_{card.major}{card.minor}, with {free >> 20} of {total >> 20} MiB free")
else:
    print(sys.argv[1])
"""
WHERE = {
    "cuda": "The tests and the timings ran on the card.",
    "cpu": "**No card was used.** The tests and the timings ran on the CPU, at small sizes and with layers far "
    "narrower than the real ones. No CUDA code ran, and the times say nothing about a card.",
}
STAND_INS = (
    "All weights are random, and the model's step is a stand-in, not vLLM. So no figure here is one of Orpheus itself."
)


@dataclass(frozen=True)
class Part:
    """One command of the run."""

    title: str
    percent: int
    """Its share of the time. It also gets what the parts before it have left."""
    command: list[str]
    test_results: Path | None = None
    """Where pytest writes what it ran."""


@dataclass
class Result:
    """What one part of the run has given."""

    title: str
    seconds: float
    output: str
    failure: str | None


VERSIONS = Part("Versions", 13, [sys.executable, "-c", DESCRIBE_TORCH, NO_CARD])
DRIVER = Part("Driver", 2, ["nvidia-smi", "--query-gpu=name,driver_version,memory.used,compute_mode", "--format=csv"])


def parts_on(device: str, folder: Path) -> list[Part]:
    def tests(title: str, percent: int, *files: str) -> Part:
        results = folder / f"{title}.xml"
        # The suite's own conftest.py needs the whole project. Another torch may warn of anything, which is no failure.
        command = [sys.executable, "-m", "pytest", "--noconftest", "-p", "tests.codec.conftest", "-v", "--tb=short"]
        command += ["-p", "no:cacheprovider", "-o", "filterwarnings=ignore::pytest.PytestConfigWarning", "--no-header"]
        return Part(title, percent, [*command, f"--junitxml={results}", "-m", TEST_MARKS[device], *files], results)

    def timing(title: str, percent: int, module: str, streams: dict[str, list[int]]) -> Part:
        options = ["--device", device, "--streams", *map(str, streams[device]), *["--narrow"] * (device == "cpu")]
        return Part(title, percent, [sys.executable, "-m", f"benchmarks.{module}", *options])

    return [
        tests("Tests of the sampler", 10, "tests/engines/orpheus/vllm/test_sampler.py"),
        tests("Tests of the codec", 32, "tests/codec/test_kernels.py", "tests/codec/test_devices.py"),
        timing("The sampler's speed", 8, "sampler", STREAMS),
        timing("The codec's speed", 13, "codec", STREAMS),
        timing("The codec beside a stand-in for the model", 22, "shared_card", STREAMS_BESIDE_THE_MODEL),
    ]


class Run:
    """Runs parts, and writes the report again after each. A part's deadline is the sum of the shares so far."""

    def __init__(self, report: Path, folder: Path, seconds: float) -> None:
        self.results: list[Result] = []
        self.notes = [STAND_INS]
        self._report = report
        self._folder = folder
        self._seconds = seconds
        self._began = self._deadline = time.monotonic()
        self._date = time.strftime("%Y-%m-%d %H:%M UTC", time.gmtime())

    def run(self, part: Part) -> Result:
        print(f"{part.title} ...", end=" ", flush=True)
        began = time.monotonic()
        self._deadline = min(self._deadline + self._seconds * part.percent / 100, self._began + self._seconds)
        # A file, since a pipe would stay open for as long as any process that the part has left behind.
        with tempfile.TemporaryFile(dir=self._folder) as log:
            failure = self._execute(part.command, log) or (part.test_results and why_incomplete(part.test_results))
            log.seek(0)
            output = log.read().decode(errors="replace").strip()
        if len(output) > MAX_OUTPUT:
            output = f"{output[: MAX_OUTPUT // 2]}\n[...]\n{output[-MAX_OUTPUT // 2 :]}"
        self.results.append(result := Result(part.title, time.monotonic() - began, output, failure))
        print(outcome_of(result), flush=True)
        self.write()
        return result

    def write(self, *, finished: bool = False) -> None:
        verdict = "**FAILED**" if self.failed else "**Passed**"
        lines = ["# The codec and the sampler on this machine", ""]
        lines += [f"{verdict if finished else '**Not finished**'} after {time.monotonic() - self._began:.0f} s.", ""]
        lines += [f"{note}\n" for note in self.notes]
        lines += [f"- {fact}" for fact in (self._date, *machine_facts())]
        lines += ["", "| Part | Result |", "|---|---|"]
        lines += [f"| {result.title} | {outcome_of(result)} |" for result in self.results]
        for result in self.results:
            lines += ["", f"## {result.title}", "", "```", result.output, "```"]
        self._report.write_text("\n".join(lines) + "\n", encoding="utf-8")

    @property
    def failed(self) -> bool:
        return any(result.failure for result in self.results)

    def _execute(self, command: list[str], log) -> str | None:
        """Returns why the command failed, if it did."""
        environment = os.environ | ENVIRONMENT | {"TMPDIR": str(self._folder)}
        streams = {"stdin": subprocess.DEVNULL, "stdout": log, "stderr": log}
        try:
            process = subprocess.Popen(command, cwd=ROOT, env=environment, start_new_session=True, **streams)
        except OSError as error:
            return f"it could not start: {error}"
        try:
            status = process.wait(self._deadline - time.monotonic())
        except subprocess.TimeoutExpired:
            return "it ran out of time, and was stopped. If it was only slow, raise --seconds"
        finally:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
            with contextlib.suppress(subprocess.TimeoutExpired):
                process.wait(KILL_SECONDS)
        if status == -signal.SIGKILL:
            return "it was killed, most likely for lack of memory"
        return f"it ended with status {status}" if status else None


def why_incomplete(test_results: Path) -> str | None:
    """pytest is content with a test that was skipped, but that test has shown nothing."""
    try:
        skipped = ElementTree.parse(test_results).findall(".//skipped")
    except (OSError, ElementTree.ParseError):
        return "pytest left no results"
    return f"{len(skipped)} of its tests were skipped" if skipped else None


def outcome_of(result: Result) -> str:
    return f"FAILED after {result.seconds:.0f} s: {result.failure}" if result.failure else f"ok, {result.seconds:.0f} s"


def machine_facts() -> list[str]:
    processor = platform.machine()
    with contextlib.suppress(OSError, IndexError):
        processor = Path("/proc/cpuinfo").read_text().split("model name")[1].splitlines()[0].strip(" \t:")
    memory = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES") / 2**30
    return [
        f"{platform.node()}: {processor}, {os.cpu_count()} cores, {memory:.0f} GiB, {platform.platform()}",
        f"Python {platform.python_version()}, at {sys.executable}",
    ]


def choose_device(run: Run, asked: str) -> str:
    """A card that torch cannot use is a failure, so that nobody takes a run on the CPU for one on their card."""
    versions = run.run(VERSIONS)
    if asked == "cpu":
        return "cpu"
    if has_driver := shutil.which(DRIVER.command[0]):
        run.run(DRIVER)
    if NO_CARD not in versions.output:  # If torch gave no answer in time, the driver decides.
        return "cuda" if has_driver or not versions.failure else "cpu"
    if has_driver:
        versions.failure = (
            f"this machine has NVIDIA's driver, but {NO_CARD}. Use a torch that is built for this driver's CUDA, "
            "and check CUDA_VISIBLE_DEVICES; or pass --device cpu"
        )
        print(f"{versions.title}: {outcome_of(versions)}")
    return "cpu"


def main() -> int:
    parser = argparse.ArgumentParser("scripts/test card", description=__doc__)
    parser.add_argument("--report", type=Path, default=ROOT / "card-report.md", help="default: %(default)s")
    parser.add_argument("--device", choices=["auto", "cpu"], default="auto", help="cpu leaves the card alone")
    parser.add_argument("--seconds", type=float, default=SECONDS, help="the time limit; default: %(default)s")
    options = parser.parse_args()
    report = options.report.absolute()
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):  # So that the running part is stopped too.
        signal.signal(number, lambda number, _: sys.exit(128 + number))
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        run = Run(report, Path(folder), options.seconds)
        try:
            report.parent.mkdir(parents=True, exist_ok=True)
            run.write()
        except OSError as error:
            parser.error(f"The report cannot be written: {error}. Name another file with --report.")
        try:
            device = choose_device(run, options.device)
            run.notes.insert(0, WHERE[device])
            print(WHERE[device].replace("**", ""))
            for part in parts_on(device, Path(folder)):
                run.run(part)
            run.write(finished=True)
        finally:
            print(f"The report is in {report}")
    return int(run.failed)


if __name__ == "__main__":
    sys.exit(main())
