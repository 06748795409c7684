"""An HTTP server on loopback that notes each request."""

import inspect
from contextlib import asynccontextmanager

from aiohttp import web


class Listener:
    def __init__(self):
        self.url, self.port = "", 0
        self.requests = []
        """The path, headers and body of each."""
        self.reply = lambda request: web.Response()

    async def handle(self, request):
        self.requests.append((request.path, request.headers, await request.read()))
        reply = self.reply(request)
        return await reply if inspect.isawaitable(reply) else reply


@asynccontextmanager
async def listening(host="127.0.0.1", port=0, tls=None):
    listener = Listener()
    runner = web.ServerRunner(web.Server(listener.handle), shutdown_timeout=0.1)
    await runner.setup()
    await web.TCPSite(runner, host, port, ssl_context=tls).start()
    listener.port = runner.addresses[0][1]
    listener.url = f"http://{host}:{listener.port}"
    yield listener
    await runner.cleanup()
