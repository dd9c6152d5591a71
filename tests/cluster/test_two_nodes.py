"""The tests share one cluster, in which each replica speaks two streams at once and queues none."""

import contextlib
import itertools
import json
import re
import time
from functools import partial

import httpx
import psutil
import pytest
from websockets.exceptions import InvalidStatus

from testbed.server import eventually, running_server
from testbed.sockets import Frames, stream_client
from testbed.tone import tone_pcm
from tests.cluster.cluster import listening, running_cluster
from tests.support.hearing import pcm_of
from tts_server.api.middleware import bytes_for_text
from tts_server.config.settings import Settings
from tts_server.scheduling.probes import PROBE_TEXT

pytestmark = [pytest.mark.cluster, pytest.mark.slow]

KEY = {"Authorization": "Bearer sesame"}
CLIENT_TIMEOUT = 6
START_SECONDS = 240
SENTENCE = "This sentence is here to keep one stream going for a good while. "
TWO_HOURS = 1500
MIB = 2**20
names = (f"caller {''.join(letters)}" for letters in itertools.product("bcdfg", repeat=5))


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    config = tmp_path_factory.mktemp("cluster") / "settings.toml"
    config.write_text(f"max_queue = 0\nclient_timeout = {CLIENT_TIMEOUT}\n")
    args = {"config": str(config), "engine": "piper", "max_lead": 1, "drain_timeout": 60, "log_format": "json"}
    with running_cluster(args, TTS_API_KEYS="sesame") as cluster:
        cluster.config = config
        cluster.http.headers.update(KEY)
        cluster.deploy(replicas=2)
        cluster.first_reply = eventually(lambda: cluster.status("/ready"), START_SECONDS, interval=0.5)
        yield cluster


@pytest.fixture
def replicas(cluster):
    """The ids of the two replicas' processes, once both speak."""
    name = next(names)

    def both():
        cluster.http.post("/v1/synthesize", json={"text": name})
        return len(speakers := set(cluster.speakers(name))) == 2 and speakers

    return eventually(both, START_SECONDS, interval=0.25)


@pytest.fixture
def stack():
    with contextlib.ExitStack() as stack:
        yield stack


def connect(cluster, stack):
    return stack.enter_context(stream_client(cluster, additional_headers=KEY))


def call(cluster, stack, sentences=100):
    """A socket that is being spoken to at the pace of playback, and its replica."""
    client, name = connect(cluster, stack), next(names)
    client.send("speak", text=f"Hello {name}. {SENTENCE * sentences}")
    while not isinstance(message := client.receive(), bytes):
        assert message["type"] != "done", message
    return client, cluster.speakers(name)[0]


def download(cluster, stack):
    """The chunks of a very long streamed reply that has only begun, and its replica."""
    name = next(names)
    body = {"model": "tts-1", "voice": "tara", "response_format": "pcm", "input": f"Hi {name}. {SENTENCE * TWO_HOURS}"}
    reply = stack.enter_context(cluster.http.stream("POST", "/v1/audio/speech", json=body))
    assert reply.status_code == 200, reply.read()
    chunks = reply.iter_raw()
    next(chunks)
    return chunks, cluster.speakers(name)[0]


def close_code(client):
    return client.until_closed()[1]


def test_callers_hear_503_until_a_replica_has_warmed_up(cluster):
    assert cluster.first_reply == 503
    eventually(lambda: cluster.status("/ready") == 200, START_SECONDS)
    assert cluster.speakers(PROBE_TEXT)
    assert cluster.http.get("/-/healthz").text == "success"


def test_each_node_has_a_replica_and_listens_on_loopback_only(cluster, replicas):
    assert len({psutil.Process(replica).ppid() for replica in replicas}) == 2
    addresses = {address.ip for process in cluster.processes() for address in listening(process)}
    assert {address.removeprefix("::ffff:") for address in addresses} == {"127.0.0.1"}


