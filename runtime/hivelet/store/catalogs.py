"""Each namespace's catalog, and the list of tenants."""

from collections.abc import Mapping, Sequence

from hivelet.link.chat import Abilities
from hivelet.resources.catalog import Catalog
from hivelet.store.connection import Database
from hivelet.values import digest


class CatalogStore:
    def __init__(self, database: Database) -> None:
        self._database = database
        self._namespaces = f"{database.prefix}:namespaces"
        self._cache: dict[str, tuple[bytes, Catalog]] = {}

    async def get(self, namespace: str) -> Catalog | None:
        """Always the current one: only its version is fetched while that stays the same."""
        redis = self._database.redis
        pointer = await redis.hget(self._namespaces, namespace)
        if pointer is None:
            self._cache.pop(namespace, None)
            return None
        if (cached := self._cache.get(namespace)) and cached[0] == pointer:
            return cached[1]
        stored = await redis.get(self._database.key(_tenant(pointer), "catalog"))
        if stored is None:
            return None
        catalog = Catalog.model_validate_json(stored)
        self._cache[namespace] = (_pointer(catalog), catalog)
        return catalog

    async def put(self, catalog: Catalog) -> None:
        redis = self._database.redis
        await redis.set(self._database.key(catalog.tenant, "catalog"), catalog.model_dump_json())
        await redis.hset(self._namespaces, catalog.namespace, _pointer(catalog))
        await redis.publish(self._database.key(catalog.tenant, "signals"), "catalog")

    async def remove(self, catalog: Catalog) -> None:
        await self._database.redis.hdel(self._namespaces, catalog.namespace)
        await self._database.redis.delete(self._database.key(catalog.tenant, "catalog"))
        await self._database.redis.delete(self._database.key(catalog.tenant, "abilities"))

    async def register(self, tenant: str, agent: str, abilities: Abilities) -> None:
        await self._database.redis.hset(self._database.key(tenant, "abilities"), agent, abilities.model_dump_json())
        await self._database.redis.publish(self._database.key(tenant, "signals"), "abilities")

    async def abilities(self, catalog: Catalog, agents: Sequence[str]) -> dict[str, Abilities]:
        """Of those whose present code has registered."""
        key = self._database.key(catalog.tenant, "abilities")
        stored = zip(agents, await self._database.redis.hmget(key, agents) if agents else [], strict=True)
        found = {name: Abilities.model_validate_json(each) for name, each in stored if each}
        return {name: each for name, each in found.items() if each.code_version == catalog.agents[name].code_version}

    async def announce(self, tenant: str, gateway: str, seconds: Mapping[str, float]) -> None:
        """Says for how long each seat counts as linked to a gateway."""
        await self._database.run(
            "present", tenant, gateway=gateway, seats={seat: each * 1000 for seat, each in seconds.items()}
        )

    async def present(self, tenant: str) -> set[str]:
        return {each.split()[0].decode() for each in await self._database.run("present", tenant)}

    async def tenants(self) -> dict[str, str]:
        """By namespace."""
        pointers = await self._database.redis.hgetall(self._namespaces)
        return {namespace.decode(): _tenant(pointer) for namespace, pointer in pointers.items()}


def _pointer(catalog: Catalog) -> bytes:
    return f"{catalog.tenant} {digest(catalog.model_dump_json())}".encode()


def _tenant(pointer: bytes) -> str:
    return pointer.split()[0].decode()
