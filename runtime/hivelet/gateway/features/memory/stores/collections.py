"""Stores facts and episodes in collections, which the Redis keys call shelves.

Each scope has its own collections, so a search never has to filter out another scope's memories.
"""

import json
import math
from collections.abc import AsyncIterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

from hivelet import limits
from hivelet.base.pacing import yield_if_slow
from hivelet.base.values import Json, digest
from hivelet.errors import HiveletError, Reason
from hivelet.gateway.core.records.tasks import WorkerInfo
from hivelet.gateway.core.stores.journal import holder_of
from hivelet.gateway.features.memory.stores.vector_hashes import VectorHashes
from hivelet.gateway.storage.database import Database
from hivelet.gateway.storage.scripts import Script
from hivelet.guardian.audit import AuditRecord
from hivelet.guardian.grants import CallerInfo
from hivelet.protocol.journal import Outcome
from hivelet.protocol.memory import MEMORY_PARTS, MemoryKind, MemoryRecord
from hivelet.protocol.worker.effects import Effect, Remember

RARE = 50
"""The most chunks that a term may occur in and still select candidates by itself."""
_TERMS_AT_ONCE = 64
_CLAIM_MS = 30_000
_EFFORT = 250
"""The search effort of a vector search, which Redis calls EF."""
_PAGE = 100


@dataclass(frozen=True)
class Collection:
    """Identifies the memories of one kind that one scope keeps for one user, or for all users."""

    scope: tuple[str, str]
    """The kind of scope, which is `agent` or `space`, and its name."""
    user: str
    """A user's key, or an empty string for the memories that all users share."""
    kind: MemoryKind

    @cached_property
    def id(self) -> str:
        return digest(self.scope, self.user, self.kind)


class Chunk(MemoryRecord):
    """Holds one piece of a memory, and who stored it.

    The rules for that author also apply whenever the chunk is embedded later.
    """

    agent: str
    origin: CallerInfo


@dataclass(frozen=True)
class ChunkMatch:
    """Holds a chunk that a search found, with the figures that its score is computed from."""

    stored: bytes
    """The chunk's JSON."""
    terms: float
    """The chunk's share of the total weight of the query's terms."""
    cosine: float | None
    """The chunk's cosine similarity to the query, if the vector search found it."""
    vector: bytes | None
    """The chunk's vector, if the server has not compared it with the query."""


def _tags(metadata: Mapping[str, Json]) -> list[str]:
    """Returns a digest of each metadata entry, so that no user's text becomes part of a filter expression."""
    return [digest(*pair)[:16] for pair in metadata.items()]


def _memory_key(id: str, part: int = 0) -> str:
    """Returns the name under which a memory is stored. Each part of a long document is a memory of its own."""
    return (digest(id, part) if part else digest(id))[:24]


