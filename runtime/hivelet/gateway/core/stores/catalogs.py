"""Stores each namespace's catalog, and the list of tenants."""

import logging
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass

from pydantic import BaseModel, ValidationError

from hivelet.base.values import digest
from hivelet.gateway.storage.database import Database, NamespaceUnavailable
from hivelet.gateway.storage.scripts import Script
from hivelet.gateway.storage.subscription import Subscription
from hivelet.protocol.journal import Failure
from hivelet.protocol.signatures import Registration
from hivelet.resources.catalog import Catalog
from hivelet.resources.pools import Role, WorkerPool

log = logging.getLogger(__name__)
_SWAP_POINTER = """#!lua flags=allow-oom
if (redis.call('HGET', KEYS[1], ARGV[1]) or '') ~= ARGV[2] then return 0 end
if ARGV[3] == '' then redis.call('HDEL', KEYS[1], ARGV[1]) else redis.call('HSET', KEYS[1], ARGV[1], ARGV[3]) end
return 1"""

_RECENT_SECONDS, _LISTED_SECONDS = 1, 5
"""How long a pointer, and the list of all pointers, are trusted while no change is announced."""


class Outline(BaseModel):
    """Holds the part of a catalog that every version of Hivelet can read."""

    uid: str = ""
    cluster: str | None = None
    agents: dict[str, object] = {}
    swarms: dict[str, object] = {}

    def pools(self) -> list[WorkerPool]:
        """Returns every worker pool that the catalog may have."""
        roles = [role for role in Role if role is not Role.AGENT]
        swarms = [WorkerPool(name, role) for name in self.swarms for role in roles]
        sandboxed = [name for name, spec in self.agents.items() if isinstance(spec, dict) and spec.get("sandbox")]
        sandboxes = [WorkerPool(name, Role.ZOMBIE) for name in sandboxed]
        return [*(WorkerPool(name, Role.AGENT) for name in self.agents), *swarms, *sandboxes]


@dataclass(frozen=True)
class Published:
    """Holds the stored catalog that a namespace currently points at."""

    pointer: bytes
    tenant: str
    stored: bytes
    outline: Outline

    def is_same(self, catalog: Catalog) -> bool:
        stored = catalog.model_dump_json().encode()
        return (self.stored, self.pointer) == (stored, _pointer(catalog.tenant, stored))