def test_audio_arrives_whole_on_a_socket_and_in_a_file(cluster, replicas, stack):
    text = SENTENCE.strip()
    assert connect(cluster, stack).speak(text, trim_silence=False).audio == tone_pcm(text)
    body = {"text": f"{text}\n\n" * 6, "format": "pcm", "trim_silence": False}
    reply = cluster.http.post("/v1/synthesize", json=body, headers={"X-Request-Id": "mine"})
    assert reply.content.count(tone_pcm(text)) == 6
    assert reply.headers.get_list("x-request-id") == ["mine"]


def test_cartesia_is_spoken_and_cancelled(cluster, replicas, stack):
    text, key = SENTENCE.strip(), {"X-API-Key": "sesame"}
    settings = {"output_format": {"container": "raw", "encoding": "pcm_s16le", "sample_rate": 24_000}}
    assert cluster.http.post("/tts/bytes", json={"transcript": text, **settings}).content == tone_pcm(text)
    assert cluster.http.get("/voices").json()["data"][0]["id"] == "tara"
    client = stack.enter_context(stream_client(cluster, "/tts/websocket", additional_headers=key))
    client.send(context_id="cut", transcript=SENTENCE * 100, **settings)
    assert client.receive()["type"] == "chunk"
    client.send(context_id="cut", cancel=True)
    client.send(context_id="whole", transcript="Hi there.", add_timestamps=True, **settings)
    whole = Frames(itertools.dropwhile(lambda reply: reply["context_id"] == "cut", client.until(done=True)))
    assert whole.audio == tone_pcm("Hi there.")
    timed = [reply["word_timestamps"] for reply in whole.of_type("timestamps")]
    assert [word for each in timed for word in each["words"]] == ["Hi", "there."]


def test_deepgram_is_spoken_and_cleared(cluster, replicas, stack):
    text = SENTENCE.strip()
    route, key = "/v1/speak?encoding=linear16&container=none", {"Authorization": "Token sesame"}
    assert cluster.http.post(route, json={"text": text}, headers=key).content == tone_pcm(text)
    client = stack.enter_context(stream_client(cluster, "/v1/speak", subprotocols=["token", "sesame"]))

    def audio_before(kind):
        frames = client.until()
        assert frames.done["type"] == kind
        return frames.audio

    assert (audio_before("Metadata"), client.socket.subprotocol) == (b"", "token")
    client.send("Speak", text=SENTENCE * 100)
    assert tone_pcm(text).startswith(client.receive())
    client.send("Clear")
    client.send("Speak", text="Hi there.")
    client.send("Flush")
    audio_before("Cleared")
    assert audio_before("Flushed") == tone_pcm("Hi there.")


def test_a_token_in_a_url_opens_a_realtime_socket_keeps_its_budget_and_is_in_no_log(cluster, replicas):
    token, text = cluster.http.post("/v1/tokens", json={"max_characters": 20}).json()["token"], "Read this aloud."
    message = {"type": "message", "role": "user", "content": [{"type": "input_text", "text": text}]}
    with stream_client(cluster, "/v1/realtime", {"token": token}) as client:
        for status in ("completed", "failed"):
            client.send("response.create", response={"input": [message]})
            assert client.until("response.done")[-1]["response"]["status"] == status
    eventually(lambda: "on /v1/realtime" in cluster.log, 30)
    logs = cluster.log_files()
    assert "Replica" in logs and token not in logs


def test_streams_spread_over_both_and_the_rest_are_refused(cluster, replicas, stack):
    assert sorted(call(cluster, stack)[1] for _ in range(4)) == sorted([*replicas, *replicas])
    reply = cluster.http.post("/v1/synthesize", json={"text": "One too many."})
    assert (reply.status_code, reply.json()["error"]["code"], reply.headers["retry-after"]) == (429, "overloaded", "1")
    assert connect(cluster, stack).speak("One too many.").done["error"]["code"] == "overloaded"


