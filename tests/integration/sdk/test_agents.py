"""Agents' code, in real worker processes."""

import json

import pytest
from websockets.asyncio.client import connect

from hivelet import Agent, HiveletError, limits
from hivelet.resources.pools import WorkerPool
from hivelet.sdk.dispatch import handler_of
from tests.support.local_mode import states
from tests.support.manifests import ECHO, agent


async def test_a_step_graph_passes_values_by_name_and_by_map(start):
    code = """
    @agent.step()
    async def parse(text: str, times: int = 2) -> dict:
        return {"query": text.strip() * times}

    @agent.step(name="answer", input_map={"query": "$parse.result.query", "price": "$$5"})
    def shout(query: str, price: str, ctx: Context) -> str:
        return f"{query.upper()} {price} {ctx.input['text']!r}"

    @agent.step(depends_on=["parse"])
    async def nothing(parse):
        return None
    """
    async with start(agent("a", code)) as hive:
        assert (await hive.run("a", {"text": " hi "})).result == {"answer": "HIHI $5 ' hi '", "nothing": None}
        missing = await hive.run("a", {"txt": "hi"})
        assert missing.error.reason == "InvalidInput"
        assert "`parse` needs `text`" in missing.error.message


async def test_a_step_that_raises_fails_the_task_with_the_cause(start):
    code = """
    @agent.step()
    async def work(how):
        if how == "exit":
            raise SystemExit(3)
        return 1 / 0 if how == "raise" else {"set": {1}, "nan": float("nan"), "big": "x" * 5_000_000}[how]
    """
    async with start(agent("a", code)) as hive:
        run = await hive.run("a", {"how": "raise"})
        assert (run.state, run.result, run.error.reason) == ("failed", None, "AgentError")
        assert run.error.message == "ZeroDivisionError: division by zero (in step `work`)"
        assert (
            "step `work` is not JSON: it holds a value of type `set`"
            in (await hive.run("a", {"how": "set"})).error.message
        )
        assert (await hive.run("a", {"how": "nan"})).error.reason == "InvalidOutput"
        assert (await hive.run("a", {"how": "big"})).error.reason == "TooLarge"
        assert "SystemExit" in (await hive.run("a", {"how": "exit"})).error.message


async def test_a_step_after_a_failed_one_never_starts(start):
    code = """
    @agent.step()
    async def good():
        note("good")

    @agent.step(depends_on=["good"])
    async def bad():
        raise ValueError("no")

    @agent.step(depends_on=["good", "bad"])
    async def after():
        note("after")
    """
    async with start(agent("a", code)) as hive:
        assert (await hive.run("a")).state == "failed"
        assert hive.notes() == ["good"]


async def test_no_step_waits_for_its_whole_level(start):
    """The slow step of the first level ends only when the other chain's second level has run."""
    code = """
    @agent.step()
    async def slow():
        await gate("other-chain-done")

    @agent.step(depends_on=["slow"])
    async def after_slow():
        return 1

    @agent.step()
    async def quick():
        pass

    @agent.step(depends_on=["quick"])
    async def after_quick():
        Path(os.environ["MARKS"], "other-chain-done").touch()
        return 2
    """
    async with start(agent("a", code)) as hive:
        assert (await hive.run("a")).result == {"after_slow": 1, "after_quick": 2}


async def test_calls_fan_out_and_bring_back_results_files_and_failures(start):
    boss = """
    @agent.task
    async def main(ctx):
        doubled = await asyncio.gather(*(ctx.call("clerk", {"n": n}) for n in (1, 2, 3)))
        await ctx.call("clerk", "hello", task="write")
        reasons = []
        for name, task in (("clerk", "fail"), ("clerk", "wrte"), ("stranger", None)):
            try:
                await ctx.call(name, task=task)
            except TaskFailed as error:
                reasons.append(error.reason)
        return [doubled, (ctx.files / "inputs/clerk/note.txt").read_text(), reasons]
    """
    clerk = """
    @agent.task()
    async def main(ctx):
        return ctx.input["n"] * 2

    @agent.task(name="write")
    async def other(ctx):
        (ctx.files / "outputs/note.txt").write_text(ctx.input["text"] + (ctx.files / "inputs/run.txt").read_text())

    @agent.task
    async def fail(ctx):
        raise HiveletError("OutOfStock", "None left.")
    """
    async with start(agent("boss", boss, agents=["clerk"]), agent("clerk", clerk), agent("stranger", ECHO)) as hive:
        run = await hive.run("boss", files={"run.txt": b"!"})
        assert run.result == [[2, 4, 6], "hello!", ["OutOfStock", "NotFound", "Denied"]]
        assert "stranger" not in states(run)


