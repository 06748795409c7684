"""Stores the archives of a namespace's skills by their digests."""

from collections.abc import Collection, Sequence

from hivelet.gateway.storage.database import Database
from hivelet.gateway.storage.scripts import Script
from hivelet.protocol.files import digest_of

_RETIRED_VERSIONS = 32


class SkillStore:
    def __init__(self, database: Database) -> None:
        self._database = database

    async def keep(self, tenant: str, current: Collection[str], new: Sequence[bytes]) -> list[str]:
        """Stores the `new` archives and drops unused ones. Returns the digests in `current` that are still missing."""
        missing = await self._database.run(
            Script("features/namespaces/lua/keep_skills.lua"),
            tenant,
            *new,
            current=sorted(current),
            new=list(map(digest_of, new)),
            most=_RETIRED_VERSIONS,
        )
        return [digest.decode() for digest in missing]

    async def get(self, tenant: str, digest: str) -> bytes | None:
        found: bytes | None = await self._database.redis.hget(self._database.key(tenant, "skills"), digest)
        return found
