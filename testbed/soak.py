"""Mixed utterances at four times capacity against a real server, with cancels, disconnects and slow readers.

They all come with one greedy key, while a modest key makes one call at a time, and a third may make trouble.

The engine is the tone engine, on which each text has audio of its own that can be checked to the byte.
"""

import asyncio
import itertools
import random
import re
import string
import time
from collections import Counter
from dataclasses import dataclass, field

import httpx

from testbed.server import eventually, running_server
from testbed.sockets import socket_client
from testbed.tone import tone_pcm
from testbed.trouble import Troublemaker
from tts_server.bench.client import TargetServer, speak

STREAMS = 8
CALLERS = 4 * STREAMS
MANNERS = {
    "whole": 30,
    "streamed": 20,
    "file": 15,
    "cancel": 12,
    "disconnect": 10,
    "leave a file": 6,
    "slow": 5,
    "stuck": 2,
}
MAY_END_EARLY = {"cancel", "disconnect", "leave a file", "stuck"}
GAUGES = {"memory": "process_resident_memory_bytes", "descriptors": "process_open_fds", "tasks": "tts_tasks"}
MEMORY_GROWTH_ALLOWED = 1.15
KEYS = {name: {"secret": f"{name}-secret"} for name in ("greedy", "modest", "trouble")}
GREEDY = {"X-Api-Key": KEYS["greedy"]["secret"]}
MODEST_TEXT = "Yes, that is right."


@dataclass
class Trial:
    """One utterance of a soak: how its client behaves, and what it gets."""

    id: str
    manner: str
    sentences: list[str]
    audio: bytes = b""
    seen: str | None = None
    """How it ended for the client, if the client stayed to hear."""
    log_start: int = 0
    """Where its batch begins in the server's log."""
    asked_at: float = 0.0
    refused_after: float | None = None
    """Seconds until it was told that the queue was full."""

    def end_with(self, error):
        self.seen = error["code"]
        if "waiting" in error["message"]:
            self.refused_after = time.monotonic() - self.asked_at

    @property
    def text(self):
        return " [pause 0s] ".join(self.sentences)


@dataclass
class Findings:
    """What a soak has seen."""

    endings: Counter = field(default_factory=Counter)
    levels: list = field(default_factory=list)
    """The gauges at rest after each batch, with the minutes since the start."""
    refusals: list = field(default_factory=list)
    """How long each refusal by a full queue took."""
    modest: list = field(default_factory=list)
    """The modest caller's calls."""
    troubles: Counter = field(default_factory=Counter)
    """Each kind with its answer."""


def make_trial(number, chance, log_start):
    manner = chance.choices(list(MANNERS), list(MANNERS.values()))[0]
    count = 40 if manner == "stuck" else chance.randint(1, 3)
    words = ("".join(chance.choices(string.ascii_lowercase, k=12)) for _ in range(count))
    return Trial(f"soak-{number}", manner, [f"The password is {word}." for word in words], log_start=log_start)


async def over_socket(server, trial):
    options = {"additional_headers": {**GREEDY, "X-Request-Id": trial.id}, "compression": None, "max_queue": 1}
    async with socket_client(server, timeout=None, close_timeout=0.1, **options) as client:
        messages = [{"type": "speak", "text": trial.text}]
        if trial.manner == "streamed":
            pieces = [{"type": "text", "text": piece} for piece in re.findall(".{1,7}", trial.text)]
            messages = [{"type": "start"}, *pieces, {"type": "end"}]
        trial.asked_at = time.monotonic()
        await client.send_all(messages)
        while isinstance(frame := (await client.until("audio", "done", "error"))[-1], bytes):
            first, trial.audio = not trial.audio, trial.audio + frame
            if trial.manner == "cancel" and first:
                await client.send("cancel")
            elif trial.manner == "disconnect":
                client.socket.transport.abort()
                return
            elif trial.manner == "slow":
                await asyncio.sleep(0.02)
            elif trial.manner == "stuck":
                while trial.id + "-1:" not in server.log_from(trial.log_start):
                    await asyncio.sleep(0.25)
                return
        assert frame["type"] == "done", frame
        trial.seen = frame["reason"]
        if "error" in frame:
            trial.end_with(frame["error"])


