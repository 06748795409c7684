"""Runs an HTTP server that answers only the requests that the gateway has signed for it."""

import asyncio
import hashlib
import math
import os
import socket
import ssl
import sys
import time
from collections.abc import AsyncIterator, Callable, Coroutine, Iterable
from contextlib import asynccontextmanager, suppress
from typing import Any, TypeVar

import aiohttp
from aiohttp import web
from aiohttp.typedefs import Handler

from hivelet import limits
from hivelet.base.process import stop_requested
from hivelet.errors import HiveletError, Reason
from hivelet.protocol.credentials.signing import JWKS_PATH, SERVICE_CLAIM, SIGNATURE_HEADER, KeyPurpose, verified
from hivelet.protocol.services import EXIT_INSTALL_FAILED, EXIT_SERVER_FAILED, SERVICE_VARIABLE, ServiceSettings

S = TypeVar("S", bound=ServiceSettings)
_FRESH_SECONDS, _PAUSE_SECONDS, _CLOCK_SECONDS = 300, 1, 60
_FAILURE_CHARACTERS = 1_400


class _GatewaySignatures:
    def __init__(self, settings: ServiceSettings) -> None:
        self._settings = settings
        self._keys: dict[str, Any] = {}
        self._fetched = self._tried = -math.inf
        self._fetching = asyncio.Lock()

    async def _refresh(self) -> None:
        async with self._fetching:
            if time.monotonic() < self._tried + _PAUSE_SECONDS:
                return
            url, ca = self._settings.gateway_url + JWKS_PATH, self._settings.gateway_ca
            # The known keys stay in use while the gateway does not answer.
            with suppress(aiohttp.ClientError, TimeoutError, KeyError):
                async with asyncio.timeout(5), aiohttp.ClientSession() as http:
                    reply = await http.get(url, ssl=ssl.create_default_context(cadata=ca) if ca else True)
                    self._keys = {key["kid"]: key for key in (await reply.json())["keys"]}
                    self._fetched = time.monotonic()
            self._tried = time.monotonic()

    def _claims(self, token: str) -> dict[str, Any] | None:
        options = {"require": ["exp"], "verify_aud": False, "verify_iat": False}
        return verified(token, KeyPurpose.REQUEST, self._keys, options=options, leeway=_CLOCK_SECONDS)

    @web.middleware
    async def check(self, request: web.Request, handler: Handler) -> web.StreamResponse:
        token, settings = request.headers.get(SIGNATURE_HEADER, ""), self._settings
        if token and (time.monotonic() > self._fetched + _FRESH_SECONDS or not self._claims(token)):
            await self._refresh()
        claims = self._claims(token) or {}
        is_for_this = (claims.get("namespace"), claims.get(SERVICE_CLAIM)) == (settings.namespace, settings.name)
        if not (is_for_this and claims["sha256"] == hashlib.sha256(await request.read()).hexdigest()):
            raise web.HTTPForbidden(text="Only Hivelet's gateway may call this server.")
        return await handler(request)


@asynccontextmanager
async def serving_gateway(
    settings: ServiceSettings, routes: Iterable[web.AbstractRouteDef], listener: socket.socket
) -> AsyncIterator[None]:
    app = web.Application(middlewares=[_GatewaySignatures(settings).check], client_max_size=limits.JSON_BODY_BYTES)
    app.add_routes(routes)
    runner = web.AppRunner(app, access_log=None, handler_cancellation=True, shutdown_timeout=limits.WAIT_SECONDS)
    await runner.setup()
    try:
        await web.SockSite(runner, listener).start()
        yield
    finally:
        # This waits for the requests that are under way. The pod's grace period sets the limit.
        await runner.cleanup()


def run_service(model: type[S], serve: Callable[[S], Coroutine[Any, Any, None]]) -> None:
    """Serves until a signal comes. A `HiveletError` becomes the reason that the resource's status shows."""
    if SERVICE_VARIABLE not in os.environ:
        sys.exit(f"This process needs {SERVICE_VARIABLE}. The operator or `hivelet dev` starts it.")
    settings = model.model_validate_json(os.environ[SERVICE_VARIABLE])

    async def main() -> None:
        stopping, serving = asyncio.create_task(stop_requested().wait()), asyncio.create_task(serve(settings))
        stopping.add_done_callback(lambda _: serving.cancel())
        with suppress(asyncio.CancelledError):
            await serving

    try:
        asyncio.run(main())
    except HiveletError as error:
        first, _, rest = error.message.partition("\n")
        settings.failure_file.write_text(f"{first}\n{rest[len(first) - _FAILURE_CHARACTERS :]}".strip(), "utf-8")
        sys.exit(EXIT_INSTALL_FAILED if error.reason == Reason.INSTALL_FAILED else EXIT_SERVER_FAILED)
