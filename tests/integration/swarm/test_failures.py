"""Declared plans whose tasks fail: `retries`, `onError`, and what a failed run returns."""

import pytest

from hivelet.resources.spec.plan import PlanTask
from hivelet.swarm.plans import runner
from tests.support.local_mode import retried, states
from tests.support.manifests import ECHO, agent, profile, python, swarm
from tests.support.servers.model import calls

FLAKY = """
@agent.task
async def main(item: str, fails: int = 0, reason: str = "ToolError"):
    note(item)
    if Path(os.environ["MARKS"], "notes").read_text().split().count(item) <= fails:
        raise HiveletError(reason, f"No {item}.")
    return item.upper()
"""
PAYING = """
@agent.tool
def pay(amount: int) -> str:
    note(f"pay {amount}")
    return "Paid."

@agent.task
async def main(ctx):
    await ctx.step(note, "step")
    await ctx.tool(pay, amount=1)
    note("try")
    tries = Path(os.environ["MARKS"], "notes").read_text().count("try")
    if tries >= 2:
        await ctx.tool(pay, amount=2)
    if tries <= ctx.input["fails"]:
        raise ConnectionError("Later.")
    return tries
"""


@pytest.fixture(autouse=True)
def no_pauses(monkeypatch):
    monkeypatch.setattr(runner, "_LONGEST_PAUSE_SECONDS", 0)


def each(*rows, **fields):
    given = {"item": "$item.0", "fails": "$item.1"}
    return {"id": "each", "agent": "flaky", "forEach": list(map(list, rows)), "input": given, **fields}


def team(*more, **spec):
    return swarm(agents=["flaky", "echo"], **spec), agent("flaky", FLAKY), agent("echo", ECHO), *more


async def test_each_item_has_its_own_tries_and_a_failed_one_gives_its_error(start):
    plan = [
        each(("a", 0), ("b", 2), ("c", 3), retries=2, onError="continue"),
        {"id": "last", "agent": "echo", "input": {"all": "$each.result"}},
    ]
    async with start(*team()) as hive:
        run = await hive.run("team", plan=plan)
    error = {"reason": "ToolError", "message": "Task `each[2]`: No c."}
    assert (run.state, run.result) == ("completed", {"all": ["A", "B", {"error": error}]})
    assert sorted(hive.notes()) == list("abbbccc")
    assert run.tasks[0].notes == ["1 of 3 items of `each` failed with ToolError. The plan went on."]


async def test_the_next_try_gets_the_event_that_the_failed_one_got(start):
    code = FLAKY.replace("main(item", "main(ctx, item").replace("    note(", "    await ctx.wait_for('go')\n    note(")
    async with start(swarm(agents=["flaky"]), agent("flaky", code, events={"subscribe": ["go"]})) as hive:
        await hive.reaches(id := await hive.submit("team", plan=[each(("a", 1), retries=1)]), "each[0]", "parked")
        await hive.post("go")
        assert (await hive.result(id)).result == ["A"]


async def test_a_task_that_cannot_get_its_input_goes_on_too_and_a_lasting_failure_is_not_tried_again(start):
    plan = [
        {"id": "one", "agent": "flaky", "input": {"item": "a", "fails": 9, "reason": "OutOfStock"}},
        {"id": "rows", "agent": "echo", "forEach": "$one.result"},
        {"id": "items", "agent": "echo", "forEach": [{"n": 1}, {}], "input": {"n": "$item.n"}},
    ]
    async with start(*team()) as hive:
        run = await hive.run("team", plan=[{**task, "retries": 3, "onError": "continue"} for task in plan])
    assert (hive.notes(), run.result["rows"]["error"]["reason"]) == (["a"], "InvalidInput")
    assert run.result["items"][0] == {"n": 1}
    assert run.result["items"][1]["error"]["message"].startswith("Task `items`: `$item.n` finds no `n`.")


