"""A backup is one moment of a namespace that goes on working, and a restore touches no other."""

import asyncio
import json
import random
import struct
import uuid
import zipfile
from contextlib import aclosing, nullcontext

import httpx
import pytest

from hivelet import HiveletError
from hivelet.cli.commands.backups.backup import references
from hivelet.gateway.core.engine import Engine, EngineConfig
from hivelet.gateway.features.namespaces.stores import backups
from hivelet.gateway.features.namespaces.stores.backups import BackupStore
from hivelet.gateway.storage.scripts import Script
from hivelet.protocol.backups import STATES_PATH, Restore
from hivelet.protocol.credentials import signing
from tests.support.backups import BACKUP_ID, contents, restored
from tests.support.cli import hivelet
from tests.support.engine import call, commit
from tests.support.manifests import agent, profile, resource
from tests.support.waiting import until

ASKED = Restore(uid="uid-new", cluster="here", backup=BACKUP_ID)
NOT_COPIED = (b"catalog", b"origin", b"archived", b"restoring")


@pytest.fixture
async def engine(redis_url):
    """With no background work, so that only the test writes."""
    found = Engine(EngineConfig(redis_url, key_prefix=uuid.uuid4().hex))
    yield found
    await found.database.close()


async def copied(engine, tenant, meanwhile):
    """Asserts that a restore gives just what there was when the last frame was made."""
    store, saved = BackupStore(engine.database), []
    async for frame in store.frames(tenant):
        saved.append(frame)
        if await engine.database.redis.exists(engine.database.key(tenant, "backup")):
            await meanwhile()
    wanted = await contents(engine, tenant)
    await store.begin("copy", "default")
    for number, frame in enumerate(saved, 1):
        # As after a lost reply.
        for _ in range(2):
            await store.replay("copy", number, frame)
    await store.finish("copy", BACKUP_ID)
    found = await contents(engine, "copy")
    assert {name: each for name, each in found.items() if name not in NOT_COPIED} == {
        name: each for name, each in wanted.items() if name not in NOT_COPIED
    }
    return saved


@pytest.mark.parametrize("seed", range(2))
async def test_a_backup_is_one_moment_whatever_is_written_meanwhile(engine, monkeypatch, seed, request):
    monkeypatch.setattr(backups, "_FRAME_BYTES", 150_000)
    dice, entries = random.Random(seed), iter(range(1, 10**6))
    appending = asyncio.Lock()

    async def change():
        member, number, own = f"m\0é{dice.randrange(600)}", dice.randrange(10**15), dice.choice("aaaaaabc")
        common = [
            ("HSET", f"hash:{own}", member, number, "other", number),
            ("HINCRBY", f"hash:{own}", member, 1),
            ("HDEL", f"hash:{own}", member),
            ("SADD", f"set:{own}", member, number),
            ("SREM", f"set:{own}", member),
            ("ZADD", f"zset:{own}", "GT", number / 7, member),
            ("ZREM", f"zset:{own}", member),
            ("RPUSH", f"list:{own}", member, number),
            ("XADD", "stream", f"0-{next(entries)}", "record", member),
            ("SET", f"string:{member}", number, "PX", 600_000),
        ]
        rare = [
            ("ZPOPMIN", f"zset:{own}"),
            ("ZREMRANGEBYSCORE", f"zset:{own}", "-inf", number / 70),
            ("LPOP", f"list:{own}"),
            ("XTRIM", "stream", "MAXLEN", 150),
            ("PEXPIRE", f"{dice.choice(['hash', 'list', 'zset'])}:{own}", 600_000),
            ("PERSIST", f"hash:{own}"),
            ("DEL", f"{dice.choice(['hash', 'set', 'list'])}:{dice.choice('bc')}"),
        ]
        command, name, *rest = dice.choice(rare if dice.random() < 0.1 else common)
        # A stream's ids must rise, and a Redis Cluster's client does not keep concurrent commands in order.
        async with appending if command == "XADD" else nullcontext():
            await engine.database.write("t", command, [name], *rest)

    async def vector():
        """On Valkey, vectors are a hash like the others."""
        chunk, values = f"c{dice.randrange(30)}", [dice.random() for _ in range(4)]
        if request.config.getoption("valkey"):
            return
        await engine.database.write("t", "VREM", ["vectors:s"], chunk)
        if dice.random() < 0.8:
            await engine.database.write("t", "HSET", ["chunks:s"], chunk, "{}")
            blob = b"".join(map(struct.Struct("<f").pack, values))
            words = [b"FP32", blob, chunk.encode(), b"NOQUANT", b"SETATTR", dice.choice([b"", b'{"m": 1}'])]
            await engine.database.run(Script("storage/lua/write.lua"), "t", *words, command="VADD", names=["vectors:s"])

    async def meanwhile():
        await asyncio.gather(*(change() for _ in range(20)))
        await vector()

    for _ in range(200):
        await meanwhile()
    assert len(await copied(engine, "t", meanwhile)) > 20


