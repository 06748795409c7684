"""Connects to Redis, which may be one server, a master that Sentinels name, or a Redis Cluster."""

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
    """The address of each Sentinel, as `HOST:PORT`."""
    password_file: Path | None = None


class _Password(CredentialProvider):
    """Reads the password file for each new connection, so that a changed Secret needs no restart."""

    def __init__(self, user: str | None, file: Path) -> None:
        self._user, self._file = user or "default", file

    def get_credentials(self) -> tuple[str, str]:
        return self._user, self._file.read_text().strip()

    async def get_credentials_async(self) -> tuple[str, str]:
        return self.get_credentials()


def node_of(url: str) -> str:
    """Returns the plain URL of the one server that `url` names, which may be a node of a cluster."""
    return _CLUSTER.sub(r"\1", url)


def connect(url: str, password_file: Path | None, sentinels: Sentinels | None) -> Batching | Sharded:
    """Returns a client for the URL. With `sentinels`, the URL's host is the name that they know the master by."""
    sharded = _CLUSTER.match(url)
    options: dict[str, Any] = {**_CONNECTION, **parse_url(node_of(url))}
    if password_file:
        options["credential_provider"] = _Password(options.pop("username", None), password_file)
    if not (sharded or sentinels):
        return Batching(ConnectionPool(**options))
    options["ssl"] = bool(options.pop("connection_class", None))
    if sentinels is None:
        # Keeping the first address lets the client find the cluster again after all its nodes have moved.
        return Sharded(**options, dynamic_startup_nodes=False, require_full_coverage=False)
    for_sentinels = {name: value for name, value in options.items() if name.startswith("ssl")}
    for_sentinels |= {"socket_timeout": _CONNECT_SECONDS, "protocol": 2}
    if sentinels.password_file:
        for_sentinels["credential_provider"] = _Password(None, sentinels.password_file)
    addresses = [
        (each.hostname or "", each.port or 26379) for each in map(urlsplit, map("//{}".format, sentinels.addresses))
    ]
    master = urlsplit(url).netloc.rpartition("@")[2]
    return Batching(SentinelConnectionPool(master, Sentinel(addresses, sentinel_kwargs=for_sentinels), **options))  # type: ignore[no-untyped-call]
