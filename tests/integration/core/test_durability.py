"""Processes die, and accepted work goes on."""

import psutil
import pytest

from tests.support.local_mode import states
from tests.support.manifests import agent, python, swarm

THREE_STEPS = """
class Sold(Exception):
    pass

async def refused():
    note("refused")
    raise Sold("out", 3)

async def first(ctx):
    note("first")
    await ctx.step(note, "nested")
    (ctx.files / "kept.txt").write_text("kept")
    (ctx.files / "inputs/old.txt").unlink(missing_ok=True)
    return (1, 2)

async def second(ctx):
    with open(ctx.files / "kept.txt", "a") as kept:
        kept.write(" once")
    note("second")
    await gate("go")

@agent.task
async def main(ctx):
    await ctx.progress("begun")
    try:
        await ctx.step(refused)
    except Sold as error:
        args = error.args
    pair = await ctx.step(first, ctx)
    await ctx.step(second, ctx)
    return [args, pair, (ctx.files / "kept.txt").read_text(), os.listdir(ctx.files / "inputs")]
"""
RESULT = [["out", 3], [1, 2], "kept once", []]
WAITS = """
@agent.task
async def main(ctx):
    note("waits")
    try:
        await gate("go")
    finally:
        note("left")
    return "done"
"""


@pytest.mark.processes
async def test_a_killed_worker_repeats_no_finished_step_and_gets_its_files_back(start):
    async with start(agent("a", THREE_STEPS)) as hive:
        id = await hive.submit("a", files={"old.txt": b"old"})
        await hive.noted("second")
        hive.worker("a").kill()
        await hive.noted("second", times=2)
        hive.open("go")
        assert (await hive.result(id)).result == RESULT
        assert hive.notes() == ["refused", "first", "nested", "second", "second"]
        events = [event async for events, _ in hive.runs.follow(id) for event in events]
        assert [event.text for event in events if event.kind == "progress"] == ["begun"]


@pytest.mark.processes
@pytest.mark.own_redis
async def test_a_killed_redis_loses_nothing_and_the_worker_keeps_its_task(start):
    async with start(agent("a", THREE_STEPS)) as hive:
        id = await hive.submit("a")
        await hive.noted("second")
        psutil.Process((await hive.started.gateway.engine.database.redis.info("server"))["process_id"]).kill()
        hive.open("go")
        await hive.says("Redis is back")
        assert (await hive.result(id)).result == RESULT
        assert hive.notes() == ["refused", "first", "nested", "second"]


@pytest.mark.processes
async def test_a_task_that_always_kills_its_worker_fails_with_the_cause(start):
    code = """
    @agent.task
    async def main(ctx):
        note("tried")
        os._exit(9)
    """
    async with start(agent("a", code)) as hive:
        assert (await hive.run("a")).error.reason == "WorkerLost"
        assert hive.notes() == ["tried"] * 3


async def test_a_parked_task_comes_back_by_replay_and_finds_its_children(start):
    code = """
    async def both(ctx):
        return await asyncio.gather(ctx.call("slow"), ctx.call("slow"))

    @agent.task
    async def main(ctx):
        note("top")
        await ctx.step(note, "step")
        return await ctx.step(both, ctx)
    """
    async with start(agent("a", code, agents=["slow"]), agent("slow", WAITS)) as hive:
        id = await hive.submit("a")
        await hive.reaches(id, "a", "parked")
        hive.open("go")
        run = await hive.result(id)
        assert (run.result, len(run.tasks)) == (["done", "done"], 3)
        assert [hive.notes().count(note) for note in ("top", "step", "waits")] == [2, 1, 2]


async def test_a_task_with_a_step_at_work_does_not_park(start):
    code = """
    async def work():
        note("work")
        await gate("go")

    @agent.task
    async def main(ctx):
        await asyncio.gather(ctx.call("slow"), *([ctx.step(work)] if ctx.input else []))
    """
    async with start(agent("a", code, agents=["slow"]), agent("slow", WAITS)) as hive:
        busy = await hive.submit("a", {"busy": True})
        await hive.noted("work")
        await hive.reaches(await hive.submit("a"), "a", "parked")
        assert (await hive.view(busy)).state == "running"
        hive.open("go")
        assert (await hive.result(busy)).state == "completed"
        assert hive.notes().count("work") == 1


@pytest.mark.processes
async def test_code_that_strays_from_its_journal_fails(start):
    code = """
    @agent.task
    async def main(ctx):
        try:
            await ctx.step(str, os.getpid())
        except Exception:
            return "swallowed"
        note("stepped")
        await gate("never")
    """
    async with start(agent("a", code)) as hive:
        id = await hive.submit("a")
        await hive.noted("stepped")
        hive.worker("a").kill()
        error = (await hive.result(id)).error
        assert error.reason == "JournalMismatch"
        assert "step `str` with other arguments" in error.message


async def test_a_deadline_stops_the_code(start):
    async with start(agent("a", WAITS, budget={"seconds": 3})) as hive:
        assert (await hive.run("a")).error.reason == "DeadlineExceeded"
        await hive.noted("left")


@pytest.mark.processes
async def test_a_plan_outlives_its_orchestrator_builder_and_zombie(start, tmp_path):
    code = f"""
    import os, time
    print("{{}}", file=open({str(tmp_path / "notes")!r}, "a"), flush=True)
    while "{{}}" == "two" and not os.path.exists({str(tmp_path / "go")!r}):
        time.sleep(0.01)
    """
    plan = [python("one", code.replace("{}", "one")), python("two", code.replace("{}", "two"), dependsOn=["one"])]
    async with start(swarm()) as hive:
        id = await hive.submit("team", plan=plan)
        await hive.noted("two")
        hive.worker("team/orchestrator").kill()
        for zombie in hive.zombies():
            zombie.kill()
        await hive.noted("two", times=2)
        hive.worker("team/builder").kill()
        await hive.noted("two", times=3)
        hive.open("go")
        assert states(await hive.result(id)) == dict.fromkeys(("team", "one", "two"), "completed")
        assert hive.notes().count("one") == 1
