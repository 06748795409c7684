"""A long-lived task goes on with a fresh journal."""

import asyncio

import pytest

from hivelet import Agent, HiveletError
from hivelet.protocol.tasks import Lease
from hivelet.protocol.worker.effects import BranchPosition, Checkpoint
from tests.support.engine import HEADER
from tests.support.local_mode import retried
from tests.support.manifests import agent
from tests.support.waiting import until

GO = {"subscribe": ["go", "begin", "stop"]}
COUNTS = """
def add(total, amount):
    assert amount != 13 or Path(os.environ["MARKS"], "fixed").exists()
    note(amount)
    return total + amount

{decorator}
async def main(ctx, total: int = 0):
    event = await ctx.wait_for("go", "stop")
    if event.type == "stop":
        return [total, ctx.input, (ctx.files / "seen").read_text()]
    total = await ctx.step(add, total, event.data)
    with (ctx.files / "seen").open("a") as seen:
        seen.write(await ctx.call("echo", "x"))
    await ctx.continue_as_new(dict(total=total))
"""
ECHO = agent("echo", "@agent.task\nasync def main(text: str):\n    note('child')\n    return text")


async def post_and_park(hive, id, amount):
    before = hive.notes().count("child")
    await hive.post("go", data=amount)
    await hive.noted("child", before + 1)
    await until(lambda: is_parked(hive, id))


async def is_parked(hive, id):
    return (await hive.view(id)).state == "parked" and (await hive.journal(id))[-1] == "wait"


@pytest.mark.parametrize("is_handler", [False, True])
async def test_the_journal_stays_short_and_nothing_is_lost_or_repeated(start, is_handler):
    code = COUNTS.format(decorator='@agent.on("begin")' if is_handler else "@agent.task")
    async with start(agent("a", code, agents=["echo"], events=GO), ECHO) as hive:
        id = (await hive.post("begin"))["a"] if is_handler else await hive.submit("a")
        for amount in (1, 2):
            await post_and_park(hive, id, amount)
            assert await hive.journal(id) == ["checkpoint", "wait"]
        for amount in (3, 3, 4):
            await hive.post("go", data=amount)
        await hive.post("stop")
        assert (await hive.result(id)).result == [13, {"total": 13}, "xxxxx"]
        assert [each for each in hive.notes() if each != "child"] == ["1", "2", "3", "3", "4"]
        assert hive.notes().count("child") == 5


async def test_a_retry_of_the_run_goes_on_from_the_last_input(start):
    async with start(agent("a", COUNTS.format(decorator="@agent.task"), agents=["echo"], events=GO), ECHO) as hive:
        await post_and_park(hive, id := await hive.submit("a"), 1)
        await hive.post("go", data=13)
        failed = await hive.result(id)
        assert failed.state == "failed"
        hive.open("fixed")
        retrying = asyncio.create_task(retried(hive, failed))
        await hive.noted("child", 2)
        again = (await hive.view(id)).retried_as
        await until(lambda: is_parked(hive, again))
        await post_and_park(hive, again, 1)
        await hive.post("stop")
        assert (await retrying).result == [15, {"total": 15}, "xxx"]
        assert [each for each in hive.notes() if each != "child"] == ["1", "13", "1"]


SUMS = """
def add(total, amount):
    assert amount < 10 or Path(os.environ["MARKS"], f"fixed {{amount}}").exists()
    return total + amount

@agent.task
async def main(ctx, total: int = 0):
    while (event := await ctx.wait_for("go", "stop")).type == "go":
        total = await ctx.step(add, total, event.data)
        {then}
    return total
"""
PASSES_ON = "@agent.task\nasync def main(ctx):\n    return await ctx.call('a')"


@pytest.mark.parametrize("target", ["a", "parent"])
@pytest.mark.parametrize("then", ["", "await ctx.continue_as_new(dict(total=total))"])
async def test_a_retry_gets_each_event_that_the_failed_task_had_not_received(start, then, target):
    async with start(agent("a", SUMS.format(then=then), events=GO), agent("parent", PASSES_ON, agents=["a"])) as hive:
        await hive.post("go", data=9)
        await hive.reaches(id := await hive.submit(target), "a", "parked")
        for amount in (1, 10, 2, 100):
            await hive.post("go", data=amount)
        failed = await hive.result(id)
        await hive.post("go", data=3)
        await hive.post("stop")
        for fixed in (None, 10, 100):
            assert failed.state == "failed"
            hive.open(f"fixed {fixed}")
            failed = await retried(hive, failed)
        assert failed.result == 116


async def test_a_retry_gets_no_event_twice_if_the_failed_task_is_of_storage_format_1(start):
    async with start(agent("a", SUMS.format(then=""), events=GO)) as hive:
        id, database = await hive.submit("a"), hive.started.gateway.engine.database
        for amount in (1, 10):
            await hive.post("go", data=amount)
        failed = await hive.result(id)
        assert await database.redis.delete(database.key("default", f"cursors:{id}"))
        hive.open("fixed 10")
        retrying = asyncio.create_task(retried(hive, failed))
        await until(lambda: retry_of(hive, id))
        await hive.post("stop")
        assert (await retrying).result == 11


async def retry_of(hive, id):
    return (await hive.view(id)).retried_as


async def test_a_task_forgets_the_events_that_have_expired(start):
    async with start(agent("a", SUMS.format(then="note(total)"), events=GO)) as hive:
        id, database = await hive.submit("a"), hive.started.gateway.engine.database
        for total in range(1, 21):
            await hive.post("go", data=1)
            await hive.noted(str(total))
            await database.redis.delete(*await database.redis.keys(database.key("default", "event:*")))
        assert await database.redis.hlen(database.key("default", f"cursors:{id}")) == 2


