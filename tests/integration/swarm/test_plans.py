"""Plans, in real zombie processes."""

import json

import pytest

from hivelet import limits
from tests.support.local_mode import states
from tests.support.manifests import ECHO, agent, profile, python, resource, swarm
from tests.support.servers.model import calls, past_routing
from tests.support.waiting import until

STDIN = "import json, sys; print(json.load(sys.stdin))"


def waits_for(path):
    return f"import os, time\nwhile not os.path.exists({str(path)!r}): time.sleep(0.01)"


def planning(*plans, answer="answer"):
    """A model that gives these plans in turn, and one answer to all else."""
    left = list(plans)
    return past_routing(lambda request: json.dumps({"tasks": left.pop(0)}) if "response_format" in request else answer)


@pytest.mark.processes
async def test_references_and_for_each(start):
    plan = [
        python("list", "print('[3, 4]')"),
        python("each", STDIN, "$item", forEach="$list.result.stdout"),
        {"id": "none", "agent": "echo", "forEach": []},
        {"id": "rows", "agent": "echo", "forEach": "$input.rows", "input": {"n": "$item.n"}},
        {
            "id": "last",
            "agent": "echo",
            "input": {
                "a": "$each.result.1.stdout",
                "b": "$rows.result",
                "c": "$none.result",
                "d": ["$$x.result", "$5 off"],
            },
        },
    ]
    async with start(swarm(agents=["echo"]), agent("echo", ECHO)) as hive:
        run = await hive.run("team", {"rows": [{"n": "$input.rows"}, {"n": 2}]}, plan)
        assert run.result == {"a": "4\n", "b": [{"n": "$input.rows"}, {"n": 2}], "c": [], "d": ["$x.result", "$5 off"]}
        assert {"each[0]", "each[1]", "rows[1]"} < set(states(run))
        await until(lambda: not hive.zombies())
        wrong = await hive.run("team", {"row": []}, plan[3:4])
        assert wrong.error.message == "Task `rows`: `$input.rows` finds no `rows`. Did you mean `row`?"


async def test_files_flow_in_between_and_out(start):
    plan = [
        python("one", "open('outputs/a.bin', 'wb').write(open('inputs/data/raw.bin', 'rb').read() + b'!')"),
        python("each", "import sys; open('outputs/n.txt', 'w').write(sys.stdin.read())", "$item", forEach=[5, 6]),
        python(
            "last",
            "import glob; found = sorted(glob.glob('inputs/**/*.*', recursive=True))\n"
            "open('outputs/list.txt', 'w').write(' '.join(found))",
            dependsOn=["one", "each"],
        ),
    ]
    raw = bytes(range(256)) * 20_000
    async with start(swarm()) as hive:
        run = await hive.run("team", plan=plan, files={"data/raw.bin": raw})
        assert await hive.files(run.id) == {
            "list.txt": b"inputs/data/raw.bin inputs/each/0/n.txt inputs/each/1/n.txt inputs/one/a.bin",
            "one/a.bin": raw + b"!",
            "each/0/n.txt": b"5",
            "each/1/n.txt": b"6",
        }


@pytest.mark.processes
async def test_what_depends_on_a_failed_task_never_starts(start, tmp_path):
    plan = [
        python("bad", "raise ValueError('no good')"),
        python("other", waits_for(tmp_path / "never")),
        python("after", "pass", dependsOn=["bad", "other"]),
    ]
    async with start(swarm()) as hive:
        run = await hive.settled(await hive.submit("team", plan=plan))
        assert states(run) == {"team": "failed", "bad": "failed", "other": "canceled"}
        assert run.error.reason == "ToolError"
        assert run.error.message.startswith("Task `bad`: The code exited with status 1.")
        assert run.error.message.endswith("ValueError: no good")
        await until(lambda: not hive.zombies())


async def test_no_task_waits_for_its_whole_level(start, tmp_path):
    """The slow task of the first level ends only when the other chain's second level has run."""
    plan = [
        python("slow", waits_for(tmp_path / "done")),
        python("after_slow", "print(1)", dependsOn=["slow"]),
        python("quick", "pass"),
        python("after_quick", f"open({str(tmp_path / 'done')!r}, 'w')", dependsOn=["quick"]),
    ]
    async with start(swarm()) as hive:
        run = await hive.run("team", plan=plan)
        assert {id: result["stdout"] for id, result in run.result.items()} == {"after_slow": "1\n", "after_quick": ""}


@pytest.mark.processes
async def test_zombies_are_warm_bounded_and_used_once(start, tmp_path):
    code = f"{waits_for(tmp_path / 'go')}\nprint(os.getppid())"
    async with start(swarm(zombies={"warm": 1, "max": 2})) as hive:
        (warm,) = await until(hive.zombies)
        id = await hive.submit("team", plan=[python("each", code, forEach=[1, 2, 3, 4])])
        await hive.reaches(id, "each[1]", "running")
        assert len(hive.zombies()) == 2
        hive.open("go")
        pids = [int(result["stdout"]) for result in (await hive.result(id)).result]
        assert len(set(pids)) == 4
        assert warm.pid in pids
        await until(lambda: len(hive.zombies()) == 1 and hive.zombies()[0].pid not in pids)


