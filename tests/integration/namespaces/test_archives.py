"""A deleted namespace's state is kept, and an administrator gives it back or purges it."""

import asyncio
from dataclasses import replace
from datetime import timedelta

import httpx
import pytest

from hivelet import HiveletError
from hivelet.cli.commands.backups.archives import find_archive
from hivelet.cli.commands.guardian.audit import verify
from hivelet.gateway.app.gateway import new_publisher
from hivelet.gateway.core.runs import Runs
from hivelet.gateway.features.audit.store import AuditStore
from hivelet.gateway.storage.database import NamespaceUnavailable
from hivelet.protocol.backups import STATES_PATH, RestoreTarget
from hivelet.resources.catalog import Catalog
from tests.support.backups import restored
from tests.support.engine import catalog_of, commit
from tests.support.manifests import agent
from tests.support.waiting import until

GONE, NEW = Catalog(namespace="default", tenant=""), RestoreTarget(uid="uid-2", cluster="here")


async def publish(bench, uid, *documents):
    """As the operator does. The bench then works in whichever tenant the namespace has."""
    await bench.gateway.publisher.publish(
        catalog_of(*documents, tenant=uid).model_copy(update={"uid": uid, "cluster": "here"})
    )
    await follow(bench)


async def follow(bench):
    bench.catalog = await bench.engine.catalogs.get("default")
    bench.runs = Runs(bench.engine, bench.catalog)


async def test_a_deleted_namespace_is_kept_for_a_week_and_its_runs_go_on_in_the_new_one(bench):
    states, id = replace(bench.gateway.administration, by="ada"), await bench.submit(files={"a": b"a"})
    lease = await bench.take()
    await bench.gateway.publisher.publish(GONE)
    (archive,) = await states.archives()
    assert (archive.namespace, archive.reason, archive.until - archive.since) == ("default", "deleted", timedelta(7))
    with pytest.raises(NamespaceUnavailable):
        await bench.perform(commit(lease, 1))

    # Before its manifests, which then come one by one.
    await states.restore_archive("default", archive.id, NEW)
    await publish(bench, "uid-2", agent("b"))
    await publish(bench, "uid-2", agent("b"), agent("a"))
    await bench.expire(lease)
    await bench.finish(await bench.take(), value="done")
    assert (await bench.runs.view(id)).outcome.value == "done"
    assert await states.archives() == []
    records = "".join((await AuditStore(bench.engine.database).records(bench.catalog.tenant, 0, 10)).values())
    assert '"caller": "ada", "agent": "", "action": "restore"' in records


async def test_a_caller_that_waits_is_told_when_the_namespace_goes(bench):
    waiting = asyncio.create_task(bench.runs.until_halted(await bench.submit()))
    await bench.take()
    await bench.gateway.publisher.publish(GONE)
    with pytest.raises(NamespaceUnavailable, match="was deleted"):
        await waiting


async def test_the_time_in_an_archive_is_not_on_a_runs_clock(bench):
    engine, id = bench.engine, await bench.submit()
    await bench.take()
    await new_publisher(engine).publish(GONE)
    redis, key = engine.database.redis, engine.database.key
    # Two days pass.
    await redis.decrby(key("uid-1", "archived"), 2 * 86_400_000)
    await redis.hincrby(key("uid-1", f"task:{id}"), "deadline", -2 * 86_400_000)
    await bench.gateway.administration.restore_archive("default", "uid-1", NEW)
    await publish(bench, "uid-2", agent("a"))
    await redis.zadd(key("uid-1", "deadlines"), {id: 0})

    async def looked_at():
        return await redis.zscore(key("uid-1", "deadlines"), id) != 0

    await until(looked_at)
    assert await bench.states(id) == ["running"]


