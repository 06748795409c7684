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
from hivelet.signing import Keyring, Purpose

SIGNATURE = "Hivelet-Signature"
_SIGNATURE_SECONDS = 60


@cache
def _trust() -> SSLContext:
    return httpx2.create_ssl_context()


class Egress:
    def __init__(self, allowed: Iterable[str], keyring: Keyring, *, services: bool) -> None:
        """With `services`, a host name of one word is a Service in the manifest's own namespace."""
        self._allowed = AllowList(allowed)
        self._keyring = keyring
        self._services = services

    async def checked(self, url: str, namespace: str) -> str:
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
        if not (
            self._allowed.could_allow(host, namespace) and self._allowed.allows(host, namespace, await _find(host))
        ):
            message = f"The gateway may not call `{host}`. Change the address, or have it added to the allow-list."
            raise HiveletError(Reason.DENIED, message)
        return parts.geturl()

    async def check_provider(self, url: str, namespace: str) -> None:
        """For an address that LiteLLM chose. A public name needs no lookup, which would fail behind a proxy."""
        host = urlsplit(url).hostname or ""
        if not (re.search(r"\.[a-z]+$", host) and self._allowed.names(host, namespace)):
            await self.checked(url, namespace)

    def client(self, claims: Mapping[str, object], headers: Mapping[str, str], seconds: float) -> httpx2.AsyncClient:
        """It signs each request, for that URL and that body, and follows no redirect."""

        async def sign(request: httpx2.Request) -> None:
            own = {"aud": str(request.url), "jti": uuid.uuid4().hex}
            own["sha256"] = hashlib.sha256(await request.aread()).hexdigest()
            request.headers[SIGNATURE] = self._keyring.sign(Purpose.REQUEST, {**claims, **own}, _SIGNATURE_SECONDS)

        timeout = httpx2.Timeout(seconds, connect=10)
        return httpx2.AsyncClient(headers=headers, timeout=timeout, verify=_trust(), event_hooks={"request": [sign]})


async def _find(host: str) -> list[str]:
    try:
        found = await asyncio.get_running_loop().getaddrinfo(host, None, type=socket.SOCK_STREAM)
    except (OSError, UnicodeError):
        raise HiveletError(Reason.UNAVAILABLE, f"The host `{host}` is not known. Check the address.") from None
    return [str(entry[4][0]) for entry in found]
