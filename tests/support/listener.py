"""An HTTP server on loopback that notes each request."""

from contextlib import asynccontextmanager

from aiohttp import web


class Listener:
    def __init__(self):
        self.url = ""
        self.requests = []
        """The path, headers and body of each."""
        self.reply = lambda request: web.Response()

    async def handle(self, request):
        self.requests.append((request.path, request.headers, await request.read()))
        return self.reply(request)


@asynccontextmanager
async def listening():
    listener = Listener()
    runner = web.ServerRunner(web.Server(listener.handle), shutdown_timeout=0.1)
    await runner.setup()
    await web.TCPSite(runner, "127.0.0.1", 0).start()
    listener.url = f"http://127.0.0.1:{runner.addresses[0][1]}"
    yield listener
    await runner.cleanup()
