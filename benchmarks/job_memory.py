"""What a book costs as a job: the server's peak memory, the disk, and a redo of one sentence. Linux only.

Each length gets a fresh server on the tests' tone engine, which has no model: what is left is the job's own cost.
The engine runs as fast as it can, and the job goes to a temporary folder, at up to 0.5 GB for each hour of a WAV.
"""

import argparse
import os
import re
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

from testbed.server import Server, running_server

# No two segments are alike, since a job speaks and stores a repeated one only once.
PARAGRAPH = (
    "On day {0} the ferry left the northern harbour at 9:15, with a full load of cars and a school party on the upper "
    "deck. Ticket {0} cost $12.50, and nobody minded the rain. By noon the island was in sight.\n\n"
)
PARAGRAPHS_PER_HOUR = 173
PARAGRAPHS_PER_CHAPTER = 80
POLL_INTERVAL = 0.25


class Cost(NamedTuple):
    """Seconds on the clock, and of the server's CPU time."""

    wall: float
    cpu: float

    def since(self, earlier: "Cost") -> "Cost":
        return Cost(self.wall - earlier.wall, self.cpu - earlier.cpu)

    def __str__(self) -> str:
        return f"{self.wall:.1f} s ({self.cpu:.1f} s of CPU)"


def text_of(hours: float) -> str:
    return "".join(
        f"# Chapter {day // PARAGRAPHS_PER_CHAPTER + 1}\n\n" * (day % PARAGRAPHS_PER_CHAPTER == 0)
        + PARAGRAPH.format(1000 + day)
        for day in range(round(hours * PARAGRAPHS_PER_HOUR))
    )


def peak_mebibytes(server: Server) -> float:
    status = Path(f"/proc/{server.process.pid}/status").read_text()
    return int(re.findall(r"VmHWM:\s*(\d+)", status)[0]) / 1024


def cost_so_far(server: Server) -> Cost:
    user, system = Path(f"/proc/{server.process.pid}/stat").read_text().rpartition(")")[2].split()[11:13]
    return Cost(time.perf_counter(), (int(user) + int(system)) / os.sysconf("SC_CLK_TCK"))


def wait_until_done(server: Server, path: str) -> Cost:
    """Returns what writing the results took."""
    writing_began = None
    while (job := server.http.get(path).json())["status"] in ("queued", "running"):
        if job["stage"] == "writing" and writing_began is None:
            writing_began = cost_so_far(server)
        time.sleep(POLL_INTERVAL)
    if job["status"] != "done" or job["error"]:
        raise SystemExit(f"The job did not finish: {job['error']}")
    return cost_so_far(server).since(writing_began or cost_so_far(server))


def measure(hours: float, format: str) -> None:
    with tempfile.TemporaryDirectory() as folder, running_server(tone={}, data_dir=folder) as server:
        idle, began, text = peak_mebibytes(server), cost_so_far(server), text_of(hours)
        path = (
            server.http.post("/v1/jobs", json={"text": text, "format": format}).raise_for_status().headers["location"]
        )
        writing = wait_until_done(server, path)
        whole, job = cost_so_far(server).since(began), server.http.get(path).json()
        with server.http.stream("GET", f"{path}/audio") as audio:
            size = sum(map(len, audio.iter_raw()))
        stored = sum(file.stat().st_blocks * 512 for file in Path(folder).rglob("*"))

        began = cost_so_far(server)
        body = {"segments": [job["segment_count"] // 3], "text": "A new sentence, which has another length."}
        server.http.post(f"{path}/redo", json=body).raise_for_status()
        wait_until_done(server, path)
        redo, peak = cost_so_far(server).since(began), peak_mebibytes(server)
    hours = job["audio_ms"] / 3.6e6
    print(f"{hours:.1f} h of {format} from {len(text):,} characters, in {job['segment_count']:,} segments")
    print(f"  memory: peak {peak:.0f} MiB, {peak - idle:.0f} above the idle {idle:.0f}")
    print(f"  disk: {stored / hours / 1e6:.0f} MB an hour, of which the file is {size / hours / 1e6:.0f}")
    print(f"  the job: {whole}, of which writing the results {writing}")
    print(f"  a redo, from the request to the new results: {redo}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("hours", type=float, nargs="*", default=[0.25, 2], help="about how long each book is")
    parser.add_argument("--format", default="m4b")
    arguments = parser.parse_args()
    for hours in arguments.hours:
        measure(hours, arguments.format)


if __name__ == "__main__":
    main()
