"""What work costs in scripts, and that idle namespaces cost none."""

import asyncio
from collections import Counter

import pytest

from hivelet import limits
from hivelet.gateway.core.runs import Runs
from hivelet.gateway.core.schedule import DueTenants
from hivelet.gateway.core.submissions import Submission
from hivelet.gateway.features.audit.store import AuditStore
from hivelet.gateway.storage.batching import Batching
from hivelet.gateway.storage.database import NamespaceUnavailable
from tests.support.engine import another_engine, catalog_of, count_scripts, for_tasks, wait
from tests.support.local_mode import TESTER
from tests.support.manifests import ROOT, agent, policy, resource, rule
from tests.support.waiting import until

STEPS = resource("Agent", "a", code={"inline": (ROOT / "benchmarks/peer/ours.py").read_text()})


async def test_three_steps_take_five_scripts_and_all_are_journaled(start, monkeypatch):
    async with start(STEPS) as hive, hive.client() as client:
        await client.send("a", "warm up")
        ran, counts = count_scripts(hive.started.gateway.engine, monkeypatch), []
        for _ in range(10):
            ran.clear()
            run = await client.send("a", "one two")
            counts.append(for_tasks(ran))
        # A signal that comes late costs an extra read now and then.
        assert {"submit": 1, "claim": 1, "commit": 2, "finish": 1} in counts
        assert (run.result, await hive.journal(run.id)) == ({"answer": "ONE-TWO"}, ["step"] * 3)


async def test_an_idle_workers_claim_goes_to_redis_together_with_the_run(start, monkeypatch, shards):
    if shards:
        pytest.skip("A Redis Cluster gets each command by itself.")
    batches, exchange = [], Batching._exchange

    def noted(self, connection, batch):
        batches.append(
            [
                b'"search_line"' in each.args[4] or b'"build"' in each.args[4]
                for each in batch
                if each.args[0] == "EVALSHA"
            ]
        )
        return exchange(self, connection, batch)

    monkeypatch.setattr(Batching, "_exchange", noted)
    async with start(STEPS) as hive:
        await hive.run("a", {"text": "warm up"})
        batches.clear()
        for _ in range(10):
            await hive.run("a", {"text": "one"})
    assert sum(sum(each) == 2 for each in batches) >= 5


async def test_a_run_is_judged_by_the_newest_rules_whatever_the_gateway_has_heard(bench):
    async with another_engine(bench.engine) as other:
        runs = Runs(other, await other.catalogs.get("default"))
        await bench.publish(agent("a"), policy(rule("never", "run")))
        await runs.submit(Submission("late", "a", TESTER, {}))
        assert (await runs.view("late")).state == "rejected"


@pytest.fixture
def only_announcements(monkeypatch):
    """No namespace is looked at in turn, so a gateway finds only what a script has announced."""
    due = DueTenants.due

    def announced(self, now_ms):
        self._in_turn.appendleft("nobody")
        return due(self, now_ms)

    monkeypatch.setattr(DueTenants, "due", announced)


async def test_idle_namespaces_are_left_alone_until_something_is_due(only_announcements, bench, monkeypatch):
    engine, names = bench.engine, [f"n{number}" for number in range(30)]
    ran = count_scripts(engine, monkeypatch)
    for name in names:
        await bench.gateway.publisher.publish(
            catalog_of(agent("a"), tenant=name).model_copy(update={"namespace": name})
        )
    await until(lambda: {("look", name) for name in names} <= set(ran))
    ran.clear()

    # The gateway that sets the timer is gone when it is due.
    async with another_engine(engine) as other:
        bench.engine = other
        bench.gateway, bench.runs = bench.new_gateway(), Runs(other, await other.catalogs.get("default"))
        id = await bench.submit()
        lease = await bench.take()
        assert await bench.perform(wait(lease, seconds=1)) is None
    bench.engine = engine
    await until(lambda: engine.tasks.answered(bench.worker(), lease, ["0"]))
    await bench.finish(lease)

    sealing = asyncio.create_task((bench.new_gateway()).loops["audit seals"]())
    await until(lambda: AuditStore(engine.database).newest_seal(bench.catalog.tenant))
    sealing.cancel()
    await until(lambda: not_listed(bench, id))
    assert {tenant for _, tenant in ran} == {bench.catalog.tenant}


async def not_listed(bench, id):
    return (
        await bench.engine.database.redis.zscore(bench.engine.database.key(bench.catalog.tenant, "started"), id) is None
    )


async def test_a_gateway_hears_only_the_namespaces_that_it_waits_for(bench, shards):
    if shards:
        pytest.skip("A node counts only its own subscribers.")
    database = bench.engine.database

    async def listeners(tenant):
        return (await database.redis.pubsub_numsub(database.key(tenant, "signals")))[0][1]

    with bench.engine.pubsub.watch("one", "topic"):
        await until(lambda: listeners("one"))
        assert (await listeners("two"), await database.redis.pubsub_numpat()) == (0, 0)


async def test_an_idle_worker_learns_at_once_that_its_namespace_was_replaced(bench, monkeypatch):
    ran = count_scripts(bench.engine, monkeypatch)
    with bench.engine.pubsub.watch(bench.catalog.tenant, "subscribed") as watch:
        await watch.changed()
    claiming = asyncio.create_task(bench.work().claim())
    await until(lambda: for_tasks(ran)["claim"])
    await bench.publish(agent("a"), tenant="uid-2")
    await until(claiming.done)
    assert isinstance(claiming.exception(), NamespaceUnavailable)


WIDE = """
@agent.task
async def main(ctx, children: int):
    async def call(number):
        await ctx.step(note, await ctx.call("child", str(number)))

    await asyncio.gather(*map(call, range(children)))
"""
CHILD = """
@agent.task
async def main(ctx, text: str):
    return (await ctx.wait_for("go", subject=text)).subject
"""


@pytest.mark.parametrize("parks", [False, True])
async def test_a_childs_end_costs_the_same_however_many_siblings_it_has(start, monkeypatch, parks):
    children = 60
    monkeypatch.setattr(limits, "STAY_SECONDS", 0 if parks else 10)
    child = agent("child", CHILD, events={"subscribe": ["go"]})
    async with start(agent("a", WIDE, agents=["child"]), child) as hive:
        id = await hive.submit("a", {"children": children})

        async def rests():
            parent, *others = (await hive.view(id)).tasks
            is_idle = await database.redis.hget(database.key("default", f"task:{id}"), "idle")
            has_parked = sum(each.state in ("parked", "completed") for each in others) == children
            return has_parked and (parent.state == "parked" if parks else is_idle)

        database = hive.started.gateway.engine.database
        await until(rests, every=0.2)
        ran, attempts = count_scripts(hive.started.gateway.engine, monkeypatch), (await hive.view(id)).tasks[0].attempts
        await hive.post("go", "7")
        await hive.noted("7")
        await until(rests, every=0.2)
        assert (for_tasks(ran) - Counter(view=1_000)).total() < 20
        assert (await hive.view(id)).tasks[0].attempts == attempts + parks
        for number in range(children):
            await hive.post("go", str(number))
        assert (await hive.result(id)).state == "completed"
        assert sorted(map(int, hive.notes())) == list(range(children))
