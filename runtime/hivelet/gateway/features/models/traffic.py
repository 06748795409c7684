"""Sends LiteLLM's requests through the gateway's own transport.

Each of LiteLLM's providers creates its own HTTP clients, and no setting reaches them all. So this module patches `send`
in the HTTP libraries. The patch affects only the requests of a model call, because the process may be a user's test.
"""

import asyncio
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from importlib import import_module
from typing import Any

from hivelet.gateway.features.models.chat.wire import Wire
from hivelet.gateway.outbound.transport import Transport


@dataclass(frozen=True)
class _ProviderCall:
    transport: Transport
    wire: Wire | None
    loop: asyncio.AbstractEventLoop

    async def send(self, request: Any, library: Any, *, stream: bool) -> Any:
        if self.wire:
            self.wire.check(request)
        response = await self.transport.send(request, library)
        if not stream:
            try:
                await response.aread()
            finally:
                await response.aclose()
        if self.wire:
            self.wire.watch(response)
        return response


_CALL: ContextVar[_ProviderCall | None] = ContextVar("call", default=None)


@contextmanager
def through(transport: Transport, wire: Wire | None = None) -> Iterator[None]:
    """Sends the HTTP requests that are made inside the block through `transport`.

    LiteLLM may wrap the transport's error, or mistake it for the end of a stream, so this raises the original error
    again.
    """
    token = _CALL.set(_ProviderCall(transport, wire, asyncio.get_running_loop()))
    try:
        yield
    except Exception:
        if not transport.fault:
            raise
    finally:
        _CALL.reset(token)
    if transport.fault:
        raise transport.fault


def _async_send(library: Any, original: Callable[..., Awaitable[Any]]) -> Callable[..., Awaitable[Any]]:
    async def send(client: Any, request: Any, **options: Any) -> Any:
        if not (call := _CALL.get()):
            return await original(client, request, **options)
        await request.aread()
        return await call.send(request, library, stream=options.get("stream", False))

    return send


def _sync_send(library: Any, original: Callable[..., Any]) -> Callable[..., Any]:
    """Wraps a blocking client's `send`. A few providers have only such a client, which LiteLLM runs in a thread."""

    def send(client: Any, request: Any, **options: Any) -> Any:
        if not (call := _CALL.get()):
            return original(client, request, **options)
        try:
            asyncio.get_running_loop()
        except RuntimeError:
            _refuse_lookup(request)
            request.read()
            return asyncio.run_coroutine_threadsafe(call.send(request, library, stream=False), call.loop).result()
        raise library.ConnectError("This request would block the gateway's event loop.")

    return send


def _refuse_lookup(request: Any) -> None:
    """Blocks the request with which LiteLLM asks Ollama about a model.

    LiteLLM sends it whenever it wants the model's price or limits, and works without the answer.
    """
    if request.url.path.endswith("/api/show"):
        raise ConnectionRefusedError


def install(litellm: Any) -> None:
    """Patches `send` in both HTTP libraries, so that `through` takes effect."""
    for library in map(import_module, ("httpx", "httpx2")):
        library.AsyncClient.send = _async_send(library, library.AsyncClient.send)
        library.Client.send = _sync_send(library, library.Client.send)
    litellm.module_level_client.client.event_hooks["request"].append(_refuse_lookup)
