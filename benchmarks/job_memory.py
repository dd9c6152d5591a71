"""What a book costs as a job: the server's peak memory, the disk, a redo and exports. Linux only.

Each length gets a fresh server on the tests' tone engine, which has no model: what is left is the job's own cost.
The engine runs as fast as it can, and the job goes to a temporary folder, at up to 0.5 GB for each hour of a WAV.

The steps follow the job, in order. `redo` rewords one sentence, `tags` exports under a new title and cover, `zip`
downloads the chapters, and FORMAT or FORMAT:LOUDNESS exports in that form. To compare an export with the first
encoding, export in another format and then in the job's own again.
"""

import argparse
import base64
import os
import re
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

from testbed.books import epub_files, zipped
from testbed.server import Server, running_server

# No two segments are alike, since a job speaks and stores a repeated one only once.
PARAGRAPH = (
    "On day {0} the ferry left the northern harbour at 9:15, with a full load of cars and a school party on the upper "
    "deck. Ticket {0} cost $12.50, and nobody minded the rain. By noon the island was in sight."
)
PARAGRAPHS_PER_HOUR = 173
PARAGRAPHS_PER_CHAPTER = 80
POLL_INTERVAL = 0.25
COVER = b"\xff\xd8\xff" + bytes(300_000)


class Cost(NamedTuple):
    """Seconds on the clock, and of the server's CPU time."""

    wall: float
    cpu: float

    def since(self, earlier: "Cost") -> "Cost":
        return Cost(self.wall - earlier.wall, self.cpu - earlier.cpu)

    def __str__(self) -> str:
        return f"{self.wall:.1f} s ({self.cpu:.1f} s of CPU)"


def epub_of(hours: float) -> bytes:
    paragraphs = [f"<p>{PARAGRAPH.format(1000 + day)}</p>" for day in range(round(hours * PARAGRAPHS_PER_HOUR))]
    bodies, contents = {}, {}
    for number, first in enumerate(range(0, len(paragraphs), PARAGRAPHS_PER_CHAPTER), 1):
        name, title = f"{number}.xhtml", f"Chapter {number}"
        bodies[name] = f"<h1>{title}</h1>" + "".join(paragraphs[first : first + PARAGRAPHS_PER_CHAPTER])
        contents[name] = title
    return zipped(epub_files(bodies, contents, metadata="<dc:title>The Ferry</dc:title>"))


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


def size_of_download(server: Server, route: str) -> int:
    with server.http.stream("GET", route, timeout=None) as download:
        return sum(map(len, download.raise_for_status().iter_raw()))


def take_step(server: Server, path: str, step: str) -> None:
    route, body = "export", dict[str, object]()
    if step == "zip":
        size_of_download(server, f"{path}/chapters")
        return
    if step == "redo":
        third = server.http.get(path).json()["segment_count"] // 3
        route, body = "redo", {"segments": [third], "text": "A new sentence, which has another length."}
    elif step == "tags":
        body = {"title": "Another Title", "cover": base64.b64encode(COVER).decode()}
    else:
        format, _, loudness = step.partition(":")
        body = {"format": format, "loudness": loudness if loudness.isalpha() else float(loudness) if loudness else None}
    server.http.post(f"{path}/{route}", json=body, timeout=None).raise_for_status()
    wait_until_done(server, path)


def measure(hours: float, format: str, steps: list[str]) -> None:
    with tempfile.TemporaryDirectory() as folder, running_server(tone={}, data_dir=folder) as server:
        idle, began = peak_mebibytes(server), cost_so_far(server)
        sent = server.http.post("/v1/jobs", params={"format": format}, content=epub_of(hours), timeout=None)
        path = sent.raise_for_status().headers["location"]
        writing = wait_until_done(server, path)
        whole, job = cost_so_far(server).since(began), server.http.get(path).json()
        size, hours = size_of_download(server, f"{path}/audio"), job["audio_ms"] / 3.6e6
        stored = sum(file.stat().st_blocks * 512 for file in Path(folder).rglob("*"))

        def memory() -> str:
            return f"peak so far {peak_mebibytes(server) - idle:.0f} MiB above idle"

        print(
            f"{hours:.1f} h of {format} in {job['segment_count']:,} segments, on a server that idles at {idle:.0f} MiB"
        )
        print(f"  disk: {stored / hours / 1e6:.0f} MB an hour, of which the file is {size / hours / 1e6:.0f}")
        print(f"  the job: {whole}, of which writing the results {writing}; {memory()}", flush=True)
        for step in steps:
            began = cost_so_far(server)
            take_step(server, path, step)
            cost = cost_so_far(server).since(began)
            share = f", {cost.cpu / writing.cpu:.2f} times the first writing" if writing.cpu else ""
            print(f"  {step}: {cost}{share}; {memory()}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("hours", type=float, nargs="*", default=[0.25, 2], help="about how long each book is")
    parser.add_argument("--format", default="m4b")
    parser.add_argument("--steps", nargs="*", default=["redo", "tags"], help="redo, tags, zip or FORMAT[:LOUDNESS]")
    arguments = parser.parse_args()
    for hours in arguments.hours:
        measure(hours, arguments.format, arguments.steps)


if __name__ == "__main__":
    main()
