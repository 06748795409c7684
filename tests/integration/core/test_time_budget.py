"""`budget.seconds` counts neither the queue behind workers that are at work, nor the wait for a person."""

import asyncio

import pytest

from hivelet.gateway.core import timers
from tests.support.engine import call
from tests.support.manifests import agent


async def seconds_left(bench, lease, *worker):
    return (await bench.engine.tasks.snapshot(bench.worker(*worker), lease)).seconds_left


async def test_time_behind_a_working_worker_is_not_the_runs_and_time_with_no_worker_is(bench):
    await bench.publish(agent("a", budget={"seconds": 2}), agent("b", budget={"seconds": 2}))
    _, behind, stuck = await bench.submit(), await bench.submit(), await bench.submit("b")
    await bench.take()
    assert (await bench.runs.until_halted(stuck)).outcome.error.reason == "DeadlineExceeded"
    assert await bench.states(behind) == ["queued"]
    assert await seconds_left(bench, await bench.take()) > 1


async def test_a_childs_own_time_starts_when_a_worker_takes_it(bench):
    await bench.publish(agent("a", agents=["b"]), agent("b", budget={"seconds": 2}))
    id = await bench.submit()
    root = await bench.take()
    for key in "01":
        await bench.perform(call(root, key=key))
    await bench.take("b")
    await asyncio.sleep(2.1)
    await timers.tick(bench.engine, bench.catalog.tenant)
    assert await bench.states(id) == ["running", "failed", "queued"]
    assert await seconds_left(bench, await bench.take("b"), "b") > 1


CONSUMES = """
@agent.task
async def main(ctx):
    queue = asyncio.Queue()

    async def produce():
        await queue.put(await ctx.ask("Which?"))

    producing = asyncio.create_task(produce())
    answer = await queue.get()
    if answer == "hang":
        await asyncio.sleep(600)
    return answer
"""


@pytest.mark.parametrize(("answer", "reason"), [("This.", None), ("hang", "DeadlineExceeded")])
async def test_the_clock_stops_for_a_question_that_feeds_a_queue_and_goes_on_after_it(start, answer, reason):
    async with start(agent("a", CONSUMES, budget={"seconds": 3})) as hive:
        id = await hive.submit("a")
        await hive.question(id)
        await asyncio.sleep(3.5)
        run = await hive.reply(id, answer)
        assert (run.error and run.error.reason, run.result) == (reason, None if reason else answer)
