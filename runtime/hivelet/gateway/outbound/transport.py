"""Sends the gateway's outbound requests. It connects only to checked addresses, and limits the size of each reply."""

import asyncio
import re
import socket
from collections.abc import AsyncGenerator, Awaitable, Callable, Iterator
from contextlib import closing, contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from functools import cache
from ssl import SSLContext
from typing import Any

import aiohttp
import httpx2
from aiohttp.abc import ResolveResult
from yarl import URL

from hivelet import limits
from hivelet.base.allowance import ExternalReply
from hivelet.base.pacing import yield_if_slow
from hivelet.errors import HiveletError, Reason
from hivelet.gateway.outbound.reply_limits import ReplyLimit

_HEADER_BYTES = 64 * 1024
_EVENT_END = re.compile(rb"\n\r?\n")
STREAM_DIGEST = "hivelet.sha256"
"""The request extension that holds the SHA-256 of a body that is too large to be read before it is sent."""
_CONNECT_SECONDS = 10
_PROMPT_READS = 3
"""How many reads of a reply never pause, so that a model's first token is not delayed."""
_CHECKED: ContextVar[tuple[str, ...]] = ContextVar("checked")


@dataclass(frozen=True)
class OutboundRoute:
    """Says how a request reaches its host."""

    addresses: tuple[str, ...]
    """The addresses that passed the allow-list. There are none if a proxy is to resolve the name."""
    proxy: str | None = None


@cache
def _trust() -> SSLContext:
    return httpx2.create_ssl_context()


class _Resolver(aiohttp.ThreadedResolver):
    """Answers with the request's checked addresses. Only a proxy's own name is looked up."""

    async def resolve(
        self, host: str, port: int = 0, family: socket.AddressFamily = socket.AF_INET
    ) -> list[ResolveResult]:
        if not (checked := _CHECKED.get()):
            return await super().resolve(host, port, family)
        families = {each: socket.AF_INET6 if ":" in each else socket.AF_INET for each in checked}
        return [
            ResolveResult(hostname=host, host=each, port=port, family=kind, proto=0, flags=socket.AI_NUMERICHOST)
            for each, kind in families.items()
        ]


def new_pool() -> aiohttp.ClientSession:
    """Returns a connection pool. Use it for one namespace only, because open connections are reused by host name."""
    return aiohttp.ClientSession(
        connector=aiohttp.TCPConnector(resolver=_Resolver(), use_dns_cache=False, limit=0, ssl=_trust()),
        cookie_jar=aiohttp.DummyCookieJar(),
        skip_auto_headers=["Content-Type"],
        max_line_size=_HEADER_BYTES,
        max_field_size=_HEADER_BYTES,
    )


@contextmanager
def _errors_of(library: Any) -> Iterator[None]:
    """Converts aiohttp's errors to those of `library`, whose classes tell callers whether a request may have arrived.

    No message includes the URL, which may hold a key.
    """
    try:
        yield
    except aiohttp.ConnectionTimeoutError:
        raise library.ConnectTimeout("No connection could be made in time.") from None
    except aiohttp.SocketTimeoutError:
        raise library.ReadTimeout("The reply did not come in time.") from None
    except aiohttp.ClientConnectorCertificateError as error:
        raise library.ConnectError(str(error.certificate_error)) from None
    except aiohttp.ClientConnectorError as error:
        raise library.ConnectError(f"Cannot connect to {error.host}:{error.port}: {error.os_error}") from None
    except aiohttp.ClientHttpProxyError as error:
        raise library.ConnectError(f"The proxy answered with status {error.status}.") from None
    except aiohttp.InvalidURL:
        raise library.ConnectError("The address is not valid.") from None
    except aiohttp.ClientResponseError:
        raise library.RemoteProtocolError("The reply is not valid HTTP.") from None
    except (aiohttp.ClientError, aiohttp.http.HttpProcessingError, OSError) as error:
        raise library.ReadError(f"The connection broke ({type(error).__name__}).") from None


@cache
def _stream_class(library: Any) -> Callable[..., Any]:
    class Stream(library.AsyncByteStream):  # type: ignore[misc]
        def __init__(self, pieces: AsyncGenerator[bytes], reply: aiohttp.ClientResponse) -> None:
            self._pieces, self._reply = pieces, reply

        def __aiter__(self) -> AsyncGenerator[bytes]:
            return self._pieces

        async def aclose(self) -> None:
            # This hangs up unless the reply has ended.
            self._reply.release()

    return Stream


