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


@asynccontextmanager
async def live_app(engine=None, **settings):
    engine = engine or ToneEngine()
    async with running_service(engine, calibrate=False, **settings) as service:
        engine.requests.clear()
        config = uvicorn.Config(create_app(service), lifespan="off", log_config=None)
        config.load()
        server = uvicorn.Server(config)
        server.lifespan = config.lifespan_class(config)
        listener = socket.create_server(("127.0.0.1", 0))
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        address = f"127.0.0.1:{listener.getsockname()[1]}"
        await server.startup([listener])
        try:
            async with httpx.AsyncClient(base_url=f"http://{address}", verify=False, timeout=20) as http:
                yield SimpleNamespace(http=http, ws_url=f"ws://{address}", engine=engine, service=service)
            await until(lambda: not server.server_state.tasks and not server.server_state.connections)
        finally:
            server.servers[0].close()
            await asyncio.sleep(0)