async def test_a_key_whose_life_is_extended_during_a_backup_is_restored(engine):
    write, lives = engine.database.write, iter([600_000])
    await write("t", "RPUSH", ["thread:1"], "hello")
    await write("t", "PEXPIRE", ["thread:1"], 1_000)
    saved = []
    async for frame in BackupStore(engine.database).frames("t"):
        saved.append(frame)
        if b"hello" in frame:
            await write("t", "PEXPIRE", ["thread:1"], next(lives))
    await write("t", "SET", ["clock"], 1, "PX", 1_000)

    async def first_life_is_over():
        return not await engine.database.redis.exists(engine.database.key("t", "clock"))

    await until(first_life_is_over)
    await BackupStore(engine.database).begin("copy", "default")
    for number, frame in enumerate(saved, 1):
        await BackupStore(engine.database).replay("copy", number, frame)
    await BackupStore(engine.database).finish("copy", BACKUP_ID)
    assert (await contents(engine, "copy"))[b"thread:1"][0] == [b"hello"]


async def test_a_large_key_is_copied_in_bounded_steps(engine):
    part = random.Random(0).randbytes(1 << 20)
    await engine.database.redis.hset(
        engine.database.key("t", "files:r"), mapping=dict.fromkeys(map(str, range(20)), part)
    )
    assert max(map(len, await copied(engine, "t", lambda: asyncio.sleep(0)))) < 4 << 20


async def test_runs_that_move_during_a_backup_go_on_from_its_moment(bench, monkeypatch):
    monkeypatch.setattr(backups, "_FRAME_BYTES", 100_000)
    saved, leases = [], []

    async def work():
        await bench.submit()
        leases.append(lease := await bench.take())
        await bench.perform(commit(lease, len(leases)))
        await bench.perform(call(lease, key="1"))

    for _ in range(5):
        await work()
    async for frame in bench.gateway.administration.backup("default"):
        saved.append(frame)
        if len(saved) < 8:
            await work()
    late = await bench.submit()
    await restored(bench.gateway, saved, uid="uid-1")
    bench.catalog = bench.catalog.model_copy(update={"tenant": (await bench.engine.catalogs.get("default")).tenant})
    bench.runs = type(bench.runs)(bench.engine, bench.catalog)
    assert [await bench.states(lease.task) for lease in leases] == [["running", "queued"]] * 12
    assert await bench.runs.find(late) is None


async def test_a_second_backup_waits_for_the_first_unless_that_was_given_up(engine):
    async with aclosing(BackupStore(engine.database).frames("t")) as first:
        await anext(first)
        with pytest.raises(HiveletError, match="Another backup"):
            await anext(BackupStore(engine.database).frames("t"))
        await anext(first)
    assert [frame async for frame in BackupStore(engine.database).frames("t")]


async def test_a_download_that_is_given_up_does_not_hold_up_the_next(start, monkeypatch):
    monkeypatch.setattr(backups, "_FRAME_BYTES", 1)
    async with start(agent("a", "@agent.task\nasync def main(ctx): pass")) as hive, httpx.AsyncClient() as http:
        database, owner = (
            hive.started.gateway.engine.database,
            {"Authorization": f"Bearer {hive.started.tokens.owner_token}"},
        )
        await database.redis.rpush(database.key("default", "long"), *range(100_000))
        async with http.stream("GET", f"{hive.started.url}{STATES_PATH}/default/backup", headers=owner) as reply:
            await anext(reply.aiter_raw())
            assert await database.redis.exists(database.key("default", "backup"))

        async def ended():
            return not await database.redis.exists(database.key("default", "backup"))

        await until(ended, seconds=20)


