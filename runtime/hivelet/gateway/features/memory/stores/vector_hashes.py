"""Searches the vectors that a server without vector sets, such as Valkey, keeps in a hash.

The gateway keeps a copy with one byte for each number, and compares the query with all of it. That finds the
candidates, whose scores then come from their exact vectors.
"""

import asyncio
import heapq
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any
from weakref import WeakValueDictionary

from cachetools import LRUCache

from hivelet import limits
from hivelet.gateway.storage.database import Database

_BLOCK, _IDS_AT_ONCE = 256, 5_000
_SPARE = 10
"""How many more candidates than were asked for make up for the rounding."""


@dataclass(frozen=True)
class _Block:
    """Holds up to `_BLOCK` vectors in NumPy arrays, with a row for each chunk."""

    ids: Any
    attributes: Sequence[bytes]
    numbers: Any
    scales: Any

    @classmethod
    def of(cls, stored: dict[bytes, bytes]) -> "_Block":
        import numpy

        attributes, _, vectors = zip(*(each.partition(b"\n") for each in stored.values()), strict=True)
        matrix = numpy.frombuffer(b"".join(vectors), "<f4").reshape(len(vectors), -1)
        scales = numpy.abs(matrix).max(axis=1) / 127
        return cls(numpy.array(list(stored)), attributes, numpy.rint(matrix / scales[:, None]).astype("i1"), scales)

    @property
    def size(self) -> int:
        return int(self.ids.nbytes + self.numbers.nbytes) + sum(len(each) + 48 for each in self.attributes)


def _best(blocks: Sequence[_Block], vector: bytes, tags: Sequence[bytes], count: int) -> list[tuple[float, bytes]]:
    import numpy

    query = numpy.frombuffer(vector, "<f4")
    # The embedder may have been replaced since the search began.
    if not (blocks := [each for each in blocks if each.numbers.shape[1] == len(query)]):
        return []
    scores = numpy.concatenate([each.numbers @ query * each.scales for each in blocks])
    ids = numpy.concatenate([each.ids for each in blocks])
    if tags:
        passes = [all(tag in found for tag in tags) for each in blocks for found in each.attributes]
        scores, ids = scores[passes], ids[passes]
    best = numpy.argpartition(-scores, count)[:count] if len(scores) > count else slice(None)
    return list(zip(scores[best].tolist(), ids[best].tolist(), strict=True))


def _changes(blocks: Sequence[_Block], stored: set[bytes]) -> tuple[list[_Block], list[bytes]]:
    """Returns the blocks that still hold, and the ids to read. An id is a digest, so its vector never changes."""
    kept = [each for each in blocks if len(each.ids) == _BLOCK and stored.issuperset(each.ids.tolist())]
    return kept, list(stored.difference(*(each.ids.tolist() for each in kept)))


@dataclass
class _Copy:
    revision: bytes | None = None
    """The collection's revision, if the blocks hold all of its vectors."""
    blocks: list[_Block] = field(default_factory=list)
    size: int = 0


class VectorHashes:
    def __init__(self, database: Database) -> None:
        self._database = database
        self._most = limits.VECTOR_CACHE_BYTES
        self._copies: LRUCache[tuple[str, str], _Copy] = LRUCache(self._most, lambda copy: max(copy.size, 1))
        self._locks: WeakValueDictionary[str, asyncio.Lock] = WeakValueDictionary()

    async def _ids(self, key: str) -> set[bytes]:
        found, cursor = set[bytes](), None
        while cursor != 0:
            cursor, page = await self._database.redis.hscan(key, cursor or 0, count=_IDS_AT_ONCE, no_values=True)
            found.update(page)
        return found

    async def nearest(
        self, key: str, embedder: str, revision: bytes, vector: bytes, tags: Sequence[str], count: int
    ) -> list[str]:
        """Returns the ids of a few more than `count` chunks that are nearest to the vector, and have all the tags."""
        wanted, found = (vector, [f'"{tag}"'.encode() for tag in tags], count + _SPARE), []
        async with self._locks.setdefault(key, asyncio.Lock()):
            copy = self._copies.get((key, embedder), _Copy())
            if copy.revision != revision:
                blocks, missing = await asyncio.to_thread(_changes, copy.blocks, await self._ids(key))
                copy = _Copy(revision, blocks, sum(each.size for each in blocks))
                for start in range(0, len(missing), _BLOCK):
                    if (block := await self._read(key, missing[start : start + _BLOCK], len(vector))) is None:
                        continue
                    if copy.size + block.size <= self._most:
                        copy.blocks.append(block)
                        copy.size += block.size
                    else:
                        # What does not fit is read again for each search.
                        copy.revision = None
                        found += _best([block], *wanted)
                self._copies[key, embedder] = copy
        found += await asyncio.to_thread(_best, copy.blocks, *wanted)
        return [id.decode() for _, id in heapq.nlargest(count + _SPARE, found)]

    async def _read(self, key: str, ids: list[bytes], size: int) -> _Block | None:
        values = zip(ids, await self._database.redis.hmget(key, ids), strict=True)
        stored = {id: value for id, value in values if value and len(value) - value.index(b"\n") - 1 == size}
        return _Block.of(stored) if stored else None
