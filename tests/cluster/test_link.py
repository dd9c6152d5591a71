"""The proxy and real replicas' applications, joined by a stand-in for Ray that queues without limit, as Ray does."""

import asyncio
import json
from contextlib import AsyncExitStack, asynccontextmanager

import pytest
from starlette.responses import PlainTextResponse

from testbed.tone import ToneEngine
from tests.support.service import running_service, said_to, speak, until
from tts_server.cluster.link import WINDOW, is_disconnect
from tts_server.cluster.proxy import Proxy
from tts_server.cluster.relay import Relay
from tts_server.speech.options import Options
from tts_server.speech.request import SOCKET

pytestmark = [pytest.mark.slow, pytest.mark.timeout(30)]

HELLO = json.dumps({"text": "Hello."}).encode()


class Ray:
    """Offers each request to the next replica in turn."""

    def __init__(self, *replicas):
        self.replicas = replicas
        self.scopes = []

    async def __call__(self, scope, receive, send):
        replica = self.replicas[len(self.scopes) % len(self.replicas)]
        self.scopes.append(scope)
        inward, outward = asyncio.Queue(), asyncio.Queue()

        async def read():
            while True:
                inward.put_nowait(await receive())

        reading = asyncio.create_task(read())
        working = asyncio.create_task(replica(scope, inward.get, outward.put))
        working.add_done_callback(lambda _: outward.put_nowait(None))
        try:
            while message := await outward.get():
                await send(message)
        finally:
            reading.cancel()
            working.cancel()


class Client:
    def __init__(self, kind, path, *messages, headers=()):
        self.scope = {"type": kind, "path": path, "method": "POST", "headers": list(headers), "query_string": b""}
        self.scope["extensions"] = {"websocket.http.response": {}}
        self.unsent = asyncio.Queue()
        self.received = []
        self.reading = asyncio.Event()
        self.reading.set()
        for message in messages:
            self.unsent.put_nowait(message)

    def visit(self, app):
        return asyncio.create_task(app(self.scope, self.unsent.get, self._take))

    async def _take(self, message):
        await self.reading.wait()
        self.received.append(message)

    @property
    def refusal(self):
        return self.received[0]["status"], json.loads(self.received[1]["body"])["error"]["code"]


def posting(**options):
    halves = [{"body": HELLO[:5], "more_body": True}, {"body": HELLO[5:]}]
    return Client("http", "/v1/synthesize", *({"type": "http.request", **half} for half in halves), **options)


def talking(*texts):
    frames = ({"type": "websocket.receive", "text": text} for text in texts)
    return Client("websocket", "/v1/stream", {"type": "websocket.connect"}, *frames)


@asynccontextmanager
async def replica(*, full=False, **settings):
    async with (
        running_service(ToneEngine(streams=1), calibrate=False, **settings) as service,
        AsyncExitStack() as stack,
    ):
        if full:
            await stack.enter_async_context(speak(service, "Never read.", Options(), SOCKET))
        yield service, Relay(service)


def proxy(ray, **limits):
    return Proxy(ray, pauses=(0, 0), **limits)


async def test_a_full_replica_passes_a_request_on_with_its_body():
    async with replica(full=True) as (_, full), replica() as (service, free):
        assert (full.has_room, free.has_room) == (False, True)
        client = posting()
        await client.visit(proxy(Ray(full, free)))
        assert client.received[0]["status"] == 200
        assert service.engine.requests[-1].text == "Hello."


async def test_a_burst_of_background_requests_takes_one_slot_of_each_replica():
    body = {"type": "http.request", "body": json.dumps({"input": "Hello.", "response_format": "pcm"}).encode()}
    first, second = (Client("http", "/v1/audio/speech", headers=[(b"x-priority", b"background")]) for _ in range(2))
    async with replica() as (one, taken), replica() as (other, free):
        app = proxy(ray := Ray(taken, taken, free))
        visits = [first.visit(app), second.visit(app)]
        await until(lambda: len(ray.scopes) == 3)
        for client in (first, second):
            client.unsent.put_nowait(body)
        await asyncio.gather(*visits)
        assert said_to(one.engine) == said_to(other.engine) == ["Hello."]


async def test_the_cluster_is_ready_while_any_replica_is():
    async with replica() as (service, draining), replica(full=True) as (_, full):
        await service.drain()
        client = Client("http", "/ready", {"type": "http.request"})
        client.scope["method"] = "GET"
        await client.visit(proxy(Ray(draining, full)))
        assert client.received[0]["status"] == 200


