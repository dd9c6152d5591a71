import time

import psutil

from tests.miniature import layout
from tts_server.engines.base import Sampling
from tts_server.engines.orpheus.source import TokenRequest

ANY_PROMPT = [layout.START_OF_HUMAN, layout.BOS, 7, layout.END_OF_HUMAN, layout.START_OF_AI, layout.START_OF_SPEECH]
RANDOM_WEIGHTS = {"load_format": "dummy"}


async def ids_of(source, prompt=ANY_PROMPT, max_tokens=1000, **sampling):
    request = TokenRequest(prompt, max_tokens, Sampling(**sampling))
    return [token async for ids in source.generate(request) for token in ids]


def in_their_slots(ids):
    return all((token - layout.FIRST_AUDIO) // layout.CODEBOOK_SIZE == place % 7 for place, token in enumerate(ids))


def allowed_ids(slot):
    first = layout.FIRST_AUDIO + slot * layout.CODEBOOK_SIZE
    return [layout.END_OF_SPEECH] * (slot == 0) + list(range(first, first + layout.CODEBOOK_SIZE))


def finite_ids(row):
    return row.isfinite().nonzero().flatten().tolist()


def descendants(pid=None):
    return set(psutil.Process(pid).children(recursive=True))


def survivors(processes, seconds=0):
    """Those that still run after at most `seconds`."""
    deadline = time.monotonic() + seconds
    while (alive := [process for process in processes if _runs(process)]) and time.monotonic() < deadline:
        time.sleep(0.05)
    return alive


def _runs(process):
    try:
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False
