"""A conversation keeps its files, a failed run keeps its outputs, and a child gets the files that it is handed."""

import pytest

from hivelet.guardian.grants import CallerInfo
from tests.support.documents import png
from tests.support.local_mode import retried
from tests.support.manifests import agent, policy, profile, python, rule, swarm
from tests.support.servers.model import calls, sent_files, sent_text
from tests.support.waiting import until

FILES = """
@agent.task
async def main(ctx, write: dict[str, str] = {}, delete: list[str] = [], then: str = ""):
    before = {str(p.relative_to(ctx.files)): p.read_text() for p in ctx.files.rglob("*") if p.is_file()}

    def change():
        for path, text in write.items():
            (ctx.files / path).write_text(text)
        for path in delete:
            (ctx.files / path).unlink()

    await ctx.step(change) if then == "hang" else change()
    if then == "hang":
        await gate("never")
    if then == "fail" and not Path(os.environ["MARKS"], "fixed").exists():
        raise ValueError("No.")
    return before
"""


def turn(hive, context="one", to="a", files=None, by=None, **input):
    return hive.run(to, input, files=files, chat=True, context=context, **({"by": by} if by else {}))


async def test_each_turn_starts_with_the_files_of_the_last_and_returns_only_its_own(start):
    async with start(agent("a", FILES)) as hive:
        first = await turn(hive, files={"data.csv": b"1"}, write={"outputs/chart": "c", "scratch": "s", "old": "o"})
        second = await turn(hive, files={"more.csv": b"2"}, delete=["old"], write={"inputs/data.csv": "edited"})
        third = await turn(hive, write={"outputs/chart": "c"})
        kept = {"inputs/data.csv": "edited", "inputs/more.csv": "2", "outputs/chart": "c", "scratch": "s"}
        assert (first.result, second.result["old"], third.result) == ({"inputs/data.csv": "1"}, "o", kept)
        assert [await hive.files(each.id) for each in (first, second, third)] == [{"chart": b"c"}, {}, {"chart": b"c"}]
        assert (
            (await turn(hive, "two")).result
            == (await turn(hive, by=CallerInfo(name="tester", user="eve"))).result
            == {}
        )


async def test_the_files_outlast_their_run_and_go_with_the_session(start, configure):
    configure(retention_seconds=1)
    async with start(agent("a", FILES)) as hive, hive.client() as client:
        redis = hive.started.gateway.engine.database.redis
        for end in (client.end_session, lambda _: client.forget_user("ann")):
            session = await client.start_session("a", user="ann", idle_seconds=3_600)
            run = await client.send("a", {"write": {"note": "kept"}}, files={"data.csv": b"1"}, session=session)

            async def has_expired(id=run.id):
                return await hive.runs.find(id) is None

            await until(has_expired)
            assert await client.call("a", {}, session=session) == {"inputs/data.csv": "1", "note": "kept"}
            await end(session)
            assert [await redis.keys(f"*{name}:*") for name in ("files", "kept", "holders")] == [[], [], []]


@pytest.mark.parametrize(("then", "reason"), [("fail", "AgentError"), ("hang", "DeadlineExceeded")])
async def test_a_failed_run_returns_its_outputs_and_its_conversation_keeps_them(start, then, reason):
    async with start(agent("a", FILES, budget={"seconds": 2})) as hive, hive.client() as client:
        run = await turn(hive, files={"data.csv": b"1"}, write={"outputs/half": "h"}, then=then)
        assert (run.error.reason, await hive.files(run.id)) == (reason, {"half": b"h"})
        assert (await turn(hive)).result == {"inputs/data.csv": "1", "outputs/half": "h"}
        if then == "fail":
            assert (await client.send("a", {"write": {"outputs/half": "h"}, "then": then})).files == {"half": b"h"}


