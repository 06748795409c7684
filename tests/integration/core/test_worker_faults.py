"""A step repeats only if its own process died, and one task's fault is not charged to the others."""

import asyncio
import tempfile
from pathlib import Path

import psutil
import pytest
from starlette.exceptions import HTTPException

from hivelet.gateway.api.worker import link
from hivelet.gateway.core import timers
from hivelet.protocol.worker.link import HEARTBEAT_SECONDS
from hivelet.resources.pools import WorkerPool
from tests.support.engine import commit
from tests.support.manifests import ECHO, agent
from tests.support.separate_processes import separate_processes
from tests.support.waiting import until

BLOCKS = """
import ctypes

async def charge():
    note("charge")
    await gate("go")

async def slow():
    note("slow")
    {call}

@agent.task
async def main(ctx):
    await ctx.step(slow if ctx.input else charge)
"""


@pytest.mark.processes
@pytest.mark.parametrize("call", ["time.sleep(9)", "ctypes.PyDLL(None).sleep(9)"], ids=["sleeps", "holds the GIL"])
async def test_a_step_that_blocks_the_loop_costs_no_lease_and_is_named(start, configure, call):
    configure(lease_seconds=6)
    async with start(agent("a", BLOCKS.format(call=call))) as hive:
        ids = [await hive.submit("a") for _ in range(3)]
        await hive.noted("charge", times=3)
        ids.append(await hive.submit("a", {"slow": True}))
        await hive.noted("slow")
        hive.open("go")
        assert [(await hive.result(id)).state for id in ids] == ["completed"] * 4
        assert hive.notes() == ["charge"] * 3 + ["slow"]
        if "time" in call:
            await hive.says("The step `slow` blocks its worker at spec.code.inline:")
            assert "The step `slow` blocks" in await hive.output(ids[-1])


KILLS = """
async def long():
    note("long")
    await gate("go")

@agent.task
async def main(ctx):
    if ctx.input:
        note("kills")
        os._exit(9)
    await ctx.step(long)
"""


@pytest.mark.processes
async def test_only_the_task_that_kills_its_worker_fails(start, configure):
    configure(grace_seconds=0.2)
    async with start(agent("a", KILLS)) as hive:
        others = [await hive.submit("a") for _ in range(10)]
        await hive.noted("long", times=10)
        assert (await hive.run("a", {"kills": True})).error.reason == "WorkerLost"
        hive.open("go")
        assert [(await hive.result(id)).state for id in others] == ["completed"] * 10
        assert hive.notes().count("kills") == 3


async def die(bench, leases, instance):
    await bench.engine.leases.renew(bench.worker("a", instance), leases, 0, closed=0)
    await timers.tick(bench.engine, bench.catalog.tenant)


async def claim(bench, instance):
    return [each.lease for each in await bench.claim(bench.worker("a", instance), 60, 32)]


async def test_a_suspect_runs_apart_until_it_makes_progress_and_fails_only_alone(bench):
    ids = [await bench.submit() for _ in range(3)]
    for instance in "12":
        await die(bench, await claim(bench, instance), instance)
    (first,) = await claim(bench, "3")
    assert (first.task, await claim(bench, "3")) == (ids[2], [])
    await bench.perform(commit(first, 1), "a", "3")
    await bench.finish(first, "a", "3")
    (second,) = await claim(bench, "3")
    # As when it has lasted longer than before.
    await bench.engine.database.redis.delete(bench.engine.database.key(bench.catalog.tenant, "trial:a:3"))
    await die(bench, [second, *await claim(bench, "3")], "3")
    assert [(await bench.states(id))[0] for id in ids] == ["queued", "queued", "completed"]
    await die(bench, await claim(bench, "4"), "4")
    assert [(await bench.states(id))[0] for id in ids] == ["failed", "queued", "completed"]


async def test_an_old_link_that_closes_late_takes_no_lease_from_the_new_one(bench):
    id, work = await bench.submit(), bench.work()
    lease = await bench.take()
    await work.link_opened(1)
    await bench.expire(lease)
    assert await bench.states(id) == ["running"]


async def test_one_namespaces_broken_state_stops_no_timer_of_another(bench, caplog):
    redis, key = bench.engine.database.redis, bench.engine.database.key
    await bench.gateway.publisher.publish(bench.catalog.model_copy(update={"namespace": "broken", "tenant": "broken"}))
    await redis.set(key("broken", "deadlines"), "not a sorted set")
    await until(lambda: "The background work of broken failed" in caplog.text)
    id = await bench.submit()
    await bench.engine.leases.renew(bench.worker(), [await bench.take()], 0, closed=0)

    async def requeued():
        return await bench.states(id) == ["queued"]

    await until(requeued)


WAITS = """
async def charge():
    note("charge")
    await gate("go")

@agent.task
async def main(ctx):
    await ctx.step(charge)
    return "done"
"""


@pytest.mark.timeout(120)
async def test_a_paused_gateway_costs_no_lease_although_another_keeps_the_time(capfd):
    with tempfile.TemporaryDirectory() as scratch:
        async with separate_processes(Path(scratch), agent("a", WAITS)) as hive:
            await hive.start_gateway("b")
            run, notes = await hive.client().send("a", "Wait.", wait=False), hive.folder / "notes"
            await until(notes.exists)
            (paused := psutil.Process(hive.gateways["a"].pid)).suspend()
            await asyncio.sleep(18)
            assert (await hive.client("b").get("a", run.id)).state == "working"
            paused.resume()
            (hive.folder / "go").touch()

            async def result():
                return (await hive.client().get("a", run.id)).result

            assert (await until(result), notes.read_text()) == ("done", "charge\n")
    assert "Redis does not answer" not in capfd.readouterr().err


@pytest.mark.processes
async def test_a_link_closes_when_its_token_is_revoked_and_lasts_when_it_is_renewed(start, monkeypatch):
    monkeypatch.setattr(link, "_RECHECK_SECONDS", 0.05)
    async with start(agent("a", ECHO)) as hive:
        await hive.run("a")
        tokens, token_file = hive.started.tokens, Path(hive.worker("a").cwd(), "token")
        identify, first, seen = tokens.identify, tokens.for_worker("default", WorkerPool.parse("a")), []
        valid = {first, "second"}

        async def checking(token):
            seen.append(token)
            return await identify(first) if token in valid else None

        monkeypatch.setattr(tokens, "identify", checking)
        token_file.write_text("second")
        await until(lambda: "second" in seen, seconds=5 * HEARTBEAT_SECONDS)
        valid.remove(first)
        assert (await hive.run("a")).state == "completed"
        assert not await hive.started.gateway.engine.database.redis.keys("*:link:*")
        valid.clear()
        await hive.says("No link to the gateway")
        assert (await hive.view(await hive.submit("a"))).state == "queued"


async def test_a_worker_whose_token_cannot_be_checked_keeps_its_tasks(start, configure, monkeypatch):
    configure(lease_seconds=4)
    monkeypatch.setattr(link, "_RECHECK_SECONDS", 0.05)
    async with start(agent("a", WAITS)) as hive:
        id, asked = await hive.submit("a"), []
        await hive.noted("charge")

        async def outage(token):
            """The first answer closes the link."""
            asked.append(token)
            if asked[1:]:
                raise HTTPException(503)

        with monkeypatch.context() as patch:
            patch.setattr(hive.started.tokens, "identify", outage)
            await asyncio.sleep(6)
        hive.open("go")
        assert ((await hive.result(id)).result, hive.notes()) == ("done", ["charge"])
