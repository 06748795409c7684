"""Facts and episodes. Each scope has its own shelves, so a search never filters out another's memories."""

import json
import math
from collections.abc import AsyncIterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from hivelet import limits
from hivelet.base.pacing import give_way
from hivelet.base.values import Json, digest
from hivelet.errors import HiveletError, Reason
from hivelet.gateway.core.records.tasks import WorkerInfo
from hivelet.gateway.core.stores.journal import holder_of
from hivelet.gateway.storage.database import Database
from hivelet.gateway.storage.scripts import Script
from hivelet.guardian.audit import AuditRecord
from hivelet.guardian.grants import CallerInfo
from hivelet.protocol.journal import Outcome
from hivelet.protocol.memory import MemoryKind, MemoryRecord
from hivelet.protocol.worker.effects import Effect

RARE = 50
"""A term that more chunks than this have finds none by itself."""
_TERMS_AT_ONCE = 64
_CLAIM_MS = 30_000
_EFFORT = 250
_PAGE = 100


@dataclass(frozen=True)
class Collection:
    scope: tuple[str, str]
    """`agent` or `space`, and its name."""
    user: str
    """A user's key, or empty for what all users share."""
    kind: MemoryKind

    @cached_property
    def id(self) -> str:
        return digest(self.scope, self.user, self.kind)


class Chunk(MemoryRecord):
    """With who stored it: the rules for them also bind each vector that is made later."""

    agent: str
    origin: CallerInfo


@dataclass(frozen=True)
class ChunkMatch:
    stored: bytes
    terms: float
    """Its share of the weight of the query's terms."""
    cosine: float | None
    vector: bytes | None
    """For one that its terms found."""


def _tags(metadata: Mapping[str, Json]) -> list[str]:
    """Digests, so that no text of a user's gets into a filter's expression."""
    return [digest(*pair)[:16] for pair in metadata.items()]


def _memory(id: str) -> str:
    return digest(id)[:24]


