"""An HTTP server in the test's own event loop, which can stop and come back on the same port."""

from aiohttp import web


class LoopbackServer:
    """A subclass answers every request in `_handle`, which is cancelled when its client hangs up."""

    def __init__(self):
        self.port = 0
        self._runner = None

    @property
    def url(self):
        return f"http://127.0.0.1:{self.port}"

    async def listen(self):
        self._runner = web.ServerRunner(
            web.Server(self._handle, handler_cancellation=True, access_log=None), shutdown_timeout=0.001
        )
        await self._runner.setup()
        await web.TCPSite(self._runner, "127.0.0.1", self.port).start()
        self.port = self._runner.addresses[0][1]

    async def stop(self):
        runner, self._runner = self._runner, None
        if runner:
            await runner.cleanup()
