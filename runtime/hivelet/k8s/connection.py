"""Sends HTTP requests to the API server, as the ServiceAccount of the pod that this process runs in."""

import json
import os
import ssl
import time
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Self

from hivelet.errors import HiveletError, Reason

if TYPE_CHECKING:
    import aiohttp

_ACCOUNT = Path("/var/run/secrets/kubernetes.io/serviceaccount")
_TOKEN_SECONDS, _CONNECT_SECONDS = 60, 5


class KubeError(Exception):
    def __init__(self, status: int, message: str) -> None:
        super().__init__(message)
        self.status = status
        """The HTTP status, or 0 if the API server did not answer."""

    @property
    def is_outage(self) -> bool:
        return self.status in (0, 429) or self.status >= 500


class ApiConnection:
    def __init__(self, url: str, token_file: Path, authority: Path, most: int = 100) -> None:
        """`most` limits the requests that are open at once. Zero means no limit."""
        # The import is local, because most importers of this package need only its types.
        import aiohttp

        self._url, self._token_file = url, token_file
        self._token, self._token_read = token_file.read_text().strip(), time.monotonic()
        trust = ssl.create_default_context(cafile=authority)
        # Python 3.13's strict checks refuse the CAs of some long-lived clusters, which kubectl accepts.
        trust.verify_flags &= ~ssl.VERIFY_X509_STRICT
        # The API server is never behind the proxy that a company's webhook or the chart names in the environment.
        self._session = aiohttp.ClientSession(connector=aiohttp.TCPConnector(ssl=trust, limit=most), trust_env=False)

    @classmethod
    def of_pod(cls, most: int = 100) -> Self:
        try:
            host, port = os.environ["KUBERNETES_SERVICE_HOST"], os.environ["KUBERNETES_SERVICE_PORT"]
            url = f"https://[{host}]:{port}" if ":" in host else f"https://{host}:{port}"
            return cls(url, _ACCOUNT / "token", _ACCOUNT / "ca.crt", most)
        except (KeyError, OSError):
            message = "It must run in a pod that has its ServiceAccount's token mounted."
            raise HiveletError(Reason.UNAVAILABLE, message) from None

    async def close(self) -> None:
        await self._session.close()

    def _current_token(self) -> str:
        """Returns the token, which the kubelet replaces well before it expires."""
        if time.monotonic() - self._token_read > _TOKEN_SECONDS:
            with suppress(OSError):
                self._token, self._token_read = self._token_file.read_text().strip(), time.monotonic()
        return self._token

    @asynccontextmanager
    async def open(
        self, method: str, path: str, query: Mapping[str, str], body: object, headers: Mapping[str, str], seconds: float
    ) -> AsyncIterator["aiohttp.ClientResponse"]:
        """Yields a successful response. Any failure, also one while its body is read, raises `KubeError`."""
        import aiohttp

        try:
            async with self._session.request(
                method,
                self._url + path,
                params=query,
                data=None if body is None else json.dumps(body).encode(),
                headers={"Authorization": f"Bearer {self._current_token()}", "Accept": "application/json", **headers},
                timeout=aiohttp.ClientTimeout(seconds, sock_connect=_CONNECT_SECONDS),
                allow_redirects=False,
            ) as response:
                if response.status >= 300:
                    message = await response.text(errors="replace")
                    with suppress(ValueError, LookupError, TypeError):
                        message = json.loads(message)["message"]
                    raise KubeError(response.status, message)
                yield response
        except (aiohttp.ClientError, TimeoutError) as error:
            # The `repr` of some of these errors holds the request's headers, and so the token.
            raise KubeError(0, f"The API server does not answer: {type(error).__name__} {error}".strip()) from None