class CollectionStore:
    def __init__(self, database: Database) -> None:
        self._database = database
        self._redis, self._key = database.redis, database.key

    async def put(
        self,
        worker: WorkerInfo,
        effect: Effect,
        collection: Collection,
        chunks: Sequence[tuple[Chunk, Sequence[str]]],
        embedder: str,
        audit: AuditRecord,
    ) -> list[str]:
        """Takes one memory's chunks with their terms, and gives the ids of those that need a vector."""
        first, stored = chunks[0][0], []
        for index, (each, terms) in enumerate(chunks):
            id = digest(each.id, index, each.text, each.metadata)[:16]
            stored.append((id, each.model_dump_json(exclude_defaults=True), " ".join(terms)))
            await give_way()
        new = await self._database.run(
            Script("features/memory/lua/put.lua", admits_work=True),
            worker.tenant,
            **holder_of(worker, effect),
            audit=audit,
            collection=collection.id,
            user=collection.user,
            about=json.dumps(dict([collection.scope])),
            embedder=embedder,
            memory=_memory(first.id),
            most=limits.MEMORY_CHUNKS,
            claim_ms=_CLAIM_MS,
            ms=first.expires and math.ceil((first.expires - first.time).total_seconds() * 1000),
            chunks=stored,
            with_terms=_TERMS_AT_ONCE,
        )
        if new == b"full":
            message = f"One scope may have {limits.MEMORY_CHUNKS} chunks. Forget some, or let them expire."
            raise HiveletError(Reason.TOO_LARGE, message)
        # For all chunks, new or not: a gateway may have died here, and the effect is then done again.
        for start in range(_TERMS_AT_ONCE, len(stored), _TERMS_AT_ONCE):
            ids = [each[0] for each in stored[start : start + _TERMS_AT_ONCE]]
            await self._database.run(
                Script("features/memory/lua/add_terms.lua"), worker.tenant, collection=collection.id, chunks=ids
            )
        return [id.decode() for id in new]

    async def remove(
        self, worker: WorkerInfo, effect: Effect, collections: Sequence[Collection], id: str, audit: AuditRecord
    ) -> Outcome:
        where = {
            **holder_of(worker, effect),
            "collections": [collection.id for collection in collections],
            "memory": _memory(id),
        }
        return await Outcome.from_stored(
            await self._database.run(Script("features/memory/lua/forget.lua"), worker.tenant, audit=audit, **where)
        )

    async def unindexed(
        self, tenant: str, collection: str, embedder: str, which: Sequence[str] | int
    ) -> dict[str, Chunk]:
        """Those of some chunks that lack a vector, or so many of any."""
        wanted: dict[str, Any] = {"count" if isinstance(which, int) else "chunks": which}
        found = await self._database.run(
            Script("features/memory/lua/claim_unindexed.lua"),
            tenant,
            collection=collection,
            embedder=embedder,
            claim_ms=_CLAIM_MS,
            **wanted,
        )
        return {id.decode(): Chunk.model_validate_json(stored) for id, stored in found}

    async def index(
        self, tenant: str, collection: str, embedder: str, chunks: Mapping[str, MemoryRecord], vectors: Sequence[bytes]
    ) -> bool:
        """False when the vectors have another size than the shelf's."""
        tagged = [(id, json.dumps({"m": _tags(each.metadata)}) if each.metadata else "") for id, each in chunks.items()]
        return not await self._database.run(
            Script("features/memory/lua/add_vectors.lua", admits_work=True),
            tenant,
            *vectors,
            collection=collection,
            embedder=embedder,
            chunks=tagged,
        )

    async def release(self, tenant: str, collection: str, seconds: float = 0) -> None:
        """Gives up the claim on a shelf that still lacks vectors. Its next turn is in so many seconds, or later."""
        now, _ = await self._redis.time()
        await self._database.write(tenant, "ZADD", ["indexing"], "XX", (now + seconds) * 1000, collection)

    async def expire(self, tenant: str, embedder: str) -> tuple[bool, str | None]:
        more, collection = await self._database.run(
            Script("features/memory/lua/expire.lua"), tenant, embedder=embedder, claim_ms=_CLAIM_MS
        )
        return bool(more), collection and collection.decode()

    async def filled(self, tenant: str, collections: Sequence[Collection]) -> list[Collection]:
        there = await self._redis.smismember(
            self._key(tenant, "shelves"), [collection.id for collection in collections]
        )
        return [collection for collection, is_there in zip(collections, there, strict=True) if is_there]

    async def candidates(
        self,
        tenant: str,
        collection: Collection,
        embedder: str,
        vector: bytes | None,
        terms: Mapping[str, float],
        where: Mapping[str, Json],
        count: int,
    ) -> tuple[list[ChunkMatch], bool]:
        """With whether the vector has another size than the shelf's. Only those by meaning are filtered."""
        rows, misfit = await self._database.run(
            Script("features/memory/lua/search.lua"),
            tenant,
            *([vector] if vector else []),
            collection=collection.id,
            embedder=embedder,
            count=count,
            effort=max(_EFFORT, count),
            rare=RARE,
            by_terms=RARE * len(terms) if where else count,
            terms=list(terms.items()),
            filter=" and ".join(f'"{tag}" in .m' for tag in _tags(where)) or None,
        )
        # Redis gives a similarity from 0, for opposites, to 1.
        found = [
            ChunkMatch(stored, float(share), near and 2 * float(near) - 1, raw) for stored, share, near, raw in rows
        ]
        return found, bool(misfit)

    async def _whole(self, tenant: str, collection: str, memories: Sequence[bytes]) -> list[MemoryRecord]:
        found = []
        for parts in filter(
            None, await self._redis.hmget(self._key(tenant, f"parts:{collection}"), memories) if memories else []
        ):
            if all(stored := await self._redis.hmget(self._key(tenant, f"chunks:{collection}"), parts.split())):
                chunks = [MemoryRecord.model_validate_json(each) for each in stored]
                found.append(chunks[0].model_copy(update={"text": "".join(each.text for each in chunks)}))
        return found

    async def newest(self, tenant: str, collection: Collection, count: int) -> list[MemoryRecord]:
        """The oldest of them first."""
        memories = await self._redis.zrange(self._key(tenant, f"order:{collection.id}"), -count, -1)
        return await self._whole(tenant, collection.id, memories)

    async def export(self, tenant: str, user: str) -> AsyncIterator[tuple[dict[str, str], MemoryRecord]]:
        """Each memory in one piece, with its agent or its space."""
        for collection in sorted(
            each.decode() for each in await self._redis.smembers(self._key(tenant, f"shelves:{user}"))
        ):
            about, after = (
                json.loads(await self._redis.hget(self._key(tenant, f"shelf:{collection}"), "about") or "{}"),
                0,
            )
            order = self._key(tenant, f"order:{collection}")
            while page := await self._redis.zrangebyscore(order, f"({after}", "+inf", 0, _PAGE, withscores=True):
                for each in await self._whole(tenant, collection, [memory for memory, _ in page]):
                    yield about, each
                after = int(page[-1][1])

    async def purge(self, tenant: str, user: str, audit: AuditRecord) -> tuple[int, int]:
        """All that is a user's: gives the number of memories, and of conversations."""
        memories, conversations, more = await self._database.run(
            Script("features/memory/lua/forget_user.lua"), tenant, audit=audit, user=user
        )
        while more:
            _, further, more = await self._database.run(
                Script("features/memory/lua/forget_user.lua"), tenant, user=user
            )
            conversations += further
        return memories, conversations