async def test_a_failed_run_returns_what_was_finished(start):
    slow = agent(
        "slow",
        "@agent.task\nasync def main(item: int):\n    if item: await gate(str(item))\n    return 10 // (2 - item)",
    )
    plan = [
        {"id": "first", "agent": "echo", "input": {"n": 1}},
        {"id": "each", "agent": "slow", "forEach": [0, 1, 2], "dependsOn": ["first"]},
        {"id": "never", "agent": "echo", "dependsOn": ["each"]},
    ]
    async with start(swarm(agents=["slow", "echo"]), slow, agent("echo", ECHO)) as hive:
        id = await hive.submit("team", plan=plan)
        await hive.reaches(id, "each[0]", "completed")
        hive.open("2")
        failed = await hive.settled(id)
        (hive.folder / "2").unlink()
        id = await hive.submit("team", plan=plan)
        await hive.reaches(id, "each[0]", "completed")
        await hive.reaches(id, "each[2]", "running")
        await hive.runs.cancel(id, "tester")
        canceled = await hive.settled(id)
    for run, reasons in ((failed, ["Canceled", "AgentError"]), (canceled, ["Canceled", "Canceled"])):
        assert (list(run.result), run.result["first"], run.result["each"][0]) == (["first", "each"], {"n": 1}, 5)
        assert [item["error"]["reason"] for item in run.result["each"][1:]] == reasons
    assert (failed.state, failed.error.reason, "never" in states(failed)) == ("failed", "AgentError", False)


async def test_a_run_that_is_out_of_time_returns_what_was_finished(start):
    waiting = agent("waiting", "@agent.task\nasync def main():\n    await gate('never')")
    plan = [
        {"id": "first", "agent": "echo", "input": {"n": 1}},
        {"id": "w", "agent": "waiting", "dependsOn": ["first"]},
    ]
    async with start(swarm(agents=["waiting", "echo"], budget={"seconds": 4}), waiting, agent("echo", ECHO)) as hive:
        run = await hive.run("team", plan=plan)
    assert (run.error.reason, run.result) == ("DeadlineExceeded", {"first": {"n": 1}})


async def test_no_try_repeats_what_an_earlier_try_or_an_earlier_run_has_finished(start):
    plan = [{"id": "pay", "agent": "paying", "input": {"fails": 3}, "retries": 1}]
    async with start(swarm(agents=["paying"]), agent("paying", PAYING)) as hive:
        failed = await hive.run("team", plan=plan)
        assert (failed.error.reason, [task.state for task in failed.tasks[1:]]) == ("AgentError", ["failed"] * 2)
        again = await retried(hive, failed)
    assert (again.error, again.result) == (None, 4)
    assert [each for each in hive.notes() if each != "try"] == ["step", "pay 1", "pay 2"]


async def test_a_zombie_starts_afresh_unless_it_has_changed_something(start, model, crm, tmp_path):
    code = f"import os\nif not os.path.exists(path := {str(tmp_path / 'x')!r}): open(path, 'w'); 1 / 0\nprint('ok')"
    model.script = [calls("crm__refund", amount=5), "one", "two", "three", "7"]
    plan = [
        python("program", code, retries=1),
        {
            "id": "refund",
            "instruction": "Refund.",
            "tools": ["crm/refund"],
            "output": {"type": "integer"},
            "retries": 1,
        },
    ]
    zombies = {"mcpServers": [crm.spec()]}
    async with start(swarm(tools=["run_python", "crm/*"], zombies=zombies), profile(model.url)) as hive:
        run = await hive.run("team", plan=plan)
    assert (run.result["program"]["stdout"], run.result["refund"], crm.calls) == ("ok\n", 7, [("refund", 5)])
    assert "Refunded 5" in model.heard()


async def test_a_task_whose_call_may_have_had_its_effect_is_not_tried_again(start, crm):
    code = """
    @step(timeout=0.5)
    async def call(ctx):
        return await ctx.tool("crm/slow")

    @agent.task
    async def main(ctx):
        return await ctx.step(call, ctx)
    """
    member = agent("member", code, tools=["crm/*"], mcpServers=[crm.spec()])
    async with start(swarm(agents=["member"]), member) as hive:
        run = await hive.run("team", plan=[{"id": "a", "agent": "member", "retries": 2}])
    assert (run.error.reason, len(run.tasks)) == ("OutcomeUnknown", 2)
    assert "It was not tried again. The call of `crm/slow`" in run.error.message


@pytest.mark.parametrize("field", [{"retries": -1}, {"retries": 21}, {"onError": "skip"}, {"check": "pass"}])
def test_a_wrong_field_is_refused(field):
    with pytest.raises(ValueError, match=next(iter(field))):
        PlanTask.model_validate({"id": "a", "agent": "echo", **field})
