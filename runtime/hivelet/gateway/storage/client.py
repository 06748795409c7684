"""The way to Redis: one server, the master that Sentinels name, or a Redis Cluster."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from redis.asyncio import ConnectionPool
from redis.asyncio.connection import parse_url
from redis.asyncio.sentinel import Sentinel, SentinelConnectionPool
from redis.credentials import CredentialProvider

from hivelet.gateway.storage.batching import Batching, Sharded

_CONNECT_SECONDS = 2
_CONNECTION = {"protocol": 2, "socket_timeout": None, "socket_connect_timeout": _CONNECT_SECONDS}
_CLUSTER = re.compile(r"^(rediss?)\+cluster(?=:)")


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


def node_of(url: str) -> str:
    """The URL of the one server that it names, which may be a cluster's."""
    return _CLUSTER.sub(r"\1", url)


def connect(url: str, password_file: Path | None, sentinels: Sentinels | None) -> Batching | Sharded:
    """With `sentinels`, the URL's host is their name for the master."""
    sharded = _CLUSTER.match(url)
    options: dict[str, Any] = {**_CONNECTION, **parse_url(node_of(url))}
    if password_file:
        options["credential_provider"] = _Password(options.pop("username", None), password_file)
    if not (sharded or sentinels):
        return Batching(ConnectionPool(**options))
    options["ssl"] = bool(options.pop("connection_class", None))
    if sentinels is None:
        # With the first address kept, a cluster is found again after all its nodes have moved.
        return Sharded(**options, dynamic_startup_nodes=False, require_full_coverage=False)
    own = {name: value for name, value in options.items() if name.startswith("ssl")}
    own |= {"socket_timeout": _CONNECT_SECONDS, "protocol": 2}
    if sentinels.password_file:
        own["credential_provider"] = _Password(None, sentinels.password_file)
    places = [
        (place.hostname or "", place.port or 26379) for place in map(urlsplit, map("//{}".format, sentinels.addresses))
    ]
    master = urlsplit(url).netloc.rpartition("@")[2]
    return Batching(SentinelConnectionPool(master, Sentinel(places, sentinel_kwargs=own), **options))  # type: ignore[no-untyped-call]
