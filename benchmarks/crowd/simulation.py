"""A simulation of the whole path under a crowd: the time that each stage takes, and the streams that it allows.

python -m benchmarks.crowd.simulation [--config configs/h100.toml] [--gpu H100] [--streams 400] [--stock-scheduler]

The server, and vLLM's front end, engine core and scheduler are real. The card is not: its steps last as long as
`tts-server plan` estimates, and so does the Python of vLLM's model runner. The aligner only takes its share of the
card. No figure here is one of Orpheus on a GPU.

Each stage's limit follows from its own time, as if it had a core to itself, with the margin that admission keeps. So it
holds on a machine with too few cores to carry the crowd. A lighter crowd has smaller batches, and gives lower limits.
"""

import argparse
import asyncio
import contextlib
import tempfile
import time
from collections import Counter
from dataclasses import asdict, replace
from operator import itemgetter
from pathlib import Path

import psutil
import uvloop

from benchmarks.crowd.__main__ import TURN_SECONDS, cpu_seconds, growing_crowd, write_models
from benchmarks.crowd.callers import BYTES_PER_SECOND
from benchmarks.crowd.card import SimulatedCard
from testbed.server import ROOT, running_server
from tts_server.config.settings import load_settings
from tts_server.engines.base import TARGET_COST
from tts_server.engines.orpheus.sizing.device import known_card
from tts_server.engines.orpheus.sizing.memory import MemoryPlan
from tts_server.engines.orpheus.sizing.options import read_options
from tts_server.engines.orpheus.sizing.shape import ORPHEUS_3B
from tts_server.engines.orpheus.sizing.speed import RUNNER_SECONDS_PER_ROW, SpeechLoad, SpeedPlan
from tts_server.scheduling.host_budget import CORE_SHARE
from tts_server.snac import TOKENS_PER_SECOND

ON_SIMULATED_CARD = {"distributed_executor_backend": "benchmarks.crowd.executor.SimulatedExecutor", "block_size": 16}
STOCK_SCHEDULER = {"scheduler_cls": "vllm.v1.core.sched.async_scheduler.AsyncScheduler"}
SERVER, LOOP, FRONT_END, CORE = "our whole process", "our event loop", "vLLM's front end", "vLLM's engine core"
CORE_SHARES = {SERVER: TARGET_COST, LOOP: CORE_SHARE, FRONT_END: TARGET_COST, CORE: TARGET_COST}
"""What each stage may take of one core, at the pace of playback."""


def processes_of(server):
    family = psutil.Process(server.process.pid).children(recursive=True)
    (core,) = [process for process in family if "EngineCore" in " ".join(process.cmdline())]
    return {SERVER: server.process.pid, FRONT_END: core.ppid(), CORE: core.pid}


def totals_of(card, tally, processes):
    cpu = {name: cpu_seconds(process).total() for name, process in processes.items()}
    cpu[LOOP] = cpu_seconds(processes[SERVER])["loop"]
    return Counter({**card.totals(), **asdict(tally), **cpu, "clock": time.monotonic()})


def report(callers, admitted, card, done):
    """`done` has what the card, the callers and the processes did in one stretch of time."""
    clock, made = done["clock"], done["rows"] / TOKENS_PER_SECOND
    speech = SpeechLoad(done["cached"] / done["rows"], done["tokens"] / done["rows"], made / done["segments"])
    print(
        f"\n{callers} callers. On this machine, admission allows {admitted:.0f} and {done['seconds'] / clock:.0f} are "
        "carried: "
        f"{1 - done['late'] / done['chunks']:.2%} of chunks on time, "
        f"{done['refused']:.0f} turns refused and {done['failed']:.0f} failed\n"
        f"The model: {done['steps'] / clock:.0f} steps a second, of {done['rows'] / done['steps']:.0f} rows with "
        f"{speech.context:.0f} tokens in the cache; {done['uncaptured_steps'] / done['steps']:.1%} fit no CUDA graph\n"
        f"The codec: {done['codec_steps'] / clock:.0f} steps a second. Segments: {speech.segment_seconds:.1f} s\n"
        f"The card's time: {done['model_seconds'] / clock:.0%} model, {done['codec_seconds'] / clock:.0%} codec, "
        f"{done['aligner_seconds'] / clock:.0%} aligner"
    )
    cpu = {name: done[name] for name in CORE_SHARES}
    cpu[CORE] -= done["stand_in_cpu"]
    estimated = Counter({CORE: done["rows"] * RUNNER_SECONDS_PER_ROW})
    limits = {name: int(CORE_SHARES[name] * made / (seconds + estimated[name])) for name, seconds in cpu.items()}
    limits["the card"] = replace(card.plan, speech=speech).streams_on_card(card.bandwidth)
    print(f"{'':20}{'cores':>7}{'CPU ms for a second of audio':>31}{'allows':>9}")
    for name, seconds in cpu.items():
        runner = f" + {1000 * estimated[name] / made:.2f} for the runner" * bool(estimated[name])
        print(f"{name:20}{seconds / clock:7.2f}{1000 * seconds / made:7.2f}{runner:24}{limits[name]:9}")
    print(f"{'the card':58}{limits['the card']:9}")
    print("Simulated streams: {1}, limited by {0}".format(*min(limits.items(), key=itemgetter(1))), flush=True)


async def measure(server, card, arguments):
    processes = processes_of(server)
    async with contextlib.aclosing(growing_crowd(server, arguments.format, arguments.streams)) as crowds:
        async for tally, callers in crowds:
            before = totals_of(card, tally, processes)
            await asyncio.sleep(arguments.seconds)
            done = totals_of(card, tally, processes) - before
            done["failed"] += sum(caller.done() for caller in callers)
            report(len(callers), server.metric("tts_stream_limit"), card, done)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--config", type=Path, default=ROOT / "configs/h100.toml")
    parser.add_argument("--gpu", default="H100", help="a card that `tts-server plan` knows")
    parser.add_argument("--format", choices=BYTES_PER_SECOND, default="pcm")
    parser.add_argument("--streams", nargs="+", type=int, default=[400])
    parser.add_argument("--seconds", type=float, default=2 * TURN_SECONDS, help="of each measurement")
    parser.add_argument("--stock-scheduler", action="store_true", help="run vLLM's own scheduler")
    arguments = parser.parse_args()
    if (device := known_card(arguments.gpu)) is None:
        parser.error(f"the card {arguments.gpu} is unknown")
    settings = load_settings(arguments.config)
    plan = SpeedPlan(MemoryPlan(ORPHEUS_3B, read_options(settings), device))
    plan.memory.check()
    print(f"A simulation of Orpheus-3B on one {device.name}, with {arguments.config.name}", flush=True)
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        card = SimulatedCard.create(plan, folder)
        # What the settings say of the model has gone into the plan. vLLM gets only the miniature's config.
        served = settings.model_dump(include=settings.model_fields_set - {"quantization", "aligner"})
        served |= write_models(folder) | {"engine": "vllm", "max_streams": plan.memory.streams}
        served["engine_args"] = ON_SIMULATED_CARD | (STOCK_SCHEDULER if arguments.stock_scheduler else {})
        with running_server(module="benchmarks.crowd.server", **served) as server:
            uvloop.run(measure(server, card, arguments))


if __name__ == "__main__":
    main()
