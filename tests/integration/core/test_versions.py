"""A deploy breaks no waiting run: it moves to the new code if its journal fits there, and else finishes on the old."""

import textwrap

import pytest

from tests.support.manifests import PRELUDE, agent, policy, profile, rule
from tests.support.waiting import until

TASK = """
@agent.tool()
def refund() -> str:
    note("refund")
    return "refunded"

@agent.task
async def main(ctx):
    await ctx.step(note, "first")
    {before}
    answer = await {wait}
    await ctx.step(note, "last")
    return ["{version}", answer]
"""
ASK, APPROVAL = 'ctx.ask("Which?")', 'ctx.tool("refund")'
ADDED = 'await ctx.step(note, "added")'
RULE = policy(rule("refunds", "tool", "ask", "tool == 'refund'"))


def task(version, before="", wait=ASK, **spec):
    return agent("a", TASK.format(version=version, before=before, wait=wait), **spec)


async def waiting(hive):
    id = await hive.submit("a")
    await hive.question(id)
    await hive.reaches(id, "a", "parked")
    return id


async def go_on(hive, id):
    if (question := await hive.question(id)).needs:
        await hive.answer(question)
        return await hive.result(id)
    return await hive.reply(id, "This.")


@pytest.mark.processes
@pytest.mark.parametrize(("wait", "answer"), [(ASK, "This."), (APPROVAL, "refunded")], ids=["question", "approval"])
async def test_a_task_finishes_on_its_own_version_when_a_step_is_added_before_its_wait(start, wait, answer):
    async with start(task("v1", wait=wait), RULE, dev=True) as hive:
        id = await waiting(hive)
        await hive.deploy(task("v2", ADDED, wait), RULE)
        assert await hive.old_versions() == [1]
        assert (await go_on(hive, id)).result == ["v1", answer]
        assert (await hive.view(id)).asked == 1
        assert [note for note in hive.notes() if note != "refund"] == ["first", "last"]
        assert await hive.old_versions() == []
        assert (await go_on(hive, await hive.submit("a"))).result == ["v2", answer]


LOOP = """
@agent.task
async def main(ctx, seen: list[str] = []{more}):
    {before}
    await ctx.ask("Which?")
    if len(seen) == 2:
        return [*seen, "{version}"]
    await ctx.continue_as_new(dict(seen=[*seen, "{version}"]))
"""


@pytest.mark.processes
@pytest.mark.parametrize(("more", "then"), [("", "v2"), (", *, missing: int", "v1")])
async def test_a_task_moves_to_the_new_code_when_it_continues_as_new_if_its_input_fits(start, more, then):
    async with start(agent("a", LOOP.format(version="v1", before="", more="")), dev=True) as hive:
        id = await waiting(hive)
        await hive.deploy(agent("a", LOOP.format(version="v2", before=ADDED, more=more)))
        for _ in range(3):
            await hive.reaches(id, "a", "parked")
            await (await hive.approvals()).reply(await hive.question(id), {"text": "This."}, {})
        assert (await hive.result(id)).result == ["v1", then, then]


@pytest.mark.processes
async def test_a_fix_reaches_a_waiting_task_although_a_prompt_was_reworded(start, model):
    model.script = ["Sure."]
    rest = (profile(model.url), RULE)
    async with start(task("v1", 'await ctx.invoke("Check this.")', APPROVAL), *rest, dev=True) as hive:
        id = await waiting(hive)
        await hive.deploy(task("v2", 'await ctx.invoke("Please check this.")', APPROVAL), *rest)
        assert (await go_on(hive, id)).result == ["v2", "refunded"]
        assert (hive.notes(), len(model.requests), (await hive.view(id)).asked) == (["first", "refund", "last"], 1, 1)


@pytest.mark.processes
@pytest.mark.parametrize(
    "before", ["return 'early'", "raise KeyError('bug')", "os._exit(1)", "while True: pass", "does not compile"]
)
async def test_new_code_that_stops_short_or_fails_in_the_replay_costs_the_task_nothing(start, before):
    async with start(task("v1"), dev=True) as hive:
        id = await waiting(hive)
        await hive.deploy(task("v2", before))
        assert ((await go_on(hive, id)).result, hive.notes()) == (["v1", "This."], ["first", "last"])


GRAPH = """
@agent.step()
async def {name}(ctx):
    note("{name}")
    return ["{version}", await ctx.ask("Which?")]
"""