class Transport(httpx2.AsyncBaseTransport):
    """Sends the requests of an `httpx2` client, or of an `httpx` client, which some of LiteLLM's providers use."""

    def __init__(
        self,
        route: Callable[[str], Awaitable[OutboundRoute]],
        sender: str,
        limit: ReplyLimit,
        pool: aiohttp.ClientSession | None = None,
    ) -> None:
        """`sender` names the other side in errors. Without a `pool`, the transport opens connections of its own."""
        self._route, self._sender, self._limit = route, sender, limit
        self._pool, self._owns_pool = pool or new_pool(), pool is None
        self._has_caught_up, self._results = False, 0
        self.pause: Callable[[], float] = lambda: 0
        """Returns how long to let a stream's next pieces gather, so that one read takes several."""
        self.fault: HiveletError | None = None
        """Why the transport refused a request or a reply.

        It is kept because the libraries above wrap or drop the error.
        """

    def count_anew(self) -> None:
        """Resets the count of values. A stream's reader calls it once it has handled the values so far."""
        self._has_caught_up = True

    def measure_anew(self) -> None:
        """Resets the size of each open stream. Call it after each result, if one stream carries many calls' results."""
        self._results += 1

    def _too_large(self, reply: aiohttp.ClientResponse, size: str) -> HiveletError:
        reply.close()
        self.fault = HiveletError(Reason.TOO_LARGE, f"{self._sender} sent a reply of over {size}.")
        return self.fault

    async def _pieces(self, reply: aiohttp.ClientResponse, most: int, library: Any) -> AsyncGenerator[bytes]:
        """Yields the reply's body within its limits, which apply after aiohttp has decompressed it."""
        size, reads, limit, results = 0, 0, self._limit, self._results
        count = limit.count(reply.headers.get("Content-Type", "").lower())
        with _errors_of(library), closing(ExternalReply(reply.content_length)) as held:
            async for piece in reply.content.iter_chunked(limit.piece_bytes):
                if self._has_caught_up or (reply.content_type == "text/event-stream" and _EVENT_END.search(piece)):
                    held.close()
                await held.add(piece)
                if results != self._results:
                    size, results = 0, self._results
                if (size := size + len(piece)) > most:
                    raise self._too_large(reply, limits.mib(most))
                if self._has_caught_up:
                    count, self._has_caught_up = limit.count(""), False
                if count.add(piece) > limit.values:
                    raise self._too_large(reply, f"{limit.values:,} JSON values")
                for part in limit.split(piece):
                    yield part
                    await yield_if_slow()
                if len(piece) == limit.piece_bytes:
                    # Reading from a full buffer never lets another task run.
                    await asyncio.sleep(0)
                elif (reads := reads + 1) > _PROMPT_READS and (pause := self.pause()) and not reply.content.at_eof():
                    await asyncio.sleep(pause)

    async def send(self, request: Any, library: Any) -> Any:
        # An MCP client resumes a stream that broke off, and would read the same reply again.
        if self.fault and self.fault.reason == Reason.TOO_LARGE and request.method == "GET":
            raise self.fault
        try:
            route = await self._route(str(request.url))
        except HiveletError as error:
            self.fault = error
            raise
        url, seconds = URL(str(request.url), encoded=True), request.extensions.get("timeout", {}).get("read")
        if route.proxy and route.addresses:
            url = url.with_host(route.addresses[0])
        # aiohttp names the encodings that it can read, and the body goes with its length.
        headers = [(name.decode(), value.decode(request.headers.encoding)) for name, value in request.headers.raw]
        headers = [each for each in headers if each[0].lower() not in ("accept-encoding", "transfer-encoding")]
        checked = _CHECKED.set(() if route.proxy else route.addresses)
        try:
            with _errors_of(library):
                reply = await self._pool.request(
                    request.method,
                    url,
                    headers=headers,
                    data=aiter(request.stream) if STREAM_DIGEST in request.extensions else request.content or None,
                    allow_redirects=False,
                    proxy=route.proxy,
                    timeout=aiohttp.ClientTimeout(sock_connect=_CONNECT_SECONDS, sock_read=seconds),
                )
        finally:
            _CHECKED.reset(checked)
        most = self._limit.size if reply.ok else limits.REPLY_BYTES
        if (reply.content_length or 0) > most:
            raise self._too_large(reply, limits.mib(most))
        kept = [each for each in reply.raw_headers if each[0].lower() not in (b"content-encoding", b"content-length")]
        stream = _stream_class(library)(self._pieces(reply, most, library), reply)
        return library.Response(reply.status, headers=kept, stream=stream, request=request)

    async def handle_async_request(self, request: httpx2.Request) -> httpx2.Response:
        if STREAM_DIGEST not in request.extensions:
            await request.aread()
        response: httpx2.Response = await self.send(request, httpx2)
        return response

    async def aclose(self) -> None:
        if self._owns_pool:
            await self._pool.close()
