"""`spec.suspend`. tests/e2e covers its pods."""

import asyncio

import pytest

from tests.support.engine import call
from tests.support.manifests import agent, profile, swarm
from tests.support.waiting import until


@pytest.mark.processes
async def test_suspend_stops_the_tree_its_zombies_and_its_model_calls(start, model):
    hung_up = []

    async def script(request):
        try:
            await asyncio.Future()
        finally:
            hung_up.append(True)

    model.script = script
    plan = [{"id": "own", "instruction": "Go."}, {"id": "member", "agent": "a", "input": {"text": "Go."}}]
    rest = [agent("a"), profile(model.url)]
    async with start(swarm(agents=["a"], zombies={"warm": 1}), *rest) as hive:
        id = await hive.submit("team", plan=plan)
        await until(lambda: len(model.requests) == 2)
        await hive.publish(swarm(agents=["a"], zombies={"warm": 1}, suspend=True), *rest)
        run = await hive.result(id)
        assert (run.error.reason, {task.state for task in run.tasks}) == ("Suspended", {"canceled"})
        await until(lambda: len(hung_up) == 2 and not hive.zombies())
        assert len(await hive.audit(action="cancel", rules=["suspend"])) == 1


async def test_a_suspended_agent_takes_no_work_until_it_is_resumed(bench):
    await bench.submit()
    lease = await bench.take()
    await bench.publish(agent("a", agents=["b"]), agent("b", suspend=True))
    assert (await bench.perform(call(lease))).error.reason == "Suspended"
    assert await bench.states(await bench.submit("b")) == ["rejected"]
    await bench.publish(agent("a", agents=["b"]), agent("b"))
    assert await bench.states(await bench.submit("b")) == ["queued"]