async def test_a_backup_that_stalls_fails_and_is_not_saved_with_a_gap(engine):
    frames = BackupStore(engine.database).frames("t")
    await anext(frames)
    await engine.database.redis.pexpire(engine.database.key("t", "backup"), 0)
    with pytest.raises(HiveletError, match="interrupted"):
        await anext(frames)


async def test_an_unfinished_restore_changes_nothing_and_is_purged(bench):
    engine, states, id = bench.engine, bench.gateway.administration, await bench.submit()
    frames = [frame async for frame in BackupStore(engine.database).frames("uid-1")]
    tenant = await states.begin_restore("default", ASKED)
    with pytest.raises(HiveletError, match="lost a part"):
        await states.restore_keys("default", tenant, 2, frames[1])
    with pytest.raises(HiveletError, match="damaged"):
        await states.restore_keys("default", tenant, 1, b"\x91\x92\xa8FLUSHALL\xa0")
    with pytest.raises(HiveletError, match="lost a part"):
        await states.restore_keys("default", "uid-1", 1, frames[1])
    for number, frame in enumerate(frames[:-1], 1):
        await states.restore_keys("default", tenant, number, frame)
    with pytest.raises(HiveletError, match="damaged"):
        await states.end_restore("default", tenant, ASKED)
    await bench.gateway.administration.archive_store.abandon(tenant, 0)

    async def purged():
        return not await engine.database.redis.keys(engine.database.key(tenant, "*"))

    await until(purged)
    assert await bench.states(id) == ["queued"]


async def test_the_same_backup_is_not_restored_twice_unless_that_is_asked_for(bench):
    saved = [frame async for frame in bench.gateway.administration.backup("default")]
    first = await restored(bench.gateway, saved)
    assert await bench.gateway.administration.begin_restore("default", ASKED) is None
    assert await restored(bench.gateway, saved) != first


def test_a_backup_takes_every_secret_and_config_map_that_a_resource_names():
    def key(name):
        return {"name": name, "key": "k"}

    env = [
        {"name": "A", "valueFrom": {"secretKeyRef": key("env")}},
        {"name": "B", "valueFrom": {"configMapKeyRef": key("settings")}},
    ]
    volumes = [{"name": "v", "secret": {"secretName": "mounted"}}]
    code = {"module": "a:agent", "configMap": "code"}
    resources = [
        resource("Agent", "a", code=code, env=env, podTemplate={"spec": {"volumes": volumes}}),
        profile("https://models.example.com", model={"apiKeySecret": key("provider")}),
        resource("Run", "r", agent="a", files=[{"configMap": "data"}]),
    ]
    assert references(resources) == {
        *(("Secret", name) for name in ("env", "mounted", "provider")),
        *(("ConfigMap", name) for name in ("code", "settings", "data")),
    }


def test_restored_keys_join_the_clusters_own_and_a_retired_one_never_signs_again():
    old, new = signing.rotated({}, 0, 86_400), signing.rotated({}, 1_000, 86_400)

    def counts(now, private):
        files = signing.merged(new, old, now, private=private)
        return [len(json.loads(files[name])) for name in (signing.PRIVATE, signing.PUBLIC)]

    assert [counts(1_001, True), counts(1_001, False), counts(10_000, True)] == [[2, 2], [1, 2], [1, 2]]
    assert signing.merged(new, new, 1_001, private=True) == new


async def test_a_file_that_is_no_whole_backup_is_refused_before_any_cluster_is_asked(tmp_path):
    (tmp_path / "state.rdb").write_bytes(b"REDIS0012")
    with zipfile.ZipFile(tmp_path / "newer.zip", "w") as opened:
        opened.writestr("backup.json", '{"format": 2}')
    (tmp_path / "flipped.zip").write_bytes((tmp_path / "newer.zip").read_bytes().replace(b": 2}", b": 1}"))
    said = {"state.rdb": "snapshot of Redis", "newer.zip": "format 2", "flipped.zip": "damaged", "absent": "No such"}
    for done, words in zip(
        await asyncio.gather(*(hivelet("restore", tmp_path / name) for name in said)), said.values(), strict=True
    ):
        assert (done.status, words in done.err) == (2, True), done.err