def test_keys_limits_and_the_refusal_of_jobs_hold(cluster, replicas, stack):
    wrong = {"Authorization": "Bearer barley"}
    assert cluster.http.post("/v1/synthesize", json={"text": "Hi."}, headers=wrong).status_code == 401
    with pytest.raises(InvalidStatus) as denial:
        stack.enter_context(stream_client(cluster, additional_headers=wrong))
    assert denial.value.response.status_code == 401
    assert b"invalid_api_key" in denial.value.response.body

    too_much = "a" * (bytes_for_text(Settings().max_text_length) + 1)
    assert cluster.http.post("/v1/synthesize", content=iter([too_much.encode()])).status_code == 413
    client = connect(cluster, stack)
    client.socket.send(too_much)
    assert close_code(client) == 1009

    refusal = cluster.http.post("/v1/jobs", json={"text": "A book."})
    assert refusal.is_error
    assert "cluster" in refusal.json()["error"]["message"]


def test_every_replica_reloads_named_keys_and_takes_the_others_tokens(cluster, replicas):
    def statuses(key, name):
        post = partial(cluster.http.post, "/v1/synthesize", headers={"Authorization": f"Bearer {key}"})
        return {post(json={"text": name}).status_code for _ in range(4)}

    def speaks_on_both(key):
        name = next(names)
        return eventually(lambda: statuses(key, name) == {200} and set(cluster.speakers(name)) == replicas, 30)

    before, voice = cluster.config.read_text(), cluster.http.get("/v1/voices").json()["voices"][0]["name"]
    cluster.config.write_text(f'{before}[keys.acme]\nsecret = "millet"\n[aliases]\nhost = "{voice}"\n')
    assert speaks_on_both("millet")
    token = cluster.http.post("/v1/tokens", headers={"Authorization": "Bearer millet"}).json()["token"]
    assert speaks_on_both(token)
    budgeted = cluster.http.post("/v1/tokens", json={"max_characters": 5}).json()["token"]
    with stream_client(cluster, query={"token": budgeted}) as client:
        assert client.speak("Hi.", voice="host").done["reason"] == "complete"
        assert client.speak("Hi.").done["error"]["code"] == "token_budget_exceeded"
    assert budgeted not in cluster.log
    # Ray puts the replica's name before each line that it passes on.
    line = eventually(lambda: re.search(r'\{"time".*"key": "acme".*\}', cluster.log), 30)
    assert json.loads(line[0])["reason"] == "complete"
    usage = re.compile(r'ray_tts_key_characters_total\{.*key="acme"')
    eventually(lambda: any(map(usage.match, cluster.head_metrics())), 60, interval=0.5)
    cluster.config.write_text(before)
    eventually(lambda: statuses(token, "Hi.") == statuses("millet", "Hi.") == {401})


def test_a_reader_that_stops_holds_little_memory_and_is_dropped(cluster, replicas, stack):
    """Its whole reply would be over 300 MiB, in segments of about half a MiB."""
    earlier = len(cluster.speakers(SENTENCE.strip()))
    processes = {"proxy": cluster.proxy(), **{replica: psutil.Process(replica) for replica in replicas}}
    before = {name: process.memory_info().rss for name, process in processes.items()}
    chunks, replica = download(cluster, stack)
    growth = {"proxy": 0, replica: 0}
    deadline = time.monotonic() + CLIENT_TIMEOUT + 3
    while time.monotonic() < deadline:
        growth = {name: max(most, processes[name].memory_info().rss - before[name]) for name, most in growth.items()}
        time.sleep(0.2)
    print(f"MiB added by a stalled reader: proxy {growth['proxy'] / MIB:.1f}, replica {growth[replica] / MIB:.1f}")
    segments = len(cluster.speakers(SENTENCE.strip())) - earlier
    print(f"Segments spoken for it: {segments}")
    assert segments <= 8
    assert max(growth.values()) < 24 * MIB
    received = 0
    with pytest.raises(httpx.TransportError):
        for chunk in chunks:
            received += len(chunk)
            assert received < 16 * MIB


def test_each_replicas_metrics_are_on_its_node(cluster, replicas):
    def completed():
        lines = cluster.head_metrics()
        return [line for line in lines if line.startswith("ray_tts_utterances_total{") and '"complete"' in line]

    eventually(lambda: any(float(line.split()[-1]) > 0 and "replica=" in line for line in completed()), 30, 0.5)