class CollectionStore:
    def __init__(self, database: Database) -> None:
        self._database = database
        self._redis, self._key = database.redis, database.key
        self._hashes = VectorHashes(database)

    async def put(
        self,
        worker: WorkerInfo,
        effect: Remember,
        collection: Collection,
        chunks: Sequence[tuple[Chunk, Sequence[str]]],
        embedder: str,
        audit: AuditRecord,
    ) -> list[str]:
        """Stores one memory from its chunks and their terms, and returns the ids of the chunks that need a vector."""
        first, stored = chunks[0][0], []
        for index, (each, terms) in enumerate(chunks):
            id = digest(each.id, [effect.part, index] if effect.part else index, each.text, each.metadata)[:16]
            stored.append((id, each.model_dump_json(exclude_defaults=True), " ".join(terms)))
            await yield_if_slow()
        new = await self._database.run(
            Script("features/memory/lua/put.lua", admits_work=True),
            worker.tenant,
            **holder_of(worker, effect),
            audit=audit,
            collection=collection.id,
            user=collection.user,
            about=json.dumps(dict([collection.scope])),
            embedder=embedder,
            memory=_memory_key(first.id, effect.part),
            most=limits.MEMORY_CHUNKS,
            claim_ms=_CLAIM_MS,
            ms=first.expires and math.ceil((first.expires - first.time).total_seconds() * 1000),
            chunks=stored,
            with_terms=_TERMS_AT_ONCE,
        )
        if new == b"full":
            message = f"One scope may have {limits.MEMORY_CHUNKS} chunks. Forget some, or let them expire."
            raise HiveletError(Reason.TOO_LARGE, message)
        # This covers all chunks and not only new ones, because the effect is repeated if a gateway dies here.
        for start in range(_TERMS_AT_ONCE, len(stored), _TERMS_AT_ONCE):
            ids = [each[0] for each in stored[start : start + _TERMS_AT_ONCE]]
            await self._database.run(
                Script("features/memory/lua/add_terms.lua"), worker.tenant, collection=collection.id, chunks=ids
            )
        if effect.id and not effect.part:
            await self._remove_parts(worker, effect, collection, effect.id, effect.parts)
        return [id.decode() for id in new]

    async def _remove_parts(
        self, worker: WorkerInfo, effect: Effect, collection: Collection, id: str, first: int
    ) -> None:
        """Deletes the parts of a long document from `first` on. Deleting them all in one script would block Redis."""
        memories = [_memory_key(id, part) for part in range(first, MEMORY_PARTS)]
        while memories and await self._database.run(
            Script("features/memory/lua/forget_part.lua"),
            worker.tenant,
            **holder_of(worker, effect),
            collection=collection.id,
            memories=memories,
        ):
            pass

    async def remove(
        self, worker: WorkerInfo, effect: Effect, collections: Sequence[Collection], id: str, audit: AuditRecord
    ) -> Outcome:
        for collection in collections:
            if collection.kind == "fact":
                await self._remove_parts(worker, effect, collection, id, 1)
        where = {
            **holder_of(worker, effect),
            "collections": [collection.id for collection in collections],
            "memory": _memory_key(id),
        }
        return await Outcome.from_stored(
            await self._database.run(Script("features/memory/lua/forget.lua"), worker.tenant, audit=audit, **where)
        )

    async def unindexed(
        self, tenant: str, collection: str, embedder: str, which: Sequence[str] | int
    ) -> dict[str, Chunk]:
        """Claims a collection, and returns chunks of it that lack a vector.

        `which` is either the ids of the chunks to consider, or the number of chunks to pick at random.
        """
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
        """Stores the vectors of chunks. Returns False if their size differs from that of the collection's vectors."""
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
        """Releases the claim on a collection that still lacks vectors. It may be claimed again after `seconds`."""
        now, _ = await self._redis.time()
        await self._database.write(tenant, "ZADD", ["indexing"], "XX", (now + seconds) * 1000, collection)

    async def expire(self, tenant: str, embedder: str) -> tuple[bool, str | None]:
        """Deletes a batch of expired memories, and claims a collection that lacks vectors.

        Returns whether more memories may have expired, and the id of the claimed collection, if any.
        """
        more, collection = await self._database.run(
            Script("features/memory/lua/expire.lua"), tenant, embedder=embedder, claim_ms=_CLAIM_MS
        )
        return bool(more), collection and collection.decode()

    async def non_empty(self, tenant: str, collections: Sequence[Collection]) -> list[Collection]:
        """Returns those of the collections that hold any memories."""
        exists = await self._redis.smismember(
            self._key(tenant, "shelves"), [collection.id for collection in collections]
        )
        return [collection for collection, has_memories in zip(collections, exists, strict=True) if has_memories]

    async def candidates(
        self,
        tenant: str,
        collection: Collection,
        embedder: str,
        vector: bytes,
        terms: Mapping[str, float],
        where: Mapping[str, Json],
        count: int,
    ) -> tuple[list[ChunkMatch], bool]:
        """Returns the chunks that may match a query, and whether `vector` has the wrong size for the collection.

        `where` filters only the chunks that the vector search finds, and not those that their terms find.
        """
        search = partial(
            self._database.run,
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
        if isinstance(reply := await search(), bytes):
            key = self._key(tenant, f"vectors:{collection.id}")
            reply = await search(nearest=await self._hashes.nearest(key, embedder, reply, vector, _tags(where), count))
        rows, wrong_size = reply
        # Redis scales the similarity from 0, for opposite vectors, to 1. A cosine runs from -1 to 1.
        found = [
            ChunkMatch(stored, float(share), similarity and 2 * float(similarity) - 1, raw)
            for stored, share, similarity, raw in rows
        ]
        return found, bool(wrong_size)

    async def _join_chunks(self, tenant: str, collection: str, memories: Sequence[bytes]) -> list[MemoryRecord]:
        found = []
        for parts in filter(
            None, await self._redis.hmget(self._key(tenant, f"parts:{collection}"), memories) if memories else []
        ):
            if all(stored := await self._redis.hmget(self._key(tenant, f"chunks:{collection}"), parts.split())):
                chunks = [MemoryRecord.model_validate_json(each) for each in stored]
                # The page that one chunk names is not the page of the whole.
                last = chunks[-1].metadata
                metadata = {key: value for key, value in chunks[0].metadata.items() if last.get(key) == value}
                text = "".join(each.text for each in chunks)
                found.append(chunks[0].model_copy(update={"text": text, "metadata": metadata}))
        return found

    async def newest(self, tenant: str, collection: Collection, count: int) -> list[MemoryRecord]:
        """Returns the newest `count` memories of a collection, oldest first."""
        memories = await self._redis.zrange(self._key(tenant, f"order:{collection.id}"), -count, -1)
        return await self._join_chunks(tenant, collection.id, memories)

    async def has_any(self, tenant: str, user: str) -> bool:
        return bool(await self._redis.exists(self._key(tenant, f"shelves:{user}")))

    async def export(self, tenant: str, user: str) -> AsyncIterator[tuple[dict[str, str], MemoryRecord]]:
        """Yields each of a user's memories in one piece, together with the agent or the space that it belongs to."""
        for collection in sorted(
            each.decode() for each in await self._redis.smembers(self._key(tenant, f"shelves:{user}"))
        ):
            about, after = (
                json.loads(await self._redis.hget(self._key(tenant, f"shelf:{collection}"), "about") or "{}"),
                0,
            )
            order = self._key(tenant, f"order:{collection}")
            while page := await self._redis.zrangebyscore(order, f"({after}", "+inf", 0, _PAGE, withscores=True):
                for each in await self._join_chunks(tenant, collection, [memory for memory, _ in page]):
                    yield about, each
                after = int(page[-1][1])

    async def purge(self, tenant: str, user: str, audit: AuditRecord) -> tuple[int, int]:
        """Deletes all of a user's data, and returns the number of memories and the number of conversations deleted."""
        memories, conversations, more = await self._database.run(
            Script("features/memory/lua/forget_user.lua"), tenant, audit=audit, user=user
        )
        while more:
            _, further, more = await self._database.run(
                Script("features/memory/lua/forget_user.lua"), tenant, user=user
            )
            conversations += further
        return memories, conversations
