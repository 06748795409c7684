"""Each namespace's catalog, and the list of tenants."""

from collections.abc import Mapping, Sequence

from hivelet.link.chat import Abilities
from hivelet.resources.catalog import Catalog
from hivelet.store.connection import Database
from hivelet.values import digest

# Whoever waits on a run of a deleted namespace gets this long to read how it ended.
_SETTLING_SECONDS = 2
_AGAIN_SECONDS = 60


class CatalogStore:
    def __init__(self, database: Database) -> None:
        self._database = database
        self._namespaces = f"{database.prefix}:namespaces"
        self._abandoned = f"{database.prefix}:abandoned"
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
        database = self._database
        await database.force("SET", database.key(catalog.tenant, "catalog"), catalog.model_dump_json())
        await database.force("HSET", self._namespaces, catalog.namespace, _pointer(catalog))
        await database.redis.publish(database.key(catalog.tenant, "signals"), "catalog")

    async def remove(self, catalog: Catalog) -> None:
        """Its tenant is then `abandoned`."""
        await self._database.force("ZADD", self._abandoned, await self._now() + _SETTLING_SECONDS, catalog.tenant)
        await self._database.redis.hdel(self._namespaces, catalog.namespace)

    async def _now(self) -> int:
        return int((await self._database.redis.time())[0])

    async def abandoned(self) -> list[str]:
        """The tenants that are due to be purged. One whose removal was cut short waits for the retry."""
        due = await self._database.redis.zrangebyscore(self._abandoned, "-inf", await self._now())
        return list({each.decode() for each in due} - set((await self.tenants()).values())) if due else []

    async def purge(self, tenant: str) -> None:
        """A worker that was still linked may write once more, so it takes a look that finds nothing to end this."""
        if await self._database.erase(tenant):
            await self._database.force("ZADD", self._abandoned, await self._now() + _AGAIN_SECONDS, tenant)
        else:
            await self._database.redis.zrem(self._abandoned, tenant)

    async def register(self, tenant: str, agent: str, abilities: Abilities) -> None:
        await self._database.force("HSET", self._database.key(tenant, "abilities"), agent, abilities.model_dump_json())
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