def test_one_book_fills_every_replica_gives_way_to_callers_and_outlasts_a_lost_replica(cluster, replicas):
    def begun(replica):
        return cluster.speakers("gated").count(replica)

    lines = [f"The gated line of {next(names)}." for _ in range(12)]
    eventually(lambda: cluster.http.get("/v1/models").json()["data"][0]["max_streams"] == 4, START_SECONDS, 0.25)
    with running_server(engine="speech-api", engine_url=cluster.url, engine_api_key="sesame") as front:
        cluster.gate.touch()
        body = {"text": "\n\n".join(lines), "trim_silence": False, "takes": 1}
        job = front.http.post("/v1/jobs", json=body).raise_for_status().headers["location"]
        eventually(lambda: min(map(begun, replicas)) >= 2, 60)
        with contextlib.ExitStack() as sockets:
            assert sorted(call(cluster, sockets)[1] for _ in range(4)) == sorted([*replicas, *replicas])
            interrupted = begun(victim := min(replicas))
        eventually(lambda: begun(victim) > interrupted, 60)
        psutil.Process(victim).kill()
        cluster.gate.unlink()
        eventually(lambda: front.http.get(job).json()["status"] not in ("queued", "running"), START_SECONDS, 0.1)
        audio = pcm_of(front.http.get(f"{job}/audio").raise_for_status().content)
        assert "Trying a segment again" in front.log
    places = [audio.index(tone_pcm(line)) for line in lines]
    assert places == sorted(places) and {audio.count(tone_pcm(line)) for line in lines} == {1}


def test_a_killed_replica_ends_only_its_own_streams_and_comes_back(cluster, replicas, stack):
    calls = [call(cluster, stack) for _ in range(3)]
    chunks, victim = download(cluster, stack)
    [lost] = [client for client, replica in calls if replica == victim]
    kept = [client for client, replica in calls if replica != victim]
    psutil.Process(victim).kill()

    assert close_code(lost) == 1011
    with pytest.raises(httpx.RemoteProtocolError):
        sum(map(len, chunks))
    for client in kept:
        client.send("cancel")
        assert client.until("done").done["reason"] == "cancelled"
        assert client.speak("Still here.").done["reason"] == "complete"
    idle = [connect(cluster, stack) for _ in range(6)]
    assert idle[0].speak("A new caller.").done["reason"] == "complete"

    def newcomer():
        cluster.http.post("/v1/synthesize", json={"text": "Who is there?"})
        return set(cluster.speakers("Who is there")) - replicas

    serving = replicas - {victim} | eventually(newcomer, START_SECONDS, interval=0.5)
    # By Ray's own count the newcomer stays the idler of the two, also when it is full.
    assert sorted(call(cluster, stack)[1] for _ in range(4)) == sorted([*serving, *serving])


def test_a_replica_that_is_scaled_away_serves_its_sockets_until_they_close(cluster, replicas):
    with contextlib.ExitStack() as sockets:
        calls = [call(cluster, sockets, sentences=4) for _ in range(4)]
        cluster.deploy(replicas=1)
        assert [client.until("done").done["reason"] for client, _ in calls] == ["complete"] * 4
        eventually(lambda: "Draining" in cluster.log, 45)
        assert [client.speak("Still here.").done["reason"] for client, _ in calls] == ["complete"] * 4
        assert not replicas & set(cluster.speakers("closed"))
    eventually(lambda: replicas & set(cluster.speakers("closed")), 45)


def test_a_dead_engine_is_started_again_and_fails_the_health_check_only_if_it_keeps_dying(cluster, stack):
    eventually(lambda: cluster.status("/ready") == 200, START_SECONDS)
    client = connect(cluster, stack)
    for _ in range(6):
        assert client.speak("Still here.").done["reason"] == "complete"
        assert client.speak("Now the engine will die.").done["error"]["code"] == "engine_unavailable"
    [failed] = set(cluster.speakers("will die"))
    assert close_code(client) == 1012
    eventually(lambda: failed in cluster.speakers("closed"), 60)