async def over_http(client, trial):
    async def follow(event, _):
        if event == "http11.send_request_body.complete":
            trial.asked_at = time.monotonic()
            if trial.manner == "leave a file":
                patience.reschedule(asyncio.get_running_loop().time() + 0.1)

    request = {"json": {"text": trial.text, "format": "pcm"}, "headers": {**GREEDY, "X-Request-Id": trial.id}}
    try:
        async with asyncio.timeout(60) as patience:
            reply = await client.post("/v1/synthesize", **request, extensions={"trace": follow})
    except TimeoutError:
        return
    if reply.is_success:
        trial.seen, trial.audio = reply.headers["x-finish-reason"], reply.content
    else:
        trial.end_with(reply.json()["error"])


async def run_batch(server, trials, modest_key, troubles, findings):
    async def make_trouble():
        while not greedy.done() and (trouble := next(troubles, None)):
            findings.troubles[trouble[0], await trouble[1](client)] += 1

    async def caller():
        for trial in remaining:
            await (over_http(client, trial) if "file" in trial.manner else over_socket(server, trial))
            if trial.seen == "overloaded":
                await asyncio.sleep(1)

    remaining = iter(trials)
    limits = httpx.Limits(max_keepalive_connections=0)
    async with httpx.AsyncClient(base_url=server.url, timeout=None, limits=limits, verify=False) as client:
        greedy = asyncio.gather(*(caller() for _ in range(CALLERS)))
        troubling = asyncio.create_task(make_trouble())
        while not (greedy.done() and troubling.done()):
            findings.modest.append(await speak(TargetServer.at(server.url, KEYS[modest_key]["secret"]), MODEST_TEXT))
            await asyncio.sleep(0.1)
        await asyncio.gather(greedy, troubling)


def check_endings(trials, log):
    """Each utterance has one ending in the server's log, which is the one that its client saw."""
    endings = {}
    for id, reason, code in re.findall(r"(soak-\d+)(?:-1)?: (\w+)(?: \((\w+)\))?, ", log):
        assert id not in endings, f"{id} ended twice"
        endings[id] = code or reason
    for trial in trials:
        # A request whose client is gone before the server has read it never becomes an utterance.
        ending = endings.setdefault(trial.id, "cancelled") if trial.manner == "leave a file" else endings[trial.id]
        early = trial.manner in MAY_END_EARLY
        assert trial.seen == ending or (early and trial.seen is None), (trial.id, trial.seen, ending)
        assert ending in ("complete", "overloaded") or (early and ending == "cancelled"), (trial.id, ending)
        own = tone_pcm(*trial.sentences)
        assert trial.audio == (own if trial.seen == "complete" else own[: len(trial.audio)]), f"{trial.id}: wrong audio"
    return Counter(endings.values())


def soak(batch_size, seed, *, batches=5, minutes=0.0, modest_key="modest", with_trouble=False):
    """Runs so many batches, and more until `minutes` have passed. Raises on a broken promise."""
    chance, numbers, findings = random.Random(seed), itertools.count(), Findings()
    settings = {"max_streams": STREAMS, "max_queue": 2 * STREAMS, "queue_timeout": 1, "client_timeout": 2}
    with running_server(tone={"cost": 0.05, "cost_per_stream": 0.005}, max_lead=1000, keys=KEYS, **settings) as server:
        troubles = itertools.cycle(
            Troublemaker(server, KEYS["trouble"]["secret"]).troubles.items() if with_trouble else ()
        )
        # The first file opens the lock on the temporary folder, which stays open.
        server.http.post("/v1/synthesize", json={"text": MODEST_TEXT}, headers=GREEDY).raise_for_status()
        at_rest, began = {name: server.metric(GAUGES[name]) for name in ("descriptors", "tasks")}, time.monotonic()
        while len(findings.levels) < batches or findings.levels[-1]["minutes"] < minutes:
            log_start = len(server.log)
            trials = [make_trial(next(numbers), chance, log_start) for _ in range(batch_size)]
            asyncio.run(run_batch(server, trials, modest_key, troubles, findings))
            eventually(lambda: all(server.metric(GAUGES[name]) <= level for name, level in at_rest.items()), 15)
            assert server.metric("tts_active_streams") == server.metric("tts_engine_requests") == 0
            gauges = {name: server.metric(metric) for name, metric in GAUGES.items()}
            findings.levels.append({**gauges, "minutes": (time.monotonic() - began) / 60})
            findings.endings += check_endings(trials, server.log_from(log_start))
            findings.refusals += [trial.refused_after for trial in trials if trial.refused_after]
        assert "Traceback" not in server.log, server.log
    # A batch may end before its buffers have gone back to the system, so the lowest of several counts.
    memory, third = [level["memory"] for level in findings.levels], len(findings.levels) // 3
    assert min(memory[-third:]) < MEMORY_GROWTH_ALLOWED * min(memory[third : 2 * third]), findings.levels
    return findings
