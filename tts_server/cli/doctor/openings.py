"""The doctor's trial of `skip_opening`: the first sound and the doubts of the same sentences, with and without it."""

import statistics
import time
from collections.abc import Iterable

from tts_server.cli.doctor.report import OpeningTrial
from tts_server.engines.orpheus.engine import OrpheusEngine
from tts_server.engines.orpheus.openings import learn_opening
from tts_server.snac import FRAME_SECONDS
from tts_server.speech.options import Options, parse
from tts_server.speech.request import LOCAL_STREAM, UtteranceRequest
from tts_server.speech.service import Service

ROUNDS = 5
# No further round starts after this many seconds.
MAX_SECONDS = 60.0


async def try_skipping_the_opening(service: Service, engine: OrpheusEngine, texts: Iterable[str]) -> OpeningTrial:
    """Speak with the default voice, in turns. This leaves the engine with the last way that was tried."""
    voice, engine.openings = engine.voices.default, {}
    opening = await learn_opening(engine, voice)
    ways = {"without": {}, "with": {voice.name: opening}} if opening else {}
    results: dict[str, list[tuple[float, bool]]] = {way: [] for way in ways}
    began, seed = time.monotonic(), 0
    for _ in range(ROUNDS):
        for text in texts:
            for way, engine.openings in ways.items():
                seed += 1  # No two takes are the same, so none comes from the cache.
                results[way].append(await _first_sound_and_doubt(service, text, seed))
        if time.monotonic() - began > MAX_SECONDS:
            break
    return OpeningTrial(
        seconds=round(len(opening) * FRAME_SECONDS, 2),
        segments=len(results.get("with", ())),
        first_sound_seconds={way: round(statistics.median(at for at, _ in each), 3) for way, each in results.items()},
        doubts={way: sum(doubted for _, doubted in each) for way, each in results.items()},
    )


async def _first_sound_and_doubt(service: Service, text: str, seed: int) -> tuple[float, bool]:
    """A segment that had to be mended counts as doubted."""
    async with service.speak(UtteranceRequest(parse(Options, {"seed": seed}), LOCAL_STREAM), text) as utterance:
        async for _ in utterance:
            pass
    output = utterance.output
    return output.first_audio or 0.0, any(segment.doubt or segment.takes > 1 for segment in output.segments)
