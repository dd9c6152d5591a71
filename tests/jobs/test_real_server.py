"""Jobs on server processes, with real signals, locks and disks."""

import contextlib
import resource
import shutil
import signal
import subprocess
import time

import numpy as np
import pytest

from testbed.server import eventually, running_server
from testbed.sockets import stream_client
from tests.api.test_jobs import ROUTES
from tests.jobs.support import book, job_files, job_on, refusal, submit_to
from tests.support.hearing import SEED, decode
from tts_server.jobs import MAX_JOB_LENGTH

pytestmark = pytest.mark.slow

DISK_BYTES = 3 * 2**20


def synthesize(server, text):
    return server.http.post("/v1/synthesize", json={"text": text}).raise_for_status().content


def test_after_kills_and_a_stop_nothing_is_lost_or_said_twice(tmp_path):
    text, settings = book(60), {"tone": {"cost": 0.08, "streams": 2}, "data_dir": tmp_path}
    path, progress = None, 0
    for ending in (signal.SIGKILL, signal.SIGTERM, signal.SIGKILL):
        with running_server(**settings) as server:
            path = path or submit_to(server, text)
            assert server.http.get(path).json()["progress"] >= progress
            progress = job_on(server, path, lambda job, start=progress: job["progress"] > start + 0.15)["progress"]
            server.process.send_signal(ending)
            assert server.process.wait(10) == (0 if ending == signal.SIGTERM else -ending)
    assert progress < 0.9
    with running_server(tone={}, data_dir=tmp_path) as server:
        job = job_on(server, path)
        assert server.metric("tts_audio_seconds_total") < job["audio_ms"] / 1000 * 0.6
        assert server.http.get(f"{path}/audio").content == synthesize(server, text)
        unbroken = submit_to(server, text)
        job_on(server, unbroken)
        assert server.http.get(f"{path}/captions").text == server.http.get(f"{unbroken}/captions").text


def test_a_second_server_speaks_and_takes_the_jobs_over_only_when_the_first_is_gone(tmp_path):
    with running_server(tone={"cost": 0.3, "streams": 1}, data_dir=tmp_path) as first:
        path = submit_to(first, book(40))
        with running_server(tone={}, data_dir=tmp_path) as second:
            expected = synthesize(second, book(40))
            for response in (second.http.post("/v1/jobs", content="Hi."), second.http.delete(path)):
                assert refusal(response) == (503, "data_dir_in_use")
            job_on(first, path, lambda job: job["status"] == "running" and job["progress"] > 0)
            first.process.kill()
            first.process.wait()
            assert job_on(second, path)["status"] == "done"
            assert second.http.get(f"{path}/audio").content == expected


def test_keys_ranges_truncation_and_expiry(tmp_path):
    text = "A private start.\n\nThis is a runaway.\n\nThe end."
    with running_server(tone={}, data_dir=tmp_path, api_keys="first-key,other-key", job_ttl_hours=3 / 3600) as server:
        server.http.headers["authorization"] = "Bearer first-key"
        path = submit_to(server, text)
        job = job_on(server, path)
        for method, tail in ROUTES:
            stranger, nobody = (
                server.http.request(method, path + tail, headers={"authorization": key})
                for key in ("Bearer other-key", "")
            )
            assert (refusal(stranger), refusal(nobody)) == ((404, "not_found"), (401, "invalid_api_key"))

        whole = server.http.get(f"{path}/audio")
        size = len(whole.content)
        assert server.http.head(f"{path}/audio").headers["content-length"] == str(size)
        for asked, expected in [("100-199", whole.content[100:200]), ("-10", whole.content[-10:])]:
            part = server.http.get(f"{path}/audio", headers={"range": f"bytes={asked}"})
            assert (part.status_code, part.content) == (206, expected)
        assert server.http.get(f"{path}/audio", headers={"range": f"bytes={size}-"}).status_code == 416

        (cut,) = job["truncated"]
        assert cut["text"] == text[cut["text_start"] : cut["text_end"]] == "This is a runaway."
        assert 0 < cut["start_ms"] < cut["end_ms"] < job["audio_ms"]
        assert (job["status"], job["truncated_count"], whole.headers["x-finish-reason"]) == ("done", 1, "truncated")

        eventually(lambda: "has expired" in server.log)
        assert not job_files(tmp_path)
        assert time.time() >= job["expires_at"]
        assert refusal(server.http.get(path)) == (404, "not_found")
        stored = b"".join(file.read_bytes() for file in tmp_path.glob("jobs/*.sqlite*"))
        assert b"first-key" not in stored
        assert "private" not in server.log
        assert job["id"] not in server.log


