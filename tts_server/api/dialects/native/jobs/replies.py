"""The JSON replies of the job routes."""

from typing import Self

from pydantic import BaseModel, Field

from tts_server.api.errors import ErrorDetail
from tts_server.audio.formats import FormatName
from tts_server.audio.loudness import Loudness
from tts_server.audio.pcm import SAMPLE_RATE
from tts_server.books.book import Stage
from tts_server.documents import Omission
from tts_server.jobs import Job, JobStatus
from tts_server.jobs.job import ChapterPlace, JobDetails
from tts_server.jobs.segments import ListedSegment
from tts_server.timing import segment_in_json, to_ms


class TruncatedSegment(BaseModel):
    """A segment that the model did not finish."""

    text: str
    text_start: int
    text_end: int
    start_ms: int
    end_ms: int


class DoubtfulSegment(TruncatedSegment):
    """A segment that still looked wrong after its last take."""

    takes: int
    doubt: str


class JobChapter(BaseModel):
    """A chapter of a job."""

    index: int
    title: str
    first_segment: int | None = Field(description="Its index, once the text is split.")
    start_ms: int | None = Field(description="Once all of the chapter is spoken.")
    end_ms: int | None

    @classmethod
    def of(cls, index: int, title: str, place: ChapterPlace) -> Self:
        start_ms, end_ms = _ms(place.start), _ms(place.end)
        return cls(index=index, title=title, first_segment=place.first_segment, start_ms=start_ms, end_ms=end_ms)


class JobSummary(BaseModel):
    """A job as a list shows it."""

    id: str
    status: JobStatus
    revision: int = Field(description="It changes with each redo and each export.")
    title: str | None
    author: str | None
    narrator: str | None
    has_cover: bool
    file_name: str | None = Field(description="The name of the file that it was made from, if that came in a form.")
    chosen_chapters: str | None = Field(description="The option chapters, if it was sent.")
    chapter_count: int
    voice: str | None
    speed: float
    format: FormatName | None
    loudness: Loudness | None
    bitrate: int | None = Field(description="In kbit/s, for a lossy format.")
    sample_rate: int | None
    progress: float = Field(ge=0, le=1)
    stage: Stage | None = Field(description="While it runs.")
    time_left_ms: int | None = Field(description="Of that stage, once its speed is known.")
    audio_ms: int = Field(description="The length of the audio so far.")
    has_results: bool = Field(description="Whether its files can be downloaded, as they also can during a redo.")
    can_resume: bool = Field(description="Whether it, or its last redo, has stopped and can go on.")
    can_undo: bool = Field(description="Whether it has a redo to take back.")
    created_at: int = Field(description="Unix time.")
    expires_at: int | None = Field(description="Unix time, once the job has ended, if job_ttl_hours is set.")
    error: ErrorDetail | None


class JobReply(JobSummary):
    """A job with its chapters and its flawed segments."""

    chapters: list[JobChapter]
    left_out: dict[str, int] = Field(description="How many words of each kind are not read.")
    omissions: list[Omission] = Field(description="All that is not spoken, with its place and its words.")
    encoding: str | None = Field(description="The encoding that a text file was read in, unless that was Unicode.")
    segment_count: int
    truncated_count: int
    truncated: list[TruncatedSegment] = Field(description="The first 1000 segments that the model did not finish.")
    doubtful_count: int
    doubtful: list[DoubtfulSegment] = Field(description="The first 1000 segments that still looked wrong in the end.")


class JobPage(BaseModel):
    """A page of the caller's jobs."""

    jobs: list[JobSummary]
    next_offset: int | None


class JobSegment(BaseModel):
    """A segment of a job, spoken or not."""

    index: int
    chapter: int | None
    text: str
    text_start: int
    text_end: int
    voice: str
    speed: float
    start_ms: int | None = Field(description="Once it is spoken.")
    end_ms: int | None
    takes: int = Field(description="The engine's attempts at the take that is in the book.")
    kept_takes: int = Field(description="The length of its list of takes.")
    doubt: str | None
    truncated: bool


class SegmentTake(BaseModel):
    """One take of a segment."""

    take: int
    text: str
    doubt: str | None
    voice: str
    speed: float
    current: bool = Field(description="Whether it is the one in the book.")


class SegmentTakes(BaseModel):
    """The takes of a segment, oldest first."""

    takes: list[SegmentTake]


class SegmentPage(BaseModel):
    """A page of a job's segments."""

    revision: int = Field(description="The one in which the segments have these indexes.")
    segments: list[JobSegment]
    next_offset: int | None


def summary_of(job: Job) -> JobSummary:
    about, options = job.metadata, job.options
    bit_rate = job.encoding.bit_rate or job.encoding.format.bit_rate
    return JobSummary(
        id=job.id,
        status=job.status,
        revision=job.revision,
        title=about.title,
        author=about.author,
        narrator=about.narrator,
        has_cover=about.cover is not None,
        file_name=about.origin.file_name,
        chosen_chapters=about.origin.chosen_chapters,
        chapter_count=len(about.chapters),
        voice=options.voice,
        speed=options.speed,
        format=options.format,
        loudness=options.loudness,
        bitrate=bit_rate and bit_rate // 1000,
        sample_rate=options.sample_rate,
        progress=round(job.progress, 4),
        stage=job.stage,
        time_left_ms=_ms(job.seconds_left),
        audio_ms=to_ms(job.spoken.samples / SAMPLE_RATE),
        has_results=job.finished_revision is not None,
        can_resume=job.can_resume,
        can_undo=about.last_redo is not None,
        created_at=int(job.created_at),
        expires_at=None if job.expires_at is None else int(job.expires_at),
        error=ErrorDetail(code=job.error.code, message=job.error.message) if job.error else None,
    )


def reply_of(job: Job, details: JobDetails) -> JobReply:
    return JobReply(
        **dict(summary_of(job)),
        chapters=[
            JobChapter.of(index, chapter.title, details.chapters.get(index, ChapterPlace()))
            for index, chapter in enumerate(job.metadata.chapters)
        ],
        left_out=job.metadata.left_out,
        omissions=list(job.metadata.omissions),
        encoding=job.metadata.encoding,
        segment_count=details.segments,
        truncated_count=details.truncated.count,
        truncated=[TruncatedSegment.model_validate(segment_in_json(segment)) for segment in details.truncated.first],
        doubtful_count=details.doubtful.count,
        doubtful=[DoubtfulSegment.model_validate(segment_in_json(segment)) for segment in details.doubtful.first],
    )


def segment_of(listed: ListedSegment, job: Job) -> JobSegment:
    times = {"start_ms": _ms(listed.start), "end_ms": _ms(listed.end)}
    place = {"index": listed.segment, "chapter": listed.chapter if job.metadata.chapters else None}
    return JobSegment.model_validate(dict(listed) | times | place | {"speed": listed.speed or job.options.speed})


def _ms(seconds: float | None) -> int | None:
    return None if seconds is None else to_ms(seconds)
