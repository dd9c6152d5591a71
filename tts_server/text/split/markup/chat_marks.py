"""The marks with which chat models set off reasoning, tool calls and turns: `<think>`, `[TOOL_CALLS]`, `<|im_end|>`.

Each family spells them its own way, so a mark is reduced to a topic and a side: `<|END_THINKING|>` closes "thinking".
"""

import re
from enum import Enum, auto
from typing import NamedTuple, Self

from tts_server.text import html_elements
from tts_server.text.patterns import any_of, words

MAX_MARK_LENGTH = 56

_NAME = r"[A-Za-z][\w▁:]{1,47}+"
MARK = re.compile(rf"<[|｜]?/?{_NAME}(?:[|｜]?>|(?=[\s=]))|\[/?[A-Z_]{{4,20}}\]|<</?SYS>>")
"""Also the start of a tag with attributes."""
MARK_SO_FAR = re.compile(r"<<(?:/?(?:S(?:Y(?:S>?)?)?)?)|<[|｜]?/?(?:[A-Za-z][\w▁:]*+[|｜]?)?|\[/?[A-Z_]*")

_SIDES = words("start begin end of section")
_CALLS = words("tool_call tool_calls toolcall tool_use tool_code tool_request function_call function_calls")
_CALLS_WITH_A_NAME = words("function invoke")
_CALLS_AS_TOKENS = words("action python python_tag")
_RESULTS = words(
    """available_tools tool_response tool_result tool_results tool_output tool_outputs function_response
    function_result function_results"""
)
_REASONING = (html_elements.REASONING - _CALLS - _RESULTS) | words("inner_monologue")
_TURNS = words("im turn channel") | {""}
_ROLES = words("header header_id role")
_ENDS = words("eos eot eot_id eom eom_id endoftext call return")
_TOKENS_WITHOUT_BARS = words(
    "<bos> <eos> <start_of_turn> <end_of_turn> [inst] [/inst] [system_prompt] [/system_prompt] <<sys>> <</sys>>"
)
BLOCK_TOPICS = _REASONING | _CALLS | _RESULTS

_OPENINGS = any_of({name[:3] for name in BLOCK_TOPICS | _CALLS_WITH_A_NAME} | {"bos", "eos"})
MARK_START = re.compile(rf"<[<|｜]|</?(?:(?i:{_OPENINGS})|[A-Za-z\d]*+(?:[_:▁|｜]|\Z))|\[/?(?:[A-Z_]{{3}}|[A-Z_]*\Z)")
"""Every mark that has a kind starts so, and few other tags do."""


class MarkKind(Enum):
    """The job of a chat model's mark."""

    REASONING = auto()
    CALL = auto()
    RESULT = auto()
    HEADER = auto()
    """The name of a role or of a channel follows it."""
    END = auto()
    """It ends a turn."""
    TOKEN = auto()


BLOCKS = (MarkKind.REASONING, MarkKind.CALL, MarkKind.RESULT)


class ChatMark(NamedTuple):
    """A match of `MARK`, with its meaning."""

    topic: str
    is_closing: bool
    kind: MarkKind | None
    """None for a tag that is no chat model's."""

    @classmethod
    def parse(cls, text: str) -> Self:
        text = text.lower().replace("｜", "|").replace("▁", "_")
        parts = text.strip("<>[]|/").rpartition(":")[2].split("_")
        is_closing = "/" in text or "end" in parts or (text.endswith("|>") and not text.startswith("<|"))
        topic = "_".join(part for part in parts if part not in _SIDES)
        is_token = "|" in text or text in _TOKENS_WITHOUT_BARS
        is_named = topic in _CALLS_WITH_A_NAME and (is_closing or not text.endswith((">", "]")))
        if topic in _CALLS or is_named or (is_token and topic in _CALLS_AS_TOKENS):
            return cls(topic, is_closing, MarkKind.CALL)
        if topic in _RESULTS:
            return cls(topic, is_closing, MarkKind.RESULT)
        if topic in _REASONING and (topic == "think" or not text.startswith("[")):
            return cls(topic, is_closing, MarkKind.REASONING)
        return cls(topic, is_closing, _kind_of_token(topic, is_closing=is_closing) if is_token else None)


def _kind_of_token(topic: str, *, is_closing: bool) -> MarkKind:
    if topic in _ENDS or (is_closing and (topic in _TURNS or topic in ("sentence", "text"))):
        return MarkKind.END
    return MarkKind.HEADER if not is_closing and (topic in _TURNS or topic in _ROLES) else MarkKind.TOKEN
