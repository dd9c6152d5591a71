"""Read a streamed completion, whether its tokens come as ids or as text."""

from collections.abc import AsyncGenerator, Sequence
from contextlib import aclosing
from typing import Protocol

from pydantic import BaseModel

from tts_server.engines.base import BudgetExhausted
from tts_server.engines.orpheus.profiles.profile import TokenIds
from tts_server.engines.orpheus.remote.token_text import TokenScanner
from tts_server.engines.peer.errors import Interrupted
from tts_server.errors import EngineError

COMPLETIONS_PATH = "/v1/completions"
_NOT_FINISHED = {None, "", "null"}


class Choice(BaseModel):
    """One piece of a completion, in OpenAI's form."""

    text: str | None = None
    token_ids: list[int] | None = None
    finish_reason: str | None = None


class CompletionEvent(BaseModel):
    choices: list[Choice]


class HasChoices(Protocol):
    @property
    def choices(self) -> Sequence[Choice]: ...


async def ids_in(
    reply: AsyncGenerator[Sequence[HasChoices], None], token_ids: TokenIds
) -> AsyncGenerator[Sequence[int], None]:
    """Returns if the model ends by itself, and raises if the reply ends in any other way."""
    scanner, reason = TokenScanner(token_ids), None
    has_ids = has_text = False
    async with aclosing(reply):
        while reason in _NOT_FINISHED:
            ids: list[int] = []
            for choice in [choice for event in await anext(reply) for choice in event.choices]:
                ids += scanner.feed(choice.text or "") if choice.token_ids is None else choice.token_ids
                has_text = has_text or bool(choice.text)
                if (reason := choice.finish_reason) not in _NOT_FINISHED:
                    break
            has_ids = has_ids or bool(ids)
            yield ids
    if reason not in {"stop", "length"}:
        raise Interrupted
    if has_text and not has_ids:
        raise EngineError("The remote server wrote text, not audio. Load an Orpheus model in it.")
    if reason == "length":
        raise BudgetExhausted