class CatalogStore:
    def __init__(self, database: Database, subscription: Subscription) -> None:
        self._database = database
        self._subscription = subscription
        self._namespaces = f"{database.prefix}:namespaces"
        self._cache: dict[str, tuple[bytes, Catalog | None]] = {}
        self._read_at: dict[str, float] = {}
        """When the reading of each cached catalog's pointer began."""
        self._versions: dict[str, tuple[str, bytes]] = {}
        self._listed_at = self._changed_at = 0.0
        # The channel has the name of the hash of pointers, and announces each change to it.
        subscription.add(self._namespaces, self._note_change)

    def _note_change(self, _: object = None) -> None:
        self._changed_at = time.monotonic()

    def _is_recent(self, read_at: float, seconds: float) -> bool:
        return self._subscription.is_open and read_at > max(self._changed_at, time.monotonic() - seconds)

    async def recent(self, namespace: str) -> Catalog | None:
        """Works like `get`, but asks Redis at most once a second, unless a change has been announced.

        A decision of the guardian must not rest on this alone. Its script compares `version_of` with the stored one.
        """
        cached = self._cache.get(namespace)
        if cached and cached[1] and self._is_recent(self._read_at.get(namespace, 0), _RECENT_SECONDS):
            return cached[1]
        return await self.get(namespace)

    def version_of(self, catalog: Catalog) -> str:
        """Returns the version of a catalog that came from this store, or an empty text if it has been replaced."""
        pointer, cached = self._cache.get(catalog.namespace, (b"", None))
        return pointer.decode() if cached is catalog else ""

    async def versions(self) -> dict[str, tuple[str, bytes]]:
        """Maps each namespace to its tenant and its pointer. The result stays the same object until one changes."""
        if not self._is_recent(self._listed_at, _LISTED_SECONDS):
            begun, pointers = time.monotonic(), await self._database.redis.hgetall(self._namespaces)
            found = {namespace.decode(): (_tenant(pointer), pointer) for namespace, pointer in pointers.items()}
            self._listed_at, self._versions = begun, self._versions if found == self._versions else found
        return self._versions

    async def get(self, namespace: str) -> Catalog | None:
        """Returns the current catalog. It reads only the version pointer while the cached catalog is still current."""
        begun, pointer = time.monotonic(), await self._database.redis.hget(self._namespaces, namespace)
        if pointer is None:
            self._cache.pop(namespace, None)
            self._read_at.pop(namespace, None)
            return None
        catalog = await self._pointed_at(namespace, pointer)
        self._read_at[namespace] = begun
        return catalog

    async def _pointed_at(self, namespace: str, pointer: bytes) -> Catalog | None:
        cached = self._cache.get(namespace)
        if cached is None or cached[0] != pointer:
            stored = await self._database.redis.get(self._database.key(_tenant(pointer), "catalog"))
            if stored is None:
                return None
            version = _pointer(_tenant(pointer), stored)
            if cached is None or cached[0] != version:
                cached = self._cache[namespace] = (version, _parsed(namespace, stored))
        if cached[1] is None:
            # No part of the catalog is used, because the unknown field may be the one that forbids something.
            raise NamespaceUnavailable(
                f"This gateway cannot read the stored resources of `{namespace}`, which another version wrote. "
                "Try again when the operator has published them anew."
            )
        return cached[1]

    async def readable(self) -> list[Catalog]:
        """Returns the catalog of every namespace that this gateway can serve."""
        found = []
        for namespace, (_, pointer) in sorted((await self.versions()).items()):
            with suppress(NamespaceUnavailable):
                is_cached = self._cache.get(namespace, (b"",))[0] == pointer
                found.append(await (self._pointed_at(namespace, pointer) if is_cached else self.get(namespace)))
        return list(filter(None, found))

    async def published(self, namespace: str) -> Published | None:
        """Returns the stored catalog with its outline, even if `get` cannot parse it."""
        redis, outline = self._database.redis, Outline()
        if (pointer := await redis.hget(self._namespaces, namespace)) is None:
            return None
        stored = await redis.get(self._database.key(_tenant(pointer), "catalog")) or b""
        with suppress(ValidationError):
            outline = Outline.model_validate_json(stored)
        return Published(pointer, _tenant(pointer), stored, outline)

    async def put(self, catalog: Catalog, old: Published | None) -> bool:
        """Points the namespace at the catalog. It returns False if the namespace no longer points at `old`.

        A catalog with an empty tenant removes the namespace's pointer.
        """
        database, stored, pointer = self._database, catalog.model_dump_json().encode(), b""
        if catalog.tenant:
            pointer = _pointer(catalog.tenant, stored)
            await database.force("SET", database.key(catalog.tenant, "catalog:version"), pointer)
            await database.force("SET", database.key(catalog.tenant, "catalog"), stored)
        expected = old.pointer if old else b""
        done = await database.redis.eval(_SWAP_POINTER, 1, self._namespaces, catalog.namespace, expected, pointer)
        self._note_change()
        await database.redis.publish(self._namespaces, "")
        if catalog.tenant:
            await database.redis.publish(database.key(catalog.tenant, "signals"), "catalog")
        return bool(done)

    async def register(self, tenant: str, agent: str, registration: Registration) -> None:
        await self._database.write(tenant, "HSET", ["abilities"], agent, registration.model_dump_json())
        await self._database.redis.publish(self._database.key(tenant, "signals"), "abilities")

    async def note_load_error(self, tenant: str, agent: str, version: str, error: Failure | None) -> None:
        script = Script("core/lua/versions/note_load_error.lua")
        await self._database.run(script, tenant, agent=agent, version=version, error=error and error.model_dump_json())

    async def registrations(self, catalog: Catalog, agents: Sequence[str]) -> dict[str, Registration]:
        """Returns the registration of each of these agents whose current code has registered."""
        key = self._database.key(catalog.tenant, "abilities")
        stored = zip(agents, await self._database.redis.hmget(key, agents) if agents else [], strict=True)
        found = {name: Registration.model_validate_json(each) for name, each in stored if each}
        return {name: each for name, each in found.items() if each.code_version == catalog.agents[name].code_version}

    async def announce(self, tenant: str, gateway: str, seconds: Mapping[str, float]) -> None:
        """Records for how many seconds each pool counts as linked to a gateway."""
        await self._database.run(
            Script("core/lua/workers/presence.lua", guarded=False),
            tenant,
            gateway=gateway,
            pools={pool: each * 1000 for pool, each in seconds.items()},
        )

    async def linked_agents(self, tenant: str) -> set[str]:
        """Returns the Agents and Swarms that have a worker linked to any gateway."""
        entries = await self._database.run(Script("core/lua/workers/presence.lua", guarded=False), tenant)
        links = [each.decode().split() for each in entries]
        # A gateway keeps the key of its own name from expiring.
        alive = {name for name in {gateway for _, gateway in links} if await self._database.redis.exists(name)}
        return {pool for pool, gateway in links if gateway in alive}

    async def tenants(self) -> dict[str, str]:
        """Maps each namespace to its tenant."""
        pointers = await self._database.redis.hgetall(self._namespaces)
        return {namespace.decode(): _tenant(pointer) for namespace, pointer in pointers.items()}


def _parsed(namespace: str, stored: bytes) -> Catalog | None:
    try:
        return Catalog.model_validate_json(stored)
    except ValidationError as error:
        # The log names only the fields, because a value may hold a header's text.
        fields = ", ".join(".".join(map(str, each["loc"])) or "its JSON" for each in error.errors()[:10])
        log.error(
            "Cannot serve %s until its catalog is published again. This version cannot read %s.", namespace, fields
        )
        return None


def _pointer(tenant: str, stored: bytes) -> bytes:
    return f"{tenant} {digest(stored.decode(errors='replace'))}".encode()


def _tenant(pointer: bytes) -> str:
    return pointer.split()[0].decode()
