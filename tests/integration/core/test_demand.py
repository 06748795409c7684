"""Queues, their bounds, and what the operator is told of them."""

import asyncio
from collections import Counter

import pytest

from hivelet import HiveletError
from hivelet.gateway.core.records.tasks import WorkerInfo
from hivelet.protocol.journal import Failure
from hivelet.protocol.worker.requests import Park
from tests.support.engine import call
from tests.support.manifests import agent, python, swarm
from tests.support.waiting import until


async def test_an_agent_needs_a_replica_for_ten_tasks_and_none_for_those_that_wait(bench):
    await bench.publish(agent("a", agents=["b"], scaling={"min": 0, "max": 3, "idleSeconds": 1}), agent("b"))

    async def needed():
        return (await bench.engine.deployments.needed(bench.catalog, {}))["a"]

    async def none():
        return not await needed()

    assert await none()
    waiting = asyncio.create_task(bench.engine.deployments.needed(bench.catalog, {"a": 0}))
    await bench.submit()
    assert await waiting == {"a": 1}
    await bench.perform(call(lease := await bench.take()))
    assert await bench.work().park(Park(lease=lease, waiting=["0"]))
    await until(none)
    counts = []
    for _ in range(4):
        await asyncio.gather(*(bench.submit() for _ in range(10)))
        counts.append(await needed())
    assert counts == [1, 2, 3, 3]


async def test_only_an_idle_pod_is_retired_and_it_takes_no_task(bench):
    tenant, pool = bench.catalog.tenant, bench.worker().pool
    pods = {name: WorkerInfo("default", tenant, pool, name, name) for name in ("busy", "idle", "spare")}
    await bench.submit()
    assert await bench.claim(pods["busy"], 15)
    assert await bench.engine.demand.retire(tenant, list(pods), 1) == ["idle"]
    await bench.submit()
    assert [bool(await bench.claim(pods[name], 15)) for name in ("idle", "spare")] == [False, True]


async def test_asking_what_a_sleeping_agent_can_do_wakes_it(bench):
    await bench.publish(agent("a", "pass", scaling={"min": 0}))
    asking = asyncio.create_task(bench.engine.catalogs.wait_for_registrations(bench.catalog, ["a"]))
    assert await bench.engine.deployments.needed(bench.catalog, {"a": 0}) == {"a": 1}
    asking.cancel()


async def test_a_task_that_gets_no_pod_says_why_and_fails_with_that(bench):
    await bench.publish(agent("a", agents=["b"], budget={"seconds": 2}), agent("b"))
    id, tenant = await bench.submit(), bench.catalog.tenant
    await bench.perform(call(await bench.take()))
    for why in (Failure.of("Unschedulable", "No node."), None, Failure.of("QuotaExceeded", "No room.")):
        await bench.engine.demand.block(tenant, {"b": why})
        holdup = (await bench.runs.view(id)).holdup
        assert (holdup and holdup.reason) == (why and why.reason)
    error = (await bench.runs.until_halted(id)).outcome.error
    assert (error.reason, error.message) == ("QuotaExceeded", "The time ran out. Task `b` cannot start. No room.")


async def test_a_full_queue_refuses_its_own_target_and_then_its_own_namespace_alone(bench, configure):
    bench.engine.config = configure(queued_tasks=4)(bench.engine.config.redis_url)
    first = [await bench.submit("a") for _ in range(2)]
    with pytest.raises(HiveletError, match="QueueFull: `a` has"):
        await bench.submit("a")
    await bench.submit("a", first[0])
    await asyncio.gather(bench.submit("b"), bench.submit("b"))
    with pytest.raises(HiveletError, match="QueueFull: The namespace has"):
        await bench.submit("team")
    await bench.take()
    assert await bench.submit("team")


@pytest.mark.processes
async def test_each_of_500_runs_is_refused_or_queued_and_then_finished(start, configure):
    configure(queued_tasks=30)
    async with start(swarm(zombies={"max": 5})) as hive:
        plan = [python("wait", f"import os, time\nwhile not os.path.exists('{hive.folder}/go'): time.sleep(0.05)")]
        accepted, refused = [], Counter()
        for _ in range(500):
            try:
                accepted.append(id := await hive.submit("team", plan=plan))
            except HiveletError as error:
                refused[error.reason] += 1
                continue

            async def spawned(id=id):
                return len((await hive.view(id)).tasks) == 2

            await until(spawned)
        assert 15 <= len(accepted) <= 20
        assert refused == {"QueueFull": 500 - len(accepted)}
        assert len(await hive.started.gateway.engine.database.redis.keys("*:task:*")) == 2 * len(accepted)
        assert len(hive.zombies()) <= 5
        assert {(await hive.view(id)).tasks[1].state for id in accepted} <= {"queued", "running"}
        hive.open("go")
        assert {(await hive.result(id)).state for id in accepted} == {"completed"}
