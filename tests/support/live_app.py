"""The app on loopback in the test's own event loop: quick to start, and its engine can be watched."""

import asyncio
import socket
from contextlib import asynccontextmanager
from types import SimpleNamespace

import httpx
import uvicorn

from testbed.tone import ToneEngine
from tests.support.service import running_service, until
from tts_server.api.app import create_app
from tts_server.api.transport.http import ConnectionLimiter, limited_protocol


@asynccontextmanager
async def serving(app, limiter):
    """Gives the port. All its connections must have ended when it is left."""
    config = uvicorn.Config(app, http=limited_protocol(limiter), lifespan="off", log_config=None)
    config.load()
    server = uvicorn.Server(config)
    server.lifespan = config.lifespan_class(config)
    listener = socket.create_server(("127.0.0.1", 0))
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    await server.startup([listener])
    try:
        yield listener.getsockname()[1]
        await until(lambda: not server.server_state.tasks and not server.server_state.connections)
    finally:
        server.servers[0].close()
        await asyncio.sleep(0)


@asynccontextmanager
async def live_app(engine=None, *, calibrate=False, **settings):
    engine = engine or ToneEngine()
    async with running_service(engine, calibrate=calibrate, **settings) as service:
        if isinstance(engine, ToneEngine):
            engine.requests.clear()
        async with (
            serving(create_app(service), ConnectionLimiter(1_000)) as port,
            httpx.AsyncClient(base_url=f"http://127.0.0.1:{port}", verify=False, timeout=20) as http,
        ):
            yield SimpleNamespace(
                http=http,
                url=f"http://127.0.0.1:{port}",
                ws_url=f"ws://127.0.0.1:{port}",
                engine=engine,
                service=service,
                metric=lambda name, **labels: service.metrics.registry.get_sample_value(name, labels),
            )