async def test_a_replica_that_is_not_ready_passes_a_socket_on():
    async with replica() as (service, draining), replica() as (other, free):
        await service.drain()
        client = talking()
        visit = client.visit(proxy(Ray(draining, free)))
        await until(lambda: client.received)
        await other.drain(timeout=0)
        await visit
        assert [(message["type"], message.get("code")) for message in client.received] == [
            ("websocket.accept", None),
            ("websocket.send", None),
            ("websocket.close", 1012),
        ]


async def test_when_all_are_full_the_last_one_answers():
    async with replica(full=True, max_queue=0) as (_, full):
        client = posting()
        await client.visit(proxy(Ray(full)))
        assert client.refusal == (429, "overloaded")


async def test_a_client_that_sends_and_does_not_read_is_held_back_and_loses_nothing():
    nonsense = json.dumps({"type": "x" * 1000})
    count = 4 * WINDOW // (len(nonsense) + 256)
    async with replica() as (_, relay):
        client = talking(*[nonsense] * count)
        visit = client.visit(proxy(Ray(relay)))
        await until(lambda: client.received)
        client.reading.clear()
        await asyncio.sleep(0.15)
        assert client.unsent.qsize() > count / 2
        client.reading.set()
        await until(lambda: len(client.received) == 1 + count)
        client.unsent.put_nowait({"type": "websocket.disconnect", "code": 1000})
        await visit


async def test_a_client_that_stops_reading_stops_its_speech_and_is_dropped():
    async with replica(client_timeout=0.2, max_lead=3600) as (service, relay):
        client = talking(json.dumps({"type": "speak", "text": "This goes on and on. " * 100}))
        visit = client.visit(proxy(Ray(relay)))
        await until(lambda: client.received)
        client.reading.clear()
        await visit
        assert 0 < service.metrics.registry.get_sample_value("tts_audio_seconds_total") * 48_000 < 2 * WINDOW
        assert service.load.listeners == 0


@pytest.mark.parametrize("make_client", [posting, talking])
async def test_nobody_waits_for_ever_while_there_is_no_replica(make_client):
    async def waiting(scope, receive, send):
        while not is_disconnect(await receive()):
            pass

    client = make_client()
    await client.visit(proxy(waiting, routing_timeout=0.01))
    assert client.refusal == (503, "not_ready")


@pytest.mark.parametrize("make_client", [posting, talking])
async def test_rays_own_refusal_becomes_ours(make_client):
    client = make_client()
    await client.visit(proxy(PlainTextResponse("Request dropped due to backpressure", 429)))
    assert client.refusal == (429, "overloaded")


@pytest.mark.parametrize(("path", "field"), [("/tts/bytes", "error_code"), ("/v1/speak", "err_code")])
async def test_the_proxy_refuses_in_the_callers_dialect(path, field):
    client = Client("http", path, headers=[(b"x-request-id", b"mine")])
    await client.visit(proxy(PlainTextResponse("Request dropped due to backpressure", 429)))
    body = json.loads(client.received[1]["body"])
    assert (body[field], body["request_id"]) == ("overloaded", "mine")


async def test_a_replica_lost_before_its_reply_gives_an_error():
    async with replica() as (_, relay):

        async def dying(scope, receive, send):
            async def send_once(message):
                await send(message)
                raise asyncio.CancelledError

            await relay(scope, receive, send_once)

        client = posting()
        await client.visit(proxy(Ray(dying)))
        assert client.refusal == (503, "engine_unavailable")


async def test_a_client_cannot_steer_ray():
    async with replica() as (_, relay):
        ray = Ray(relay)
        headers = [(b"serve_multiplexed_model_id", b"busy"), (b"x-request-disconnect-disabled", b"?1")]
        await posting(headers=headers).visit(proxy(ray))
        assert ray.scopes[0]["headers"] == [(b"serve-multiplexed-model-id", b"room")]


async def test_a_proxy_without_our_middleware_is_told_what_to_set():
    async with replica() as (_, relay):
        client = posting()
        await client.visit(Ray(relay))
        assert client.refusal == (500, "invalid_settings")
        assert b"RAY_SERVE_HTTP_PROXY_CALLBACK_IMPORT_PATH" in client.received[1]["body"]
