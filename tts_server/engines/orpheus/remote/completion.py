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


class Choice(BaseModel):
    """One piece of a completion, in OpenAI's form."""

    text: str | None = None
    token_ids: list[int] | None = None
    finish_reason: str | None = None

    def has_ended(self) -> bool:
        """Whether the model has ended by itself. Raises if the reply has ended in any other way."""
        if self.finish_reason == "length":
            raise BudgetExhausted
        if self.finish_reason not in {None, "", "null", "stop"}:
            raise Interrupted
        return self.finish_reason == "stop"


class CompletionEvent(BaseModel):
    choices: list[Choice]


class HasChoices(Protocol):
    @property
    def choices(self) -> Sequence[Choice]: ...


async def ids_in(events: AsyncGenerator[HasChoices, None], token_ids: TokenIds) -> AsyncGenerator[Sequence[int], None]:
    scanner = TokenScanner(token_ids)
    has_ids = has_text = False
    async with aclosing(events):
        async for event in events:
            for choice in event.choices:
                ids = scanner.feed(choice.text or "") if choice.token_ids is None else choice.token_ids
                has_ids, has_text = has_ids or bool(ids), has_text or bool(choice.text)
                yield ids
                if choice.finish_reason in {"stop", "length"} and has_text and not has_ids:
                    raise EngineError("The remote server wrote text, not audio. Load an Orpheus model in it.")
                if choice.has_ended():
                    return
