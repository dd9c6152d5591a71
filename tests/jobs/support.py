"""Jobs through their routes: on an app in the test's own loop, or on a server process."""

import asyncio
import glob
import re
import shutil
import sqlite3
from contextlib import aclosing, asynccontextmanager, closing
from pathlib import Path

import httpx

from testbed.server import eventually
from testbed.tone import ToneEngine
from tests.support.service import said_to
from tts_server.api.app import create_app
from tts_server.api.dialects.native.jobs import running_jobs
from tts_server.config.settings import Settings
from tts_server.errors import EngineUnavailable
from tts_server.jobs import JobLimits
from tts_server.speech.service import Service

ENDED = ("done", "failed", "cancelled")
# The jobs in version_1/.
DONE, UNFINISHED = "1e7c68029931071c00470951ea275b53", "4a3fad0b20379c109d0b51302f57f165"
FOR_EVER = 1e300
SHORT_WAITS = {"poll_interval": 0.02, "retry_delay": 0.002}
NOTHING_IS_MEASURED = {"always_measured": 0, "measuring_cpu_seconds": 0}


def book(paragraphs):
    """Each paragraph is one segment, and on the tone engine has a pitch of its own."""
    return "\n\n".join(f"Part {number} begins." for number in range(paragraphs))


def refusal(response):
    return response.status_code, response.json()["error"]["code"]


def said_by(client):
    return said_to(client.service.engine)


async def characters_charged(client):
    return sum(map(float, re.findall(r"^tts_key_characters_total\S+ (.+)", (await client.get("/metrics")).text, re.M)))


def copy_of(name, folder):
    return shutil.copytree(Path(__file__).with_name(name), folder / "data")


def job_files(data_dir, pattern="*"):
    # Path.glob would raise if the server removed a folder meanwhile.
    names = glob.glob(f"jobs/*/{pattern}", root_dir=data_dir, recursive=True, include_hidden=True)  # noqa: PTH207
    return sorted(Path(name).name for name in names)


def change_database(data_dir, statement):
    with closing(sqlite3.connect(data_dir / "jobs/jobs.sqlite")) as database:
        database.executescript(statement)


class HaltingEngine(ToneEngine):
    """Does not get past the segment with `word` in it: it waits there, or is lost there once."""

    def __init__(self, word, **keywords):
        super().__init__(**keywords)
        self.word = word

    async def speak(self, request, feedback):
        if self.word and self.word in request.text:
            if not self.remote:
                await asyncio.Future()
            self.word = None
            raise EngineUnavailable("The connection was lost.")
        async for frame in super().speak(request, feedback):
            yield frame


class JobClient(httpx.AsyncClient):
    def __init__(self, app):
        super().__init__(transport=httpx.ASGITransport(app), base_url="http://127.0.0.1")
        self.app = app
        self.service = app.state.service

    async def submit(self, text, **options):
        response = await self.post("/v1/jobs", json={"text": text, **options})
        assert response.status_code == 202, response.text
        return response.headers["location"]

    async def job(self, path, until=lambda job: job["status"] in ENDED):
        async with asyncio.timeout(20):
            while not until(job := (await self.get(path)).json()):
                await asyncio.sleep(0.005)
        return job

    async def audio(self, path):
        job = await self.job(path)
        assert job["status"] == "done", job
        return (await self.get(f"{path}/audio")).content

    async def redo(self, path, **body):
        return await self._revised(path, "redo", body)

    async def export(self, path, **body):
        return await self._revised(path, "export", body)

    async def _revised(self, path, route, body):
        """The job, once its next revision has ended."""
        response = await self.post(f"{path}/{route}", json=body)
        assert response.status_code == 202, response.text
        return await self.job(path)

    async def segments(self, path, **query):
        return (await self.get(f"{path}/segments", params=query)).raise_for_status().json()["segments"]

    async def synthesize(self, text, **options):
        return (await self.post("/v1/synthesize", json={"text": text, **options})).raise_for_status().content


@asynccontextmanager
async def job_client(data_dir, engine=None, *, start=True, limits=None, **settings):
    """`limits` has fields of JobLimits."""
    limits = JobLimits(**SHORT_WAITS | (limits or {}))
    service = Service(Settings(data_dir=data_dir, **settings), engine or ToneEngine(), calibrate=False)
    service.reconnect_interval = 0.01
    app = create_app(service)
    async with aclosing(service), running_jobs(app, limits), JobClient(app) as client:
        if start:
            service.start()
            await service.wait_until_ready()
        yield client


def submit_to(server, text, **options):
    response = server.http.post("/v1/jobs", json={"text": text, **options})
    assert response.status_code == 202, response.text
    return response.headers["location"]


def job_on(server, path, until=lambda job: job["status"] in ENDED, timeout=60):
    return eventually(lambda: until(job := server.http.get(path).json()) and job, timeout)