async def test_a_namespace_with_state_of_its_own_is_replaced_only_on_request_and_can_have_it_back(bench):
    states = bench.gateway.administration
    await publish(bench, "uid-1", agent("a"))
    old = await bench.submit()
    await publish(bench, "uid-2", agent("a"))
    new = await bench.submit()
    with pytest.raises(HiveletError, match="--replace"):
        await states.restore_archive("default", find_archive(await states.archives(), "default").id, NEW)
    with pytest.raises(HiveletError, match="no archive"):
        await states.restore_archive("other", "uid-1", NEW)

    for tenant, there, absent in (("uid-1", old, new), ("uid-2", new, old)):
        done = await states.restore_archive("default", tenant, NEW.model_copy(update={"replace": True}))
        assert [(each.id, each.reason) for each in await states.archives()] == [(done.replaced, "replaced")]
        await publish(bench, "uid-2", agent("a"))
        assert (await bench.states(there), await bench.runs.find(absent)) == (["queued"], None)


async def test_a_publish_at_the_same_moment_does_not_undo_a_restore(bench):
    await publish(bench, "uid-1", agent("a"))
    await publish(bench, "uid-2", agent("a"))
    changes = (publish(bench, "uid-2", agent("a", description=str(number))) for number in range(5))
    await asyncio.gather(
        bench.gateway.administration.restore_archive("default", "uid-1", NEW), *changes, return_exceptions=True
    )
    assert (await bench.engine.catalogs.get("default")).tenant == "uid-1"
    assert [each.id for each in await bench.gateway.administration.archive_store.all()] == ["uid-2"]


async def test_a_purge_takes_one_archive_and_is_in_the_new_namespaces_log(bench):
    engine, other = bench.engine, bench.catalog.model_copy(update={"namespace": "other", "tenant": "uid-10"})
    await new_publisher(engine).publish(other)
    await bench.submit(files={"a": b"a"})
    await bench.publish(agent("a"), tenant="uid-2")
    await replace(bench.gateway.administration, by="ada").purge("default", "uid-1")
    with pytest.raises(HiveletError, match="no archive"):
        await bench.gateway.administration.restore_archive("default", "uid-1", NEW)

    async def purged():
        return not await engine.database.redis.keys(engine.database.key("uid-1", "*"))

    await until(purged)
    assert await engine.catalogs.get("other") == other
    assert '"action": "purge", "subject": "uid-1"' in (await AuditStore(engine.database).records("uid-2", 0, 10))[1]


async def test_a_restored_audit_log_goes_on_and_verifies(bench, keys):
    signer = bench.gateway.audit
    await bench.submit()
    await signer.seal("default", "uid-1")
    tenant = await restored(bench.gateway, [frame async for frame in bench.gateway.administration.backup("default")])
    await signer.seal("default", tenant)
    lines, _ = await signer.page(tenant, 0)
    assert (len(lines), verify(lines, keys.every_public_key(), "default", live=False)) == (5, 0)


ASKS = """
@agent.task
async def main(ctx):
    await ctx.step(note, "once")
    return await ctx.ask("Which?")
"""


async def test_workers_move_to_the_restored_state_and_only_an_administrator_restores(start):
    async with start(agent("a", ASKS)) as hive, httpx.AsyncClient(base_url=hive.started.url + STATES_PATH) as http:
        engine, tokens, id = hive.started.gateway.engine, hive.started.tokens, await hive.submit("a")
        await hive.reaches(id, "a", "parked")
        await new_publisher(engine).publish(
            (await engine.catalogs.get("default")).model_copy(update={"tenant": "uid-2", "uid": "uid-2"})
        )
        hive.runs = await hive.started.runs("default")
        await hive.question(await hive.submit("a"))

        for token, status in (("wrong", 401), (tokens.user_token, 403), (tokens.owner_token, 200)):
            body, headers = {**NEW.model_dump(), "replace": True}, {"Authorization": f"Bearer {token}"}
            assert (await http.post("/default/archives/default", json=body, headers=headers)).status_code == status
        hive.runs = await hive.started.runs("default")
        assert (await hive.reply(id, "This.")).result == "This."
        assert hive.notes() == ["once"] * 2
