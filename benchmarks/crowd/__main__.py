"""The host's CPU time for each second of audio, with hundreds of live streams on one core.

All of the server is real but the codec's arithmetic. The scripted model and the callers run on another core.
The times are those of the event loop, the codec's thread, and the encoders with all other threads.

python -m benchmarks.crowd [--baseline COMMIT_OR_FOLDER] [--sources vllm remote] [--formats pcm] [--streams 60 300 600]
"""

import argparse
import asyncio
import contextlib
import os
import sys
import tempfile
from collections import Counter
from dataclasses import astuple
from pathlib import Path

import numpy as np
import uvloop

from benchmarks.baseline import checked_out
from benchmarks.crowd.callers import BYTES_PER_SECOND, Tally, call
from benchmarks.crowd.cores import LOAD_CORE, run_on
from benchmarks.crowd.remote import ScriptedModel
from testbed.miniature.expand import expand
from testbed.miniature.layout import FRAME_SAMPLES, SENTENCES, load_frames
from testbed.paced_model import FAKE_VLLM
from testbed.server import ROOT, free_port, running_server
from testbed.snac_reference import reference_decode

SOURCES = {
    "vllm": "the vllm engine's own child process",
    "remote": "a remote server that sends each token alone",
    "vllm-serve": "a remote server that takes stream_interval",
}
THREADS = ("loop", "codec", "others")
TURN_SECONDS = 7
MAX_STREAMS = 1_024
QUEUE_TIMEOUT = 3
HEADINGS = f"{'':>9}{'source':>11}{'format':>7}{'callers':>8}{'carried':>8}" + "".join(f"{name:>7}" for name in THREADS)
HEADINGS += f"{'ms/s':>7}{'on time':>9}{'chunks/s':>9}{'refused':>8}{'failed':>7}"


def cpu_seconds(process_id):
    """By kind of thread. The worker processes count as others."""
    seconds, threads = Counter(), list(Path(f"/proc/{process_id}/task").iterdir())
    for child in Path(f"/proc/{process_id}/task/{process_id}/children").read_text().split():
        if b"worker_process" in Path(f"/proc/{child}/cmdline").read_bytes():
            threads += Path(f"/proc/{child}/task").iterdir()
    for thread in threads:
        with contextlib.suppress(OSError):
            is_codec = (thread / "comm").read_text() == "codec\n"
            kind = "loop" if int(thread.name) == process_id else "codec" if is_codec else "others"
            seconds[kind] += int((thread / "schedstat").read_text().split()[0]) / 1e9
    return seconds


async def growing_crowd(server, format, counts, *, burst=False):
    """Yields the tally and the callers' tasks each time that the crowd has grown, or at once for a `burst`."""
    tally, callers = Tally(), []
    try:
        for count in counts:
            delays = np.linspace(0, 0 if burst else TURN_SECONDS, count - len(callers), endpoint=False)
            callers += [asyncio.create_task(call(server.ws_url, format, tally, delay)) for delay in delays]
            await asyncio.sleep(0 if burst else TURN_SECONDS + 1)
            yield tally, callers
    finally:
        for caller in callers:
            caller.cancel()
        await asyncio.gather(*callers, return_exceptions=True)


async def measure(server, format, counts, seconds, label, *, burst=False):
    """Grow the crowd through `counts`, until the server no longer carries it. A `burst` is measured from its start."""
    async with contextlib.aclosing(growing_crowd(server, format, counts, burst=burst)) as crowds:
        async for tally, callers in crowds:
            before, cpu_before = astuple(tally), cpu_seconds(server.process.pid)
            await asyncio.sleep(seconds)
            heard, cpu = Tally(*np.subtract(astuple(tally), before)), cpu_seconds(server.process.pid) - cpu_before
            costs = [1000 * cpu[kind] / heard.seconds for kind in THREADS]
            print(
                f"{label}{format:>7}{len(callers):8}{heard.seconds / seconds:8.0f}",
                *(f"{cost:6.2f}" for cost in [*costs, sum(costs)]),
                f"{1 - heard.late / heard.chunks:8.2%}{heard.chunks / heard.seconds:9.1f}",
                f"{heard.refused:7.0f}",
                f"{heard.failed + sum(caller.done() for caller in callers):6.0f}",
                flush=True,
            )
            if heard.seconds / seconds < 0.8 * len(callers):
                return


def write_models(folder):
    """Write the miniature, and the speech that the codec's stand-in gives. Returns the settings for them."""
    expand(folder)
    speech = reference_decode(folder / "snac", load_frames()[SENTENCES[0]], seed=0)
    np.save(folder / "speech.npy", np.resize(speech[2 * FRAME_SAMPLES :], 64 * FRAME_SAMPLES))
    os.environ["CROWD_SPEECH"] = str(folder / "speech.npy")
    return {"model": folder / "orpheus", "codec": folder / "snac", "codec_device": "cpu"}


async def run(models, name, tree, source, arguments):
    port = free_port()
    model = asyncio.create_task(ScriptedModel(knows_interval=source == "vllm-serve").serve(port))
    engine = {"engine": "vllm"} if source == "vllm" else {"engine": "remote", "engine_url": f"http://127.0.0.1:{port}"}
    serving = running_server(
        module="benchmarks.crowd.server",
        python_path=[tree, FAKE_VLLM, ROOT],
        max_streams=MAX_STREAMS,
        queue_timeout=QUEUE_TIMEOUT,
        **models,
        **engine,
    )
    with contextlib.ExitStack() as stack:
        server = await asyncio.to_thread(stack.enter_context, serving)
        for format in arguments.formats:
            await measure(
                server, format, arguments.streams, arguments.seconds, f"{name:>9}{source:>11}", burst=arguments.burst
            )
    model.cancel()


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--baseline", help="measure this commit, or the checkout in this folder, too")
    parser.add_argument("--burst", action="store_true", help="all callers come at once")
    sources = "; ".join(f"{name}: {meaning}" for name, meaning in SOURCES.items())
    parser.add_argument("--sources", nargs="+", choices=SOURCES, default=list(SOURCES), help=sources)
    parser.add_argument("--formats", nargs="+", choices=BYTES_PER_SECOND, default=list(BYTES_PER_SECOND))
    parser.add_argument("--streams", nargs="+", type=int, default=[60, 300, 600])
    parser.add_argument("--seconds", type=float, default=2 * TURN_SECONDS, help="of each measurement")
    arguments = parser.parse_args()
    if len(cores := sorted(os.sched_getaffinity(0))) < 2:
        sys.exit("This needs two cores.")
    with tempfile.TemporaryDirectory() as name:
        models = write_models(folder := Path(name))
        os.environ["CROWD_CORES"] = f"{cores[0]} {cores[-1]}"
        # The baseline may ask vLLM for at most 256 streams.
        os.environ.update(FAKE_VLLM_CORE=str(cores[-1]), FAKE_VLLM_STREAMS=str(MAX_STREAMS))
        trees = {"baseline": checked_out(arguments.baseline, folder / "baseline")} if arguments.baseline else {}
        run_on(LOAD_CORE)
        print(HEADINGS, flush=True)
        for source in arguments.sources:
            for label, tree in (trees | {"this tree": ROOT}).items():
                uvloop.run(run(models, label, tree, source, arguments))


if __name__ == "__main__":
    main()
