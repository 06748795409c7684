"""Stands between the operator and a real API server. It records requests, and makes watches lag or fail."""

import asyncio
import ssl
from collections import defaultdict
from contextlib import asynccontextmanager

import aiohttp
from aiohttp import web

from hivelet.k8s.connection import ApiConnection
from hivelet.k8s.kube import Kube

GONE = b'{"type":"ERROR","object":{"kind":"Status","code":410,"message":"too old resource version"}}\n'


class ApiProxy:
    kube: Kube
    """A client whose requests pass through this proxy."""

    def __init__(self, session, trust):
        self._session, self._trust, self._watches = session, trust, defaultdict(set)
        self.requests = []
        """The verb and the plural of each request, other than watches."""
        self.held = set()
        """The plurals whose watches deliver nothing for now."""
        self.refused = {}
        """The status with which to answer every list and watch of a plural."""

    async def expire(self, plural):
        """Ends the open watches of a plural as the API server does when it no longer has their version."""
        for reply, handler in list(self._watches[plural]):
            await reply.write(GONE)
            handler.cancel()

    async def handle(self, request):
        parts = request.path.removesuffix("/status").split("/")[3 if request.path.startswith("/api/") else 4 :]
        plural, *name = parts[2:] or parts
        verb = "WATCH" if "watch" in request.query else request.method if name or request.method != "GET" else "LIST"
        self.requests += [] if verb == "WATCH" else [(verb, plural)]
        if verb in ("LIST", "WATCH") and (status := self.refused.get(plural)):
            return web.json_response({"kind": "Status", "message": "Refused."}, status=status)
        headers = {
            key: request.headers[key] for key in ("Authorization", "Accept", "Content-Type") if key in request.headers
        }
        body = await request.read() or None
        async with self._session.request(
            request.method, request.path_qs, data=body, headers=headers, ssl=self._trust
        ) as upstream:
            if verb != "WATCH":
                return web.Response(body=await upstream.read(), status=upstream.status, content_type="application/json")
            reply = web.StreamResponse(status=upstream.status)
            await reply.prepare(request)
            self._watches[plural].add(entry := (reply, asyncio.current_task()))
            try:
                while True:
                    chunk = await upstream.content.readany()
                    while plural in self.held:
                        await asyncio.sleep(0.02)
                    if not chunk:
                        return reply
                    await reply.write(chunk)
            finally:
                self._watches[plural].discard(entry)


@asynccontextmanager
async def api_proxy(api):
    async with aiohttp.ClientSession(api.url, connector=aiohttp.TCPConnector(limit=0)) as session:
        proxy = ApiProxy(session, ssl.create_default_context(cafile=api.authority))
        runner = web.ServerRunner(web.Server(proxy.handle, handler_cancellation=True), shutdown_timeout=0.1)
        await runner.setup()
        await web.TCPSite(runner, "127.0.0.1", 0).start()
        url = f"http://127.0.0.1:{runner.addresses[0][1]}"
        proxy.kube = Kube(ApiConnection(url, api.authority.with_name("token"), api.authority, most=0))
        try:
            yield proxy
        finally:
            await proxy.kube.close()
            await runner.cleanup()
