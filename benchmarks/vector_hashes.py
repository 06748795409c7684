"""Measures the gateway's own search of vectors, which it does on Valkey. Pass the URL of an empty server."""

import asyncio
import statistics
import sys
import time
import uuid

import numpy

from hivelet.gateway.features.embeddings.vectors import packed
from hivelet.gateway.features.memory.stores.vector_hashes import VectorHashes
from hivelet.gateway.storage.client import connect
from hivelet.gateway.storage.database import Database

SIZES, NUMBERS, BATCH, QUERIES, BEST = (10_000, 100_000, 250_000), 384, 1_000, 50, 10


async def main(url: str) -> None:
    database, draw = Database(connect(url, None, None), uuid.uuid4().hex), numpy.random.default_rng(0)
    key, stored = database.key("t", "vectors:s"), list[bytes]()

    async def add(count: int) -> None:
        new = dict(enumerate(packed(draw.normal(size=(count, NUMBERS))), len(stored)))
        await database.redis.hset(key, mapping={f"{id:016}": b"\n" + vector for id, vector in new.items()})
        stored.extend(new.values())

    async def search(hashes: VectorHashes, query: bytes) -> tuple[float, list[str]]:
        begun = time.perf_counter()
        found = await hashes.nearest(key, "e", b"%d" % len(stored), query, [], BEST)
        return (time.perf_counter() - begun) * 1000, found

    for size in SIZES:
        while len(stored) < size:
            await add(min(BATCH, size - len(stored)))
        hashes, queries = VectorHashes(database), packed(draw.normal(size=(QUERIES, NUMBERS)))
        first, _ = await search(hashes, queries[0])
        times, found = zip(*[await search(hashes, each) for each in queries], strict=True)
        matrix, asked = (numpy.frombuffer(b"".join(each), "<f4").reshape(-1, NUMBERS) for each in (stored, queries))
        exact = numpy.argsort(-asked @ matrix.T)[:, :BEST]
        share = statistics.mean(len({*best} & {*map(int, ids)}) / BEST for best, ids in zip(exact, found, strict=True))
        changed = []
        for query in queries[:10]:
            await add(1)
            changed.append((await search(hashes, query))[0])
        usual, after = statistics.median(times), statistics.median(changed)
        print(f"{size}: first {first:.0f} ms, median {usual:.0f}, after a change {after:.0f}, {share:.1%} of the best")
    await database.erase()
    await database.close()


if __name__ == "__main__":
    asyncio.run(main(sys.argv[1]))
