"""The check before the gateway calls any URL that a manifest or a caller gave it, and the signature on such a call."""

import asyncio
import hashlib
import re
import socket
import uuid
from collections.abc import Iterable, Mapping
from functools import cache
from ssl import SSLContext
from urllib.parse import urlsplit

import httpx2

from hivelet.errors import HiveletError, Reason
from hivelet.guardian.addresses import AllowList
from hivelet.guardian.grants import Origin
from hivelet.resources.catalog import service_name
from hivelet.signing import Keyring, Purpose

SIGNATURE = "Hivelet-Signature"
POST_SECONDS = 10
_SIGNATURE_SECONDS = 60


@cache
def _trust() -> SSLContext:
    return httpx2.create_ssl_context()


def claims_of(origin: Origin, namespace: str, run: str) -> dict[str, object]:
    return {"sub": origin.name, "chain": origin.chain, "user": origin.user, "namespace": namespace, "run": run}


class Egress:
    def __init__(self, allowed: Iterable[str], keyring: Keyring, *, services: bool) -> None:
        """With `services`, a host name of one word is a Service in the manifest's own namespace."""
        self._allowed = AllowList(allowed)
        self._keyring = keyring
        self._services = services

    def own_address(self, agent: str, port: int) -> str:
        """Of an agent that runs from its own image. On a laptop, its user starts it."""
        return f"http://{service_name(agent) if self._services else '127.0.0.1'}:{port}"

    async def checked(self, url: str, namespace: str, *, look_up: bool = True) -> str:
        """The URL to call. No error repeats its path, which may be a secret."""
        try:
            parts = urlsplit(url)
            host, port = parts.hostname or "", parts.port
        except ValueError:
            host = ""
        if not re.fullmatch(r"[-a-z0-9_.:]+", host) or parts.scheme not in ("http", "https") or "@" in parts.netloc:
            raise HiveletError(Reason.DENIED, "The address is not like `http://HOST:PORT/PATH`.")
        if self._services and re.fullmatch(r"[-a-z0-9]+", host) and host != "localhost":
            host = f"{host}.{namespace}.svc"
            parts = parts._replace(netloc=f"{host}:{port}" if port else host)
        allowed = self._allowed.could_allow(host, namespace)
        if allowed and (look_up or not re.search(r"\.[a-z]+$", host)):
            allowed = self._allowed.allows(host, namespace, await _find(host))
        if not allowed:
            message = f"The gateway may not call `{host}`. Change the address, or have it added to the allow-list."
            raise HiveletError(Reason.DENIED, message)
        return parts.geturl()

    async def check_provider(self, url: str, namespace: str) -> None:
        """For an address that LiteLLM chose. A public name needs no lookup, which would fail behind a proxy."""
        await self.checked(url, namespace, look_up=not self._allowed.names(urlsplit(url).hostname or "", namespace))

    def client(
        self,
        claims: Mapping[str, object],
        headers: Mapping[str, str],
        seconds: float,
        kind: type[httpx2.AsyncClient] = httpx2.AsyncClient,
    ) -> httpx2.AsyncClient:
        """It signs each request, for that URL and that body, and follows no redirect."""

        async def sign(request: httpx2.Request) -> None:
            own = {"aud": str(request.url), "jti": uuid.uuid4().hex}
            own["sha256"] = hashlib.sha256(await request.aread()).hexdigest()
            request.headers[SIGNATURE] = self._keyring.sign(Purpose.REQUEST, {**claims, **own}, _SIGNATURE_SECONDS)

        timeout = httpx2.Timeout(seconds, connect=10)
        return kind(headers=headers, timeout=timeout, verify=_trust(), event_hooks={"request": [sign]})

    async def post(
        self, url: str, namespace: str, body: object, claims: Mapping[str, object], headers: Mapping[str, str]
    ) -> str | None:
        """For a webhook. Gives what went wrong, if anything did."""
        try:
            url = await self.checked(url, namespace)
            async with (
                asyncio.timeout(POST_SECONDS),
                self.client(claims, headers, POST_SECONDS) as http,
                http.stream("POST", url, json=body) as reply,
            ):
                return None if reply.is_success else f"status {reply.status_code}"
        except HiveletError as error:
            return error.message
        except (httpx2.HTTPError, httpx2.InvalidURL, TimeoutError) as error:
            return type(error).__name__


async def _find(host: str) -> list[str]:
    try:
        found = await asyncio.get_running_loop().getaddrinfo(host, None, type=socket.SOCK_STREAM)
    except (OSError, UnicodeError):
        raise HiveletError(Reason.UNAVAILABLE, f"The host `{host}` is not known. Check the address.") from None
    return [str(entry[4][0]) for entry in found]