@pytest.mark.processes
@pytest.mark.parametrize(("name", "version"), [("choose", "v2"), ("charge", "v1")])
async def test_the_check_enters_only_the_step_that_the_task_waits_in(start, name, version):
    async with start(agent("a", GRAPH.format(name="choose", version="v1")), dev=True) as hive:
        id = await waiting(hive)
        await hive.deploy(agent("a", GRAPH.format(name=name, version="v2")))
        assert (await go_on(hive, id)).result == [version, "This."]
        assert "charge" not in hive.notes()


@pytest.mark.processes
async def test_a_task_outlasts_the_removal_of_its_agents_code(start, model):
    async with start(task("v1"), profile(model.url), dev=True) as hive:
        id = await waiting(hive)
        await hive.deploy(agent("a", instructions="Help."), profile(model.url))
        assert ((await go_on(hive, id)).result, model.requests) == (["v1", "This."], [])


@pytest.mark.processes
async def test_going_back_is_just_another_deploy(start):
    async with start(task("v1"), dev=True) as hive:
        first = await waiting(hive)
        await hive.deploy(task("v2", ADDED))
        second = await waiting(hive)
        await hive.deploy(task("v1"))
        assert await hive.old_versions() == [1]
        assert [(await go_on(hive, id)).result[0] for id in (first, second)] == ["v1", "v2"]
        assert hive.notes().count("added") == 1


@pytest.mark.processes
async def test_an_old_module_outlasts_its_files_and_a_restart_and_finds_its_data(start, tmp_path):
    def save(version, before):
        code = TASK.format(version=version, before=before, wait=ASK).replace("answer]", "answer, data.read_text()]")
        (tmp_path / "app.py").write_text(f'{PRELUDE}data = Path(__file__).with_name("data.txt")\n{code}')

    manifest = agent("a")
    manifest["spec"]["code"] = {"module": "app:agent"}
    (tmp_path / "data.txt").write_text("data")
    save("v1", "")
    async with start(manifest, dev=True) as hive:
        id = await waiting(hive)
    save("version 2", ADDED)
    async with start(manifest, dev=True) as hive:
        assert (await go_on(hive, id)).result == ["v1", "This.", "data"]


@pytest.mark.processes
async def test_a_step_that_imports_a_module_after_a_save_gets_its_own_version(start, tmp_path):
    code = """
async def late():
    note("begun")
    await gate("go")
    import helper
    return helper.VERSION

@agent.task
async def main(ctx):
    return await ctx.step(late)
"""
    manifest = agent("a")
    manifest["spec"]["code"] = {"module": "app:agent"}
    (tmp_path / "app.py").write_text(PRELUDE + code)
    (tmp_path / "helper.py").write_text("VERSION = 1")
    async with start(manifest, dev=True) as hive:
        id = await hive.submit("a")
        await hive.noted("begun")
        (tmp_path / "helper.py").write_text("VERSION = 22")
        await hive.deploy(manifest)
        hive.open("go")
        assert [(await hive.result(id)).result, (await hive.run("a")).result] == [1, 22]


@pytest.mark.processes
async def test_a_path_in_the_tasks_folder_is_the_same_in_every_replay(start):
    code = """
    def write(path: str) -> str:
        Path(path).write_text("kept")
        return path

    @agent.task
    async def main(ctx):
        path = await ctx.step(write, str(ctx.files / "a.txt"))
        await ctx.ask("Go on?")
        return await ctx.step(Path.read_text, Path(path))
    """
    async with start(agent("a", code), dev=True) as hive:
        id = await waiting(hive)
    async with start(agent("a", code), dev=True) as hive:
        assert (await go_on(hive, id)).result == "kept"


@pytest.mark.processes
async def test_a_reload_lets_a_step_finish_with_all_that_it_asks_for(start):
    code = textwrap.dedent("""
    async def pay(ctx):
        note("paying")
        await gate("go")
        await ctx.progress("paid")

    @agent.task
    async def main(ctx):
        if ctx.input:
            await ctx.step(pay, ctx)
        return await ctx.step(os.getpid)
    """)
    async with start(agent("a", code), dev=True) as hive:
        id, first = await hive.submit("a", {"pay": True}), hive.worker("a")
        await hive.noted("paying")
        for number in range(3):
            await hive.deploy(agent("a", f"{code}# {number}"))
        assert (await hive.run("a")).result != first.pid
        hive.open("go")
        assert ((await hive.result(id)).state, hive.notes()) == ("completed", ["paying"])
        await until(lambda: not first.is_running())