async def test_a_failed_plan_returns_the_outputs_of_its_tasks(start):
    write = "open('outputs/part', 'w').write('{}')".format
    plan = [python("first", write(1)), python("second", f"{write(2)}; 1 / 0", dependsOn=["first"])]
    async with start(swarm()) as hive:
        run = await hive.run("team", plan=plan)
        assert (run.state, await hive.files(run.id)) == ("failed", {"first/part": b"1", "second/part": b"2"})


async def test_a_retry_starts_as_the_failed_turn_did(start):
    async with start(agent("a", FILES)) as hive:
        await turn(hive, write={"first": "1"})
        failed = await turn(hive, write={"left": "behind"}, then="fail")
        hive.open("fixed")
        assert (await retried(hive, failed)).result == {"first": "1"}


async def test_a_denied_turn_leaves_no_file_and_a_tainted_one_taints_the_next(start):
    rules = policy(rule("no", "run", when="has(args.secret)"))
    async with start(agent("a", FILES), rules) as hive:
        assert (await turn(hive, files={"secret": b"s"}, secret=1)).state == "rejected"
        clean = await turn(hive)
        await hive.run("a", {"write": {"page": "p"}}, chat=True, context="one", tainted=True)
        later = await turn(hive)
        assert (clean.result, [(await hive.view(each.id)).tasks[0].tainted for each in (clean, later)]) == (
            {},
            [None, True],
        )


async def test_a_follow_up_shows_the_model_the_picture_of_an_earlier_turn_or_thread(start, model, configure):
    code = "@agent.task\nasync def main(ctx):\n    return await ctx.invoke(['Look.', *ctx.attachments], thread='t')"
    model.script, scan = lambda request: "Seen.", png("Total: 99")
    async with start(agent("a"), agent("b", code), profile(model.url)) as hive:
        for files in ({"scan.png": scan}, None):
            await turn(hive, files=files, text="What is it?")
            await hive.run("b", files=files)
    assert list(map(sent_files, model.requests)) == [[scan]] * 4


async def test_a_model_and_a_swarms_zombie_are_told_of_the_earlier_files(start, model):
    model.script = [calls("write_file", path="outputs/sum.txt", content="3"), "Done.", "Yes."]
    async with start(agent("a", tools=["write_file", "read_file"]), swarm(), profile(model.url)) as hive:
        await turn(hive, files={"data.csv": b"1,2"}, text="Add.")
        await turn(hive, text="Still there?")
        chat = {"chat": True, "context": "one"}
        await hive.run("team", plan=[python("w", "open('outputs/sum', 'w').write('3')")], files={"data": b"1"}, **chat)
        later = await hive.run(
            "team", plan=[python("r", "print(open('inputs/data').read(), open('outputs/sum').read())")], **chat
        )
    assert "Files from earlier turns: inputs/data.csv, outputs/sum.txt" in sent_text(model.requests[-1])
    assert (later.result["stdout"], later.files) == ("1 3\n", {})


async def test_call_hands_files_and_folders_to_a_child_and_a_replay_has_what_came_back(start):
    code = """
    @agent.task
    async def main(ctx, files: list[str]):
        def write():
            (ctx.files / "work/src").mkdir(parents=True)
            for name in ("work/src/a.py", "work/b.txt", "private"):
                (ctx.files / name).write_text(name)

        async def delegate():
            return await ctx.call("child", {"write": {"outputs/back": "b"}}, files=files)

        await ctx.step(write)
        seen = await ctx.step(delegate)
        await ctx.sleep(0.6)
        return seen, (ctx.files / "inputs/child/back").read_text()
    """
    async with start(agent("a", code, agents=["child"]), agent("child", FILES)) as hive:
        run = await hive.run("a", {"files": ["work/src", "work/b.txt"]})
        assert run.result == [{"inputs/src/a.py": "work/src/a.py", "inputs/b.txt": "work/b.txt"}, "b"]
        errors = [(await hive.run("a", {"files": [path]})).error.reason for path in ("nothing", "../x")]
        assert (await hive.attempts(run), errors) == (2, ["NotFound", "InvalidInput"])
