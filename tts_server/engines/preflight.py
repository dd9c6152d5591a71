"""The checks before a start. All of them run, so that one report or one error names every problem."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from tts_server.engines.machine import Unfit
from tts_server.errors import EngineError, TTSError


@dataclass(frozen=True)
class Finding:
    """The outcome of one check."""

    name: str
    detail: str
    """What was found, or the cause and the fix."""
    error: TTSError | None = None


def run_check(name: str, check: Callable[[], str]) -> Finding:
    """Run a check that returns what it found, or raises."""
    try:
        return Finding(name, check())
    except Unfit as error:
        return Finding(name, str(error), EngineError(str(error)))
    except TTSError as error:
        return Finding(name, error.message, error)


def raise_failures(findings: Sequence[Finding]) -> None:
    """Raise one error of the first failure's kind, with the messages of all."""
    if errors := [finding.error for finding in findings if finding.error]:
        raise type(errors[0])(" ".join(dict.fromkeys(error.message for error in errors)), code=errors[0].code)