async def test_recursion_stops_at_the_depth_budget(start):
    code = """
    @agent.task
    async def main(ctx):
        return await ctx.call("a")
    """
    async with start(agent("a", code, agents=["a"], budget={"depth": 3})) as hive:
        run = await hive.run("a")
        assert (run.error.reason, len(run.tasks)) == ("BudgetExceeded", 4)


async def test_waiting_tasks_take_no_slot(start):
    """More parents than the worker has slots wait for children that need that same worker."""
    code = """
    @agent.task
    async def main(ctx):
        widths = ctx.input["widths"]
        if not widths:
            return 1
        return sum(await asyncio.gather(*(ctx.call("a", {"widths": widths[1:]}) for _ in range(widths[0]))))
    """
    async with start(agent("a", code, agents=["a"])) as hive:
        assert (await hive.run("a", {"widths": [limits.WORKER_SLOTS + 8, 2]})).result == 80


async def test_tools_stay_in_the_grant_and_the_workspace(start, tmp_path):
    code = """
    @agent.task
    async def main(ctx):
        (ctx.files / "link").symlink_to(os.environ["MARKS"])
        try:
            return await ctx.tool(ctx.input["name"], **ctx.input["args"])
        except HiveletError as error:
            return error.reason
    """
    (tmp_path / "private").write_text("private")
    async with start(agent("a", code, tools=["read_file", "list_files"])) as hive:

        async def use(name, **args):
            files = {"sub/é.txt": "\ufeffcafé\r\n".encode(), "raw": b"\xff\xd8\xff"}
            files["wide"] = "café\r\n".encode("utf-16")
            return (await hive.run("a", {"name": name, "args": args}, files=files)).result

        assert await use("read_file", path="inputs/sub/é.txt") == "café\n"
        assert await use("list_files", path="inputs") == ["inputs/raw", "inputs/sub/é.txt", "inputs/wide"]
        assert await use("read_file", path="inputs/wide") == "café\n"
        assert await use("read_file", path="inputs/raw") == "ToolError"
        assert await use("read_file", path="inputs/none") == "ToolError"
        assert await use("read_file", file="x") == "InvalidInput"
        for path in ("../x", str(tmp_path / "private"), "link/private"):
            assert await use("read_file", path=path) == "Denied"
        assert await use("write_file", path="outputs/x", content="") == "Denied"
        assert await use("run_python", code="pass") == "Denied"


async def test_an_agent_sees_its_own_variables_and_no_key(start, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "dummy-key")
    code = """
    @agent.task
    async def main(ctx):
        return [os.environ.get(name) for name in ("COLOUR", "OPENAI_API_KEY")]
    """
    async with start(agent("a", code, env=[{"name": "COLOUR", "value": "red"}])) as hive:
        assert (await hive.run("a")).result == ["red", None]


@pytest.mark.parametrize(
    ("steps", "message"),
    [
        ({"a": ["b"], "b": ["a"]}, "wait for each other"),
        ({"parse": [], "b": ["pasre"]}, "Did you mean `parse`"),
        ({"input": []}, "reserve"),
        ({}, "does nothing"),
    ],
)
def test_a_bad_graph_is_refused_when_it_loads(steps, message):
    bad = Agent()
    for name, needs in steps.items():
        bad.step(name=name, depends_on=needs)(lambda: None)
    with pytest.raises(HiveletError, match=message):
        handler_of(bad)


async def test_a_worker_on_an_old_link_is_told_to_rebuild(start):
    async with start(agent("a", ECHO, suspend=True)) as hive:
        token = hive.started.tokens.for_worker("default", WorkerPool.parse("a"))
        url = hive.started.url.replace("http", "ws") + "/link"
        async with connect(url, additional_headers={"Authorization": f"Bearer {token}"}) as socket:
            await socket.send(json.dumps({"version": 1, "instance": "old"}))
            await socket.wait_closed()
    assert "rebuild this image" in socket.close_reason
