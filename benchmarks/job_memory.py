"""The server's peak memory over one whole job, for texts of different lengths. Linux only.

Each length gets a fresh server on the tests' tone engine, which has no model: what is left is the job's own memory.
The engine runs as fast as it can, and the job's audio goes to a temporary folder, at about 9 kB a character.
"""

import argparse
import itertools
import re
import time
from pathlib import Path

from testbed.server import Server, running_server

PARAGRAPH = (
    "On day {0} the ferry left the northern harbour at 9:15, with a full load of cars and a school party on the upper "
    "deck. A ticket cost $12.50, and nobody minded the rain. By noon the island was in sight.\n\n"
)


def text_of(length: int) -> str:
    return "".join(PARAGRAPH.format(day) for day in range(length // len(PARAGRAPH) + 1))[:length]


def peak_mebibytes(server: Server) -> float:
    status = Path(f"/proc/{server.process.pid}/status").read_text()
    return int(re.findall(r"VmHWM:\s*(\d+)", status)[0]) / 1024


def measure(length: int) -> float:
    with running_server(tone={}) as server:
        idle, began = peak_mebibytes(server), time.perf_counter()
        path = server.http.post("/v1/jobs", json={"text": text_of(length)}).raise_for_status().headers["location"]
        answered = time.perf_counter() - began
        while (job := server.http.get(path).json())["status"] in ("queued", "running"):
            time.sleep(0.2)
        if job["status"] != "done":
            raise SystemExit(f"The job did not finish: {job['error']}")
        took = time.perf_counter() - began
        with server.http.stream("GET", f"{path}/audio") as audio:
            chunks = audio.iter_raw()
            first = next(chunks)
            size = sum(map(len, itertools.chain([first], chunks)))
        peak = peak_mebibytes(server)
    print(
        f"{length:>9,} characters: peak {peak:.0f} MiB ({idle:.0f} idle), answered in {answered:.2f} s, done in "
        f"{took:.0f} s, {job['audio_ms'] / 3.6e6:.2f} h of audio in {size / 2**20:,.0f} MiB of {first[:4].decode()}"
    )
    return peak


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("lengths", type=int, nargs="*", default=[10_000, 100_000], help="characters in each job")
    peaks = [measure(length) for length in parser.parse_args().lengths]
    print(f"Highest peak / first peak: {max(peaks) / peaks[0]:.2f}")


if __name__ == "__main__":
    main()
