"""Sends the command line's requests to a gateway, and reads the replies."""

import logging
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from io import IOBase
from typing import Any, Protocol
from urllib.parse import unquote

import urllib3

from hivelet.base.json.text import json_text
from hivelet.errors import HiveletError, Reason
from hivelet.protocol.api import API_PATH, TOKEN_HEADER, DevServer

log = logging.getLogger(__name__)
_TIMEOUT = urllib3.Timeout(connect=10, read=60)
_CONNECTIONS = 64
# The gateway's token lasts 15 minutes, and is renewed before it expires.
_SIGNED_IN_SECONDS = 720


class Send(Protocol):
    def __call__(
        self, method: str, path: str, headers: Mapping[str, str], body: object, *, stream: bool = False
    ) -> urllib3.BaseHTTPResponse:
        """Sends one request. A body that is bytes or a file is sent unchanged, and any other body is sent as JSON."""


def rewinding(body: object) -> Callable[[], bool]:
    """Returns a function that rewinds the body so that it can be sent again, and returns whether that worked."""
    if not isinstance(body, IOBase):
        return lambda: True
    start = body.tell() if body.seekable() else None
    return lambda: start is not None and body.seek(start) == start


@dataclass
class Remote:
    """Sends the command line's requests to one namespace of a gateway, and renews its token when necessary."""

    namespace: str
    token: str
    send: Send
    flags: str = ""
    """The flags that another command needs to reach the same gateway."""
    sign_in: Callable[[], str] | None = None
    signed_in: float = field(default_factory=time.time)
    dev: DevServer | None = None
    """The `hivelet dev` that the requests go to, if it was found by its state folder."""

    def _renew(self, sign_in: Callable[[], str]) -> None:
        self.token, self.signed_in = sign_in(), time.time()

    def call(
        self, method: str, path: str, body: object = None, *, stream: bool = False, **headers: str
    ) -> urllib3.BaseHTTPResponse:
        # The token is renewed early, because a refusal in the middle of an upload may look like a broken connection.
        if self.sign_in and time.time() - self.signed_in > _SIGNED_IN_SECONDS:
            self._renew(self.sign_in)
        rewind = rewinding(body)
        reply = self.send(method, path, {**headers, TOKEN_HEADER: self.token}, body, stream=stream)
        if reply.status == 401 and self.sign_in and rewind():
            reply.drain_conn()
            self._renew(self.sign_in)
            reply = self.send(method, path, {**headers, TOKEN_HEADER: self.token}, body, stream=stream)
        return reply

    def request(self, method: str, path: str, body: object = None, area: str = API_PATH) -> Any:
        return read(self.call(method, f"{area}/{self.namespace}{path}", body))

    def chunks(self, path: str, area: str) -> Iterator[bytes]:
        reply = self.call("GET", f"{area}/{self.namespace}{path}", stream=True)
        if reply.status >= 300:
            read(reply)
        try:
            yield from reply.stream()
        except urllib3.exceptions.HTTPError as error:
            raise HiveletError(Reason.UNAVAILABLE, f"The download broke off: {error}. Try again.") from None


def read(reply: urllib3.BaseHTTPResponse) -> Any:
    """Returns the JSON body of a successful reply. Raises a `HiveletError` for any other reply."""
    found = reply.json() if reply.headers.get("Content-Type", "").startswith("application/json") else {}
    if reply.status < 300:
        return found
    reason = {401: Reason.DENIED, 403: Reason.DENIED, 404: Reason.NOT_FOUND}
    reason |= dict.fromkeys((400, 409, 413, 422), Reason.INVALID_INPUT)
    message = found.get("message") or f"The gateway answered with status {reply.status}."
    raise HiveletError(reason.get(reply.status, Reason.UNAVAILABLE), message)


def pooled_sender(pool: urllib3.PoolManager, base: str, fix: str, own: Sequence[tuple[str, str]] = ()) -> Send:
    def send(
        method: str, path: str, headers: Mapping[str, str], body: object, *, stream: bool = False
    ) -> urllib3.BaseHTTPResponse:
        # The API server reads an apply as YAML, which has no escaped pair of surrogates for an emoji.
        content: Any = body if isinstance(body, bytes | IOBase | None) else json_text(body).encode()
        both = urllib3.HTTPHeaderDict([*own, *{"Content-Type": "application/json", **headers}.items()])
        log.debug("%s %s%s", method, base, path)
        try:
            return pool.request(
                method,
                base + path,
                body=content,
                headers=both,
                timeout=_TIMEOUT,
                retries=False,
                preload_content=not stream,
            )
        except urllib3.exceptions.HTTPError as error:
            cause = getattr(error.__cause__, "strerror", None) or error
            raise HiveletError(Reason.UNAVAILABLE, f"{base} does not answer: {cause}. {fix}") from None

    return send


def sender_to(url: str, fix: str) -> Send:
    """Returns a function that sends requests straight to a gateway. `fix` is the advice for when it does not answer."""
    return pooled_sender(urllib3.PoolManager(maxsize=_CONNECTIONS), url, fix)


def sender_through(proxy: str, url: str, fix: str) -> Send:
    address = urllib3.util.parse_url(proxy if "://" in proxy else f"http://{proxy}")
    login = urllib3.make_headers(proxy_basic_auth=address.auth and unquote(address.auth))
    pool = urllib3.ProxyManager(address._replace(auth=None).url, proxy_headers=login, maxsize=_CONNECTIONS)
    return pooled_sender(pool, url, fix)
