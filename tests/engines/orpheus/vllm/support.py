import contextlib
import functools
import time

import psutil
from tokenizers import Tokenizer

from testbed.miniature import layout
from tts_server.engines.base import BudgetExhausted
from tts_server.engines.orpheus.source import GenerationRequest
from tts_server.engines.voices import Sampling

ANY_PROMPT = [layout.START_OF_HUMAN, layout.BOS, 7, layout.END_OF_HUMAN, layout.START_OF_AI, layout.START_OF_SPEECH]
RANDOM_WEIGHTS = {"load_format": "dummy"}


def prompt_for(miniature, text):
    closing = [layout.END_OF_TEXT, layout.END_OF_HUMAN, layout.START_OF_AI, layout.START_OF_SPEECH]
    return [layout.START_OF_HUMAN, *_tokenizer(miniature).encode(f"tara: {text}").ids, *closing]


@functools.cache
def _tokenizer(miniature):
    return Tokenizer.from_file(str(miniature / "orpheus/tokenizer.json"))


async def ids_of(source, prompt=ANY_PROMPT, max_tokens=1000, **sampling):
    request = GenerationRequest(prompt, max_tokens, Sampling(**sampling))
    return [token async for ids in source.generate(request) for token in ids]


async def some_ids_of(source, prompt, max_tokens, spoken=(), **sampling):
    """The ids that go on from the frames of `spoken`, until the speech or the budget ends."""
    request, drawn = GenerationRequest([*prompt, *spoken], max_tokens, Sampling(**sampling), spoken=len(spoken)), []
    with contextlib.suppress(BudgetExhausted):
        async for ids in source.generate(request):
            drawn += ids
    return drawn


def in_their_slots(ids):
    return all((token - layout.FIRST_AUDIO) // layout.CODEBOOK_SIZE == place % 7 for place, token in enumerate(ids))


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