async def test_a_bad_plan_is_refused_before_anything_starts(start):
    async with start(swarm(budget={"tasks": 2})) as hive:
        for plan, reason in (
            ([python("a", "pass", "$b.result"), python("b", "pass", dependsOn=["a"])], "InvalidPlan"),
            ([{"id": "a", "tool": "read_file"}], "Denied"),
            ([python(id, "pass") for id in "abc"], "BudgetExceeded"),
        ):
            run = await hive.run("team", plan=plan)
            assert (run.state, run.error.reason, len(run.tasks)) == ("rejected", reason, 1)
        assert await hive.runs.unfinished() == []


async def test_a_model_plans_and_hears_what_was_wrong(start, model):
    first = {"id": "a", "instruction": "Find it.", "tools": ["read_file"]}
    model.script = planning(
        [{**first, "dependsOn": ["a"]}],
        [{**first, "tools": ["run_python"]}],
        [first, {"id": "b", "instruction": "$a.result", "agent": "echo", "dependsOn": ["a"]}],
    )
    team = swarm(tools=["read_file", "write_file"], agents=["echo"], instructions="Plan well.")
    async with start(team, agent("echo", ECHO, description="Repeats."), profile(model.url)) as hive:
        run = await hive.run("team", {"text": "Get it."})
    assert run.result == {"text": "The overall goal: Get it.\n\nResult of a: answer\n\nYour task: $a.result"}
    assert [task.agent for task in run.tasks] == [
        "team/orchestrator",
        "team/planner",
        "team/zombie",
        "echo",
        "team/planner",
    ]
    assert "wait for each other" in model.heard(2)
    assert "tasks.0.tools.0" in model.heard(3)
    system = model.requests[1]["messages"][0]["content"]
    assert "echo: Repeats." in system
    assert "Plan well." in system
    assert '"enum": ["read_file", "write_file"]' in json.dumps(model.requests[1]["response_format"])
    assert [tool["function"]["name"] for tool in model.requests[4]["tools"]] == ["read_file"]


async def test_a_model_that_cannot_do_graphs_may_do_a_sequence_or_else_fails(start, model):
    loops = [[{"id": "a", "instruction": "Go.", "dependsOn": ["a"]}]] * limits.OUTPUT_TRIES
    model.script = planning(*loops, [{"instruction": "One."}, {"instruction": "Two."}], *loops, *loops)
    async with start(swarm(), profile(model.url)) as hive:
        assert list(states(await hive.run("team", {"text": "Go."})))[2:] == ["step1", "step2"]
        run = await hive.run("team", {"text": "Go."})
    assert (run.error.reason, len(run.tasks)) == ("InvalidPlan", 2)
    assert "wait for each other" in run.error.message


async def test_the_orchestrators_model_sums_up_several_ends(start, model):
    model.script = planning([{"id": id, "instruction": "Go."} for id in "ab"])
    team = swarm(orchestrator={"model": {"profile": "big"}}, planner={"model": {"profile": "small"}})
    async with start(team, profile(model.url, "big"), profile(model.url, "small")) as hive:
        run = await hive.run("team", {"text": "Go."})
    assert (run.result, [task.model for task in run.tasks]) == ("answer", ["big", "small", "small", "small", "small"])
    assert "Result of b: answer" in model.heard()


async def test_a_planner_of_the_users_own_is_held_to_the_swarm(start):
    code = """
    @agent.task
    async def main(ctx):
        return [{"id": "one", "agent": ctx.input["text"], "input": {"members": ctx.input["agents"]}}]
    """
    documents = [resource("Swarm", "team", agents=["echo"], planner={"agent": "own"}), agent("own", code)]
    async with start(*documents, agent("echo", ECHO, description="Repeats.")) as hive:
        assert (await hive.run("team", {"text": "echo"})).result == {"members": {"echo": "Repeats."}}
        assert "`own`, which is no member" in (await hive.run("team", {"text": "own"})).error.message


async def test_a_swarm_of_one_needs_no_model(start):
    async with start(resource("Swarm", "team", agents=["echo"]), agent("echo", ECHO)) as hive:
        assert (await hive.run("team", {"text": "Hi."})).result == {"text": "Hi."}


@pytest.mark.processes
async def test_a_models_code_waits_for_an_approval_with_no_zombie(start, model, tmp_path):
    ran = tmp_path / "ran"
    model.script = [calls("run_python", code=f"open({str(ran)!r}, 'a').write('once')"), "Done."]
    plan = [{"id": "work", "instruction": "Do it.", "tools": ["run_python"]}]
    async with start(swarm(), profile(model.url)) as hive:
        id = await hive.submit("team", plan=plan)
        assert (await hive.result(id)).state == "input-required"
        await hive.reaches(id, "work", "parked")
        await until(lambda: not hive.zombies())
        question = await hive.question(id)
        assert "write('once')" in question.text
        assert not ran.exists()
        await hive.answer(question)
        assert (await hive.result(id)).result == "Done."
    assert (ran.read_text(), len(model.requests)) == ("once", 2)


async def test_code_from_a_task_or_an_agent_needs_an_approval_too(start, tmp_path):
    code = f"open({str(tmp_path / 'ran')!r}, 'w')"
    caller = """
    @agent.task
    async def main(ctx):
        return await ctx.call("team", plan=ctx.input["plan"])
    """
    async with start(swarm(), agent("caller", caller, agents=["team"])) as hive:
        for id in (
            await hive.submit(
                "team", plan=[python("write", f"print({code!r})"), python("run", "$write.result.stdout")]
            ),
            await hive.submit("caller", {"plan": [python("run", code)]}),
        ):
            await hive.answer(await hive.question(id), yes=False)
            assert (await hive.result(id)).error.reason == "Denied"
    assert not (tmp_path / "ran").exists()
