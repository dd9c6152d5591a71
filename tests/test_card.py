"""`scripts/test card` on a bare machine, and with parts that fail."""

import importlib.metadata
import os
import re
import subprocess
import sys
import venv
from pathlib import Path

import psutil
import pytest
from packaging.requirements import Requirement

from testbed.server import ROOT, eventually
from tests.support.machine import stand_in

pytestmark = pytest.mark.slow

PARTS = ["Tests of the sampler", "Tests of the codec", "The sampler's speed", "The codec's speed"]
PARTS += ["The codec beside a stand-in for the model"]

# Every part imports numpy or runs pytest before all else, so this takes the place of the part.
STAND_IN_PART = """
import os, subprocess, sys, time
command = " ".join(sys.orig_argv)
faults = os.environ.get("FAULTS")
if "-c" in sys.orig_argv:
    if faults:
        print("left behind:", subprocess.Popen(["sleep", "600"]).pid)
        time.sleep(600)
    print(os.environ["TORCH_SAYS"])
elif "pytest" in sys.orig_argv:
    [results] = [word.partition("=")[2] for word in sys.orig_argv if word.startswith("--junitxml=")]
    with open(results, "w") as file:
        file.write("<testcase><skipped/></testcase>" if faults and "test_sampler" in command else "<testcase/>")
elif faults and "benchmarks.sampler" in command:
    os.kill(os.getpid(), 9)
elif faults and "benchmarks.codec" in command:
    raise MemoryError("no room on the card")
if "-c" not in sys.orig_argv:
    print(command)
os._exit(0)
"""


@pytest.fixture
def site(tmp_path):
    """The folder for packages of a new, empty environment."""
    venv.create(tmp_path / "bare", symlinks=True)
    [folder] = tmp_path.glob("bare/lib/python*/site-packages")
    return folder


@pytest.fixture
def card(site, tmp_path):
    """Runs the command in that environment. Gives its exit status, each part's result, and the report."""

    def run(*options, **variables):
        environment = {
            "PATH": f"{tmp_path}/bin{os.pathsep}{os.environ['PATH']}",
            "PYTHON": tmp_path / "bare/bin/python",
        }
        command = [ROOT / "scripts/test", "card", "--report", "out/report.md", *options]
        result = subprocess.run(command, cwd=tmp_path, env=environment | variables, capture_output=True, text=True)
        assert result.stdout.endswith(f"The report is in {tmp_path}/out/report.md\n"), result.stderr
        report = (tmp_path / "out/report.md").read_text()
        return result.returncode, dict(re.findall(r"^\| (.+) \| ((?:ok|FAILED).*) \|$", report, re.MULTILINE)), report

    return run


@pytest.fixture
def stand_in_parts(site, tmp_path):
    for name in ("torch", "numpy", "pytest"):
        (site / f"{name}.py").write_text(STAND_IN_PART)
    stand_in(tmp_path / "bin/nvidia-smi", "echo NVIDIA L4, 580.65.06")


def link_package(name, site):
    """With all that it requires."""
    package = importlib.metadata.distribution(name)
    for top in {Path(file).parts[0] for file in package.files} - {"..", "__pycache__"}:
        if not (site / top).exists():
            (site / top).symlink_to(package.locate_file(top))
    for requirement in map(Requirement, package.requires or []):
        if requirement.marker is None or requirement.marker.evaluate({"extra": ""}):
            link_package(requirement.name, site)


def test_it_runs_with_only_torch_numpy_and_pytest(card, site):
    for name in ("torch", "numpy", "pytest"):
        link_package(name, site)
    status, results, report = card("--device", "cpu")
    assert status == 0, report
    assert list(results) == ["Versions", *PARTS]
    for words in ["**Passed**", "No card was used", "weights are random", "not vLLM", "on   compiled kernels"]:
        assert words in report
    assert f"Python {sys.version.split()[0]}, at {site.parents[2]}" in report
    assert f"torch {importlib.metadata.version('torch')}" in report
    # A row for each number of streams, in each of the three tables.
    assert re.findall(r"^ +(\d+) +[\d. %]+$", report, re.MULTILINE) == ["1", "4", "16"] * 2 + ["1", "8"]


def test_a_card_gets_the_cuda_tests_and_the_full_sizes(card, stand_in_parts):
    status, results, report = card(TORCH_SAYS="cuda:0 is NVIDIA L4")
    assert (status, list(results)) == (0, ["Versions", "Driver", *PARTS])
    assert report.count("-m cuda tests/") == 2
    assert report.count("--device cuda --streams 1 2 4 8 16 32 64 128 256 512\n") == 2
    assert "--narrow" not in report


def test_a_card_that_torch_cannot_use_is_a_failure(card, stand_in_parts):
    status, results, report = card(TORCH_SAYS="torch sees no CUDA device")
    assert status == 1
    assert "has NVIDIA's driver, but torch sees no CUDA device" in results["Versions"]
    assert "No card was used" in report


def test_a_part_that_hangs_skips_is_killed_or_fails_does_not_lose_the_others(card, stand_in_parts):
    status, results, report = card("--seconds", "20", FAULTS="1")
    assert status == 1
    expected = ["out of time", "ok", "1 of its tests were skipped", "ok", "killed", "status 1", "ok"]
    for words, result in zip(expected, results.values(), strict=True):
        assert words in result
    assert "**FAILED**" in report
    assert "MemoryError: no room on the card" in report
    left_behind = int(re.search(r"left behind: (\d+)", report)[1])
    eventually(lambda: not psutil.pid_exists(left_behind) or psutil.Process(left_behind).status() == "zombie")
