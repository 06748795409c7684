"""A cancel stops the code, and is not reported until it has."""

import pytest

from tests.support.manifests import agent
from tests.support.waiting import until

PAYS = """
def pay():
    try:
        while True:
            note("paid")
            time.sleep(0.05)
    finally:
        print("Stopping.")
        while not Path(os.environ["MARKS"], "go").exists():
            time.sleep(0.01)

async def hands_over():
    await asyncio.to_thread(pay)

async def blocks():
    note("paid")
    time.sleep(600)

@agent.task
async def main(ctx, how: str):
    await ctx.step(globals()[how])
"""
CALLS = """
@agent.task
async def main(ctx):
    await ctx.call("payer", ctx.input)
"""


@pytest.mark.processes
@pytest.mark.parametrize("how", ["pay", "hands_over"])
async def test_a_run_shows_as_running_with_its_output_until_its_childs_thread_has_stopped(start, how):
    async with start(agent("a", CALLS, agents=["payer"]), agent("payer", PAYS)) as hive:
        id = await hive.submit("a", {"how": how})
        await hive.noted("paid")
        await hive.runs.begin_cancel(id, "tester")
        child = (await hive.view(id)).tasks[1].id

        async def stopping():
            return "Stopping." in await hive.output(child)

        await until(stopping)
        paid = len(hive.notes())
        assert [task.state.shown for task in (await hive.view(id)).tasks] == ["working", "working"]
        hive.open("go")
        assert [task.state for task in (await hive.result(id)).tasks] == ["canceled", "canceled"]
        assert len(hive.notes()) == paid


@pytest.mark.processes
async def test_a_cancel_interrupts_a_step_that_blocks_the_loop_and_the_worker_goes_on(start):
    async with start(agent("a", PAYS)) as hive:
        id, worker = await hive.submit("a", {"how": "blocks"}), hive.worker("a")
        await hive.noted("paid")
        await hive.runs.begin_cancel(id, "tester")
        assert (await hive.result(id)).state == "canceled"
        await hive.submit("a", {"how": "pay"})
        await hive.noted("paid", times=2)
        assert hive.worker("a") == worker


async def test_a_try_that_has_timed_out_does_not_go_on_beside_the_next(start):
    code = """
    @step(timeout=0.3)
    def pay():
        try:
            while True:
                time.sleep(0.01)
        finally:
            note("stopped")

    @agent.task
    async def main(ctx):
        try:
            await ctx.step(pay)
        except TimeoutError:
            await gate("go")
    """
    async with start(agent("a", code)) as hive:
        await hive.submit("a")
        await hive.noted("stopped")
        assert hive.notes() == ["stopped"]


async def test_a_cancel_is_true_once_the_worker_has_died(bench):
    id = await bench.submit()
    lease = await bench.take()
    await bench.runs.begin_cancel(id, "tester")
    assert (await bench.states(id), await bench.work().renew([lease])) == (["running"], {lease: True})
    await bench.expire(lease)
    assert await bench.states(id) == ["canceled"]