class SmallDisk:
    """A tmpfs where one may be mounted. Elsewhere, a limit on the size of the server's files stands in for it."""

    def __init__(self, path):
        self.path = path
        mount = ["mount", "-t", "tmpfs", "-o", f"size={DISK_BYTES}", "tmpfs", path]
        self.mounted = shutil.which("mount") and subprocess.run(mount, capture_output=True).returncode == 0

    def set_full(self, server, full):
        if not self.mounted:
            limit = 0 if full else DISK_BYTES
            resource.prlimit(server.process.pid, resource.RLIMIT_FSIZE, (limit, resource.RLIM_INFINITY))
        elif not full:
            (self.path / "ballast").unlink(missing_ok=True)
        else:
            with contextlib.suppress(OSError), (self.path / "ballast").open("ab") as ballast:
                ballast.write(bytes(DISK_BYTES))


@pytest.fixture
def disk(tmp_path):
    disk = SmallDisk(tmp_path)
    yield disk
    if disk.mounted:
        subprocess.run(["umount", tmp_path], check=True)


def test_a_full_disk_stops_one_job_clearly_and_damages_no_other(disk):
    with running_server(tone={"cost": 0.02, "streams": 2}, data_dir=disk.path) as server:
        expected = synthesize(server, "Hello.")
        disk.set_full(server, False)
        before = submit_to(server, "Hello.")
        too_large = [{"text": "[pause 10s]" * 4, "format": name, "sample_rate": 48_000} for name in ("wav", "pcm")]
        replies = [server.http.post("/v1/jobs", json=body) for body in ({"text": book(50)}, *too_large)]
        after = submit_to(server, "Hello.")
        assert job_on(server, after)["status"] == "done"
        for reply in replies:
            # A limit on the size of files cannot be foreseen as a small disk can.
            assert reply.status_code == (507 if disk.mounted else 202)
            job = reply.json() if disk.mounted else server.http.get(reply.headers["location"]).json()
            assert disk.mounted or job["status"] == "failed"
            assert job["error"]["code"] == "storage_failed"
            assert "disk with room" in job["error"]["message"]
            assert str(disk.path) not in job["error"]["message"]

        caught = submit_to(server, book(20), format="opus")
        disk.set_full(server, True)
        assert job_on(server, caught, lambda job: job["error"])["error"]["code"] == "storage_failed"
        disk.set_full(server, True)
        assert refusal(server.http.post("/v1/jobs", content="Hello.")) == (507, "storage_failed")
        assert server.http.get(f"{before}/audio").content == expected

        disk.set_full(server, False)
        server.process.kill()
    with running_server(tone={}, data_dir=disk.path) as server:
        server.http.post(f"{caught}/resume")
        assert job_on(server, caught)["status"] == "done"
        assert [server.http.get(f"{path}/audio").content for path in (before, after)] == [expected, expected]
        assert job_files(disk.path).count("audio") == 3
        assert job_on(server, submit_to(server, "Hello."))["status"] == "done"


def test_live_streams_are_on_time_while_jobs_are_sent_split_and_spoken():
    sentence = "On 3 May 1998 the **ferry** left at 9:15, with many people on board. Паром ушёл утром. "
    longest = (sentence * (MAX_JOB_LENGTH // len(sentence) + 1))[:MAX_JOB_LENGTH]
    live = "A listener hears this sentence while the jobs go on."
    # Eight segments at once would be spoken at half the speed of playback.
    with running_server(tone={"cost": 0.05, "cost_per_stream": 0.25}) as server, stream_client(server) as client:
        spoken = submit_to(server, book(200))
        started = job_on(server, spoken, lambda job: job["progress"] > 0)
        assert client.speak(live).done["reason"] == "complete"
        assert job_on(server, spoken, lambda job: job["progress"] > started["progress"])["status"] == "running"
        server.http.delete(spoken)

        client.send("speak", text=live * 3)
        client.until_audio()
        being_split = server.http.post("/v1/jobs", content=longest.encode()).headers["location"]
        assert client.until("done").done["reason"] == "complete"
        assert server.http.get(being_split).json()["status"] == "running"
        assert server.http.post(f"{being_split}/cancel").json()["status"] == "cancelled"
        assert server.metric("tts_chunks_total") > 100
        assert server.metric("tts_late_chunks_total") == 0


@pytest.mark.model
def test_a_real_voice_says_an_uploaded_file_when_its_captions_say(piper_server):
    document = "# The morning\r\n\r\nThe **small** boat left the harbor. [pause 2s] It came back in the evening."
    server = piper_server
    upload = {"file": ("story.md", document.encode("utf-16"))}
    path = server.http.post("/v1/jobs", files=upload, data={"seed": SEED}).headers["location"]
    assert job_on(server, path)["status"] == "done"
    audio, captions = server.http.get(f"{path}/audio").content, server.http.get(f"{path}/captions").text
    times, said = captions.split("\n\n")[2].split("\n")[1:]
    start = float(times[6:12].replace(",", "."))
    assert said == "It came back in the evening."
    before, after = np.split(decode(audio), [round(start * 24_000)])
    assert not before[-47_900:-100].any()
    assert np.abs(after[:6_000]).max() > 0.05
    assert 1 < len(after) / 24_000 < 4