async def test_another_try_of_a_handler_goes_on_from_the_last_input(start):
    code = """
    @agent.on("begin", retries=1, backoff=0)
    async def main(ctx, n: int = 0):
        await ctx.step(note, n)
        if n < 2:
            await ctx.continue_as_new({"n": n + 1})
        note("try")
        assert Path(os.environ["MARKS"], "notes").read_text().count("try") == 2
    """
    async with start(agent("a", code, events=GO)) as hive:
        run = await hive.result((await hive.post("begin"))["a"])
        assert (run.state, hive.notes()) == ("completed", ["0", "1", "2", "try", "try"])


async def test_unfinished_children_and_waits_end_and_cannot_touch_the_new_journal(start):
    code = """
    @agent.task
    async def slow(ctx):
        note("slow")
        await ctx.sleep(1_000)

    @agent.task
    async def main(ctx, again: bool = False):
        if again:
            return await ctx.ask("Second?")
        asyncio.create_task(ctx.ask("First?"))
        calling = ctx.call("a", task="slow")
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(None) as timeout:
                asyncio.create_task(gate("go")).add_done_callback(lambda _: timeout.reschedule(0))
                await calling
        async with asyncio.TaskGroup():
            await ctx.continue_as_new({"again": True})

    import contextlib
    """
    async with start(agent("a", code, agents=["a"])) as hive:
        await hive.question(id := await hive.submit("a"))
        await hive.noted("slow")
        hive.open("go")

        async def asks_again():
            view = await hive.view(id)
            return [each.text for each in view.questions] == ["Second?"] and view.state == "parked"

        await until(asks_again)
        run = await hive.reply(id, "Yes")
        assert (run.result, [task.state for task in run.tasks]) == ("Yes", ["completed", "canceled"])


def test_it_passes_the_replay_check_and_is_refused_inside_a_step(hive):
    own = Agent()

    @own.task
    async def main(ctx, n: int = 0):
        await ctx.progress(str(n))
        return n if n == 3 else await ctx.continue_as_new({"n": n + 1})

    @own.task
    async def inside(ctx):
        async def step():
            await ctx.continue_as_new()

        await ctx.step(step)

    hive.start(agents={"a": own})
    assert (hive.run("a").result, hive.run("a").progress) == (3, ["0", "1", "2", "3"])
    assert hive.run("a", task="inside").error.reason == "InvalidCode"


async def test_a_zombie_cannot_empty_its_journal(bench):
    lease, position = Lease(task="any", fence=1), BranchPosition(effects=1, forks=0)
    with pytest.raises(HiveletError, match="may not remove the record"):
        await bench.perform(Checkpoint(lease=lease, key="0", header=HEADER, value={}, saved=position), "team/zombie")


MACHINE = """
from hivelet.patterns import State, StateMachine, Transition

def count(n: int = 0):
    note("count")
    return {"n": n + 1}

def is_wanted(event):
    note("guard")
    return event.data == "wanted"

moves = Transition("on", on="go", when=is_wanted), Transition("off", on="stop"), Transition("off", after=1_000)
early = Transition("off", after=0, when=lambda: note("timer"))
states = {"on": State(*moves, early, action=count), "off": State()}
agent = StateMachine(start="on", key="id", states=states, started_by="begin")
"""


@pytest.mark.parametrize("data", ["wanted", "refused by the guard"])
@pytest.mark.parametrize("is_handler", [False, True])
async def test_a_state_machine_keeps_its_journal_short(start, is_handler, data):
    async with start(agent("a", MACHINE, events=GO)) as hive:
        id = (await hive.post("begin", "one"))["a"] if is_handler else await hive.submit("a", {"id": "one"})
        await hive.noted("timer")
        for batch in (1, 2):
            for _ in range(60):
                await hive.post("go", "one", data)
            await hive.noted("guard", 60 * batch)
            await until(lambda: is_parked(hive, id))
            assert len(await hive.journal(id)) < 120
        await hive.post("stop", "one")
        entered = 121 if data == "wanted" else 1
        assert (await hive.result(id)).result == {"state": "off", "data": {"id": "one", "n": entered}}
        assert (hive.notes().count("count"), hive.notes().count("guard")) == (entered, 120)
        assert data == "wanted" or hive.notes().count("timer") == 1


@pytest.mark.parametrize("target", ["a", "parent"])
@pytest.mark.parametrize("gap", [0.2, 0.4])
async def test_short_waits_do_not_use_up_the_runs_time(start, gap, target):
    budget = {"seconds": 5}
    documents = agent("a", SUMS.format(then=""), events=GO, budget=budget)
    async with start(documents, agent("parent", PASSES_ON, agents=["a"], budget=budget)) as hive:
        await hive.reaches(id := await hive.submit(target), "a", "parked")
        for _ in range(events := round(8 / gap)):
            await hive.post("go", data=1)
            await asyncio.sleep(gap)
        await hive.post("stop")
        assert (await hive.result(id)).result == events


async def test_work_beside_short_waits_uses_up_the_runs_time(start):
    code = """
    async def poll(ctx):
        while True:
            await ctx.sleep(0.1)

    @agent.task
    async def main(ctx):
        await asyncio.gather(poll(ctx), gate("never"))
    """
    async with start(agent("a", code, budget={"seconds": 2})) as hive:
        assert (await hive.run("a")).error.reason == "DeadlineExceeded"
