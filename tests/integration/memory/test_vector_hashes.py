"""Memories on a server without vector sets, whose vectors the gateway searches itself."""

from contextlib import nullcontext

import numpy
import pytest

from hivelet import limits
from hivelet.gateway.core.engine import Engine, EngineConfig
from hivelet.gateway.features.embeddings.vectors import packed
from hivelet.gateway.features.memory.stores.vector_hashes import VectorHashes
from hivelet.gateway.features.namespaces.stores.backups import BackupStore
from tests.integration.memory.test_memory import do, found, keeper
from tests.support.backups import BACKUP_ID
from tests.support.servers.programs import VALKEY
from tests.support.servers.stores import DURABLE, REDIS, store


@pytest.mark.parametrize("room", [limits.VECTOR_CACHE_BYTES, 50_000], ids=["cached", "too large for the cache"])
async def test_the_nearest_are_found_through_changes_and_filters(bench, monkeypatch, room):
    monkeypatch.setattr(limits, "VECTOR_CACHE_BYTES", room)
    dice, database, stored = numpy.random.default_rng(1), bench.engine.database, {}
    hashes, key = VectorHashes(database), database.key("t", "vectors:s")
    for revision in range(6):
        new = {f"{revision}-{number}": vector for number, vector in enumerate(packed(dice.normal(size=(300, 64))))}
        tagged = {id: (b'{"m": ["odd"]}' if int(id[-1]) % 2 else b"") + b"\n" + vector for id, vector in new.items()}
        await database.redis.hset(key, mapping=tagged)
        stored |= new
        for id in dice.choice(list(stored), 2, replace=False).tolist():
            del stored[id]
            await database.redis.hdel(key, id)
        for tags in ([], ["odd"], ["absent"]):
            (query,) = packed(dice.normal(size=(1, 64)))
            passing = [id for id in stored if not tags or (tags == ["odd"] and int(id[-1]) % 2)]
            passing.sort(
                key=lambda id, query=query: -numpy.frombuffer(stored[id], "<f4") @ numpy.frombuffer(query, "<f4")
            )
            near = await hashes.nearest(key, "embedder", b"%d" % revision, query, tags, 5)
            assert set(passing[:5]) <= set(near) <= set(passing[:30])


@pytest.mark.own_redis
@pytest.mark.usefixtures("embedder")
@pytest.mark.parametrize(("first", "second"), [(REDIS, VALKEY), (VALKEY, REDIS), (VALKEY, "redis-server=7.4")])
async def test_memories_move_to_another_kind_of_server(start, tmp_path, monkeypatch, first, second):
    monkeypatch.setattr("hivelet.local.platform._own", lambda folder: nullcontext("hivelet"))
    async with store(tmp_path, *DURABLE, package=first) as old, store(tmp_path, *DURABLE, package=second) as new:
        monkeypatch.setenv("HIVELET_REDIS_URL", old)
        async with start(keeper()) as hive:
            await do(hive, "remember", "I am vegetarian.", metadata={"about": "food"})
            await do(hive, "remember", "I drive a red Volvo.", id="car")
            before = await do(hive, "search", "Which meals suit me?")
            frames = [each async for each in BackupStore(hive.started.gateway.engine.database).frames("default")]

        monkeypatch.setenv("HIVELET_REDIS_URL", new)
        backups = BackupStore(database := Engine(EngineConfig(new)).database)
        await backups.begin("default", "default")
        for number, frame in enumerate(frames, 1):
            await backups.replay("default", number, frame)
        await backups.finish("default", BACKUP_ID)
        await database.redis.delete(database.key("default", "archived"))
        await database.close()

        async with start(keeper()) as hive:
            after = await do(hive, "search", "Which meals suit me?")
            assert [each["score"] for each in after] == pytest.approx([each["score"] for each in before], abs=0.001)
            assert await found(hive, "My vehicle", where={"about": "food"}) == ["I am vegetarian."]
            await do(hive, "forget", "car")
            await do(hive, "remember", "I ride a bicycle.")
            assert await found(hive, "My vehicle") == ["I ride a bicycle.", "I am vegetarian."]
