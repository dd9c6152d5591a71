"""The limits and waiting times of jobs that are not settings."""

from collections.abc import Callable
from dataclasses import dataclass, replace

from tts_server.auth import Caller
from tts_server.books.narrator import TIME_SLICE
from tts_server.documents.refusals import text_too_long
from tts_server.speech.items import ItemSplitter
from tts_server.speech.options import Options
from tts_server.speech.service import Service

MAX_JOB_LENGTH = 2_000_000


@dataclass(frozen=True)
class JobLimits:
    """The bounds on what one server's jobs may cost, and on how long it waits. Times are in seconds."""

    max_unfinished_jobs: int = 100
    """For each owner."""
    max_chapters: int = 5_000
    """Each reply about a job has all its chapters. The text of any more counts to the last."""
    max_total_pause: float = 36_000.0
    """Without a limit, one megabyte of pause marks would be 40 GB of silence."""
    max_cover_bytes: int = 2**28
    """In all of a job's chapter files. Each holds the cover, which could otherwise take thousands of times its size."""
    max_upload_bytes: int = 2**27
    """In all the uploads that are arriving or waiting to be checked."""

    always_measured: int = 100_000
    """The characters of a new job that are split before the reply, to estimate its length."""
    measuring_cpu_seconds: float = 1.5
    """More is split until this time is used up. The length of the rest is guessed."""

    max_faults: int = 8
    """A job fails after so many faults with no segment finished in between. The waits come to two minutes."""
    max_engine_losses: int = 5
    """The same for the loss of the engine. A segment that kills it takes every other listener down too."""
    faults_before_postponing: int = 5
    """By then the fault may well be the segment's own, which should not hold up the rest of a book."""
    retry_delay: float = 1.0
    """The wait after the first fault. It doubles with each further one."""
    max_retry_delay: float = 60.0

    time_slice: float = TIME_SLICE
    """How long one owner's job has the engine while another's waits."""
    poll_interval: float = 2.0
    """How often the server looks for expired jobs, and for jobs that another server has left."""
    replaced_results_linger: float = 1.0
    """How long the results that a redo has replaced stay. A download may have been given them, and not opened them."""


DEFAULT_LIMITS = JobLimits()


def check_length(characters: int) -> None:
    if characters > MAX_JOB_LENGTH:
        raise text_too_long(str(characters), MAX_JOB_LENGTH)


def job_splitter(
    service: Service,
    limits: JobLimits,
    options: Options,
    caller: Caller,
    on_growth: Callable[[int], None] = lambda _: None,
    *,
    manuscript: bool,
) -> ItemSplitter:
    """A splitter that refuses more audio than a job may have. `on_growth` gets the characters of pronunciations."""
    rules = replace(service.rules_for(options, caller, manuscript=manuscript), on_growth=on_growth)
    return service.splitter(options, rules, max_pause=limits.max_total_pause, max_hours=service.settings.max_job_hours)
