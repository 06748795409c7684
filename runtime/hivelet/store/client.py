"""The way to Redis: by its URL, or through Sentinels."""

import asyncio
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from redis import exceptions
from redis.asyncio import BlockingConnectionPool, Redis
from redis.asyncio.connection import parse_url
from redis.asyncio.sentinel import Sentinel, SentinelConnectionPool
from redis.credentials import CredentialProvider

_COMMAND_SECONDS = 10
_CONNECT_SECONDS = 2
_POOL = {
    "max_connections": 64,
    "timeout": None,
    "protocol": 2,
    "socket_timeout": None,
    "socket_connect_timeout": _CONNECT_SECONDS,
}


@dataclass(frozen=True)
class Sentinels:
    addresses: list[str]
    """Each `HOST:PORT`."""
    password_file: Path | None = None


class _Password(CredentialProvider):
    """Read for each new connection, so that a changed Secret needs no restart."""

    def __init__(self, user: str | None, file: Path) -> None:
        self._user, self._file = user or "default", file

    def get_credentials(self) -> tuple[str, str]:
        return self._user, self._file.read_text().strip()

    async def get_credentials_async(self) -> tuple[str, str]:
        return self.get_credentials()


class _Redis(Redis):
    """Times whole commands. The client's own timeout uses `wait_for`, which on Python 3.11 can lose a cancellation."""

    async def execute_command(self, *args: Any, **options: Any) -> Any:
        try:
            async with asyncio.timeout(_COMMAND_SECONDS):
                return await super().execute_command(*args, **options)  # type: ignore[no-untyped-call]
        except TimeoutError:
            raise exceptions.TimeoutError(f"No reply in {_COMMAND_SECONDS} seconds.") from None


class _SentinelPool(SentinelConnectionPool, BlockingConnectionPool):  # type: ignore[misc]
    """Waits for a free connection, where the library's own would raise."""


def connect(url: str, password_file: Path | None, sentinels: Sentinels | None) -> Redis:
    """With `sentinels`, the URL's host is their name for the master."""
    options: dict[str, Any] = {**_POOL, **parse_url(url)}
    if password_file:
        options["credential_provider"] = _Password(options.pop("username", None), password_file)
    if sentinels is None:
        return _Redis.from_pool(BlockingConnectionPool(**options))
    options["ssl"] = bool(options.pop("connection_class", None))
    own = {name: value for name, value in options.items() if name.startswith("ssl")}
    own |= {"socket_timeout": _CONNECT_SECONDS, "protocol": 2}
    if sentinels.password_file:
        own["credential_provider"] = _Password(None, sentinels.password_file)
    places = [
        (place.hostname or "", place.port or 26379) for place in map(urlsplit, map("//{}".format, sentinels.addresses))
    ]
    master = urlsplit(url).netloc.rpartition("@")[2]
    return _Redis.from_pool(_SentinelPool(master, Sentinel(places, sentinel_kwargs=own), **options))  # type: ignore[no-untyped-call]
