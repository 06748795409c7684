"""A sandbox's shell, kernel and files, across calls, turns and the deaths of its pod."""

import json

import psutil
import pytest

from tests.support.local_mode import retried
from tests.support.manifests import agent, policy, profile, rule, swarm
from tests.support.sandboxes import RESTARTED, RUNNER, begin, pods, printed, py, runner, sh, turn
from tests.support.servers.model import calls, sent_files
from tests.support.waiting import until


async def test_the_kernel_keeps_its_variables_and_all_tools_share_the_files(start, in_a_cluster):
    edit = ["edit_file", {"path": "lib.py", "old": "= 1", "new": "= 22"}]
    async with start(runner()) as hive:
        first = await turn(
            hive,
            py("x = int(open('inputs/n').read())"),
            sh("echo 'y = 1' > lib.py"),
            py("import lib; x + lib.y"),
            files={"n": b"40"},
        )
        assert printed(first) == ["", "", "41"]
        *_, edited, shell, read = await turn(
            hive, edit, py("print(x + lib.y)"), sh("mv lib.py new.py; ls"), ["list_files", {}]
        )
        assert (printed([edited, shell]), read) == (["62", "inputs\nnew.py\noutputs"], ["inputs/n", "new.py"])
        assert (
            edited["stderr"],
            (await hive.run("a", {"calls": [py("import json; json.load(__import__('sys').stdin)", input=[1])]})).result[
                0
            ]["stdout"],
        ) == ("", "[1]\n")


async def test_failures_time_limits_and_a_dead_kernel_are_results(start, in_a_cluster):
    async with start(runner()) as hive:
        results = await turn(
            hive,
            py("x = 1; print('before'); 1 / 0"),
            py("import sys; sys.exit(3)"),
            py("import time; print('slow'); time.sleep(60)", seconds=0.5),
            sh("echo slow; sleep 60", seconds=0.5),
            sh("echo no >&2; exit 7"),
            py("x"),
            py("import os; os._exit(5)"),
            py("'x' in dir()"),
            sh("head -c 3000000 /dev/zero | tr '\\0' x; echo end"),
        )
    assert [each["exitCode"] for each in results] == [1, 3, 124, 124, 7, 0, 5, 0, 0]
    assert printed(results[:-1]) == ["before", "", "slow", "slow", "", "1", "", "False"]
    assert ("ZeroDivisionError" in results[0]["stderr"], "variables are gone" in results[6]["stderr"]) == (True, True)
    assert (len(results[-1]["stdout"]) < 1_100_000, results[-1]["stdout"].endswith("xend\n")) == (True, True)


async def test_all_that_code_and_its_child_processes_print_arrives_in_order_with_its_own_call(start, in_a_cluster):
    mixed = """
import os, subprocess, sys
print(1); os.system('echo 2'); display(3); subprocess.run(['echo', '4'], stdout=sys.stdout)
!echo 5
sys.stdout.buffer.write(b'6\\n'); print(7, file=sys.stderr); 8
"""
    wide = "_ = subprocess.run([sys.executable, '-c', 'print(chr(0x20AC) * 3000)'])"
    async with start(runner()) as hive:
        first, euros, *numbers = await turn(
            hive, py(mixed), py(wide), *(py(f"_ = os.system('echo {n}')") for n in "123")
        )
        floods = await turn(hive, sh("yes"), py("_ = os.system('yes')"), py("'os' in dir()"))
    assert (first["stdout"].split(), first["stderr"]) == (list("1234568"), "7\n")
    assert printed([euros, *numbers]) == ["€" * 3000, *"123"]
    stopped = [(each["exitCode"], each["stderr"].endswith("printed over 64 MiB.")) for each in floods[:2]]
    assert (stopped, floods[2]["stdout"]) == ([(124, True)] * 2, "True\n")


@pytest.mark.parametrize(
    ("ending", "name"),
    [("plt.savefig('outputs/c.png')", "c.png"), ("plt.savefig('c.png')", "c.png"), ("plt.show()", "figure-1.png")],
)
async def test_a_chart_goes_to_the_user_and_the_model_sees_it(start, model, in_a_cluster, ending, name):
    model.script = [
        calls("run_python", code=f"import matplotlib.pyplot as plt\nplt.bar(['a'], [1])\n{ending}"),
        "There.",
    ]
    async with start(agent("a", sandbox={}), profile(model.url)) as hive:
        files = await hive.files((await hive.run("a", {"text": "Plot."})).id)
    assert (list(files), sent_files(model.requests[1])) == ([name], [files[name]])


@pytest.mark.processes
async def test_a_pod_that_dies_between_turns_is_replaced_with_its_files(start, in_a_cluster):
    prepare = (
        "mkdir empty; printf '#!/bin/sh\\necho ran' > tool; chmod +x tool; ln -s tool link; ln -s /etc/hostname out"
    )
    async with start(runner()) as hive:
        *_, listed = await turn(hive, py("x = 1"), sh(prepare), ["list_files", {}])
        (pod,) = pods(hive)
        pod.kill()
        shell, kernel, again = await turn(hive, sh("./link; ls -d empty"), py("x"), py("1"))
    assert (printed([shell]), RESTARTED in shell["stderr"], listed) == (["ran\nempty"], True, [".sandbox.json", "tool"])
    assert (RESTARTED in kernel["stderr"], "NameError" in kernel["stderr"], again["stderr"]) == (True, True, "")


@pytest.mark.processes
async def test_a_command_whose_pod_dies_is_not_run_again_unasked(start, model, in_a_cluster, tmp_path):
    command = f"echo begun >> {tmp_path}/notes; echo half > kept; sleep 60"
    model.script = [
        calls("run_shell", command="echo whole > kept"),
        calls("run_shell", command=command),
        calls("run_shell", command="cat kept"),
        "Done.",
    ]
    async with start(agent("a", sandbox={}), agent("b", RUNNER, sandbox={}), profile(model.url)) as hive:
        id = await hive.submit("a", {"text": "Go."})
        await hive.noted("begun")
        pods(hive)[0].kill()
        assert ((await hive.result(id)).result, hive.notes()) == ("Done.", ["begun"])
        assert (model.heard(2).startswith("Error: OutcomeUnknown"), RESTARTED in model.heard(2)) == (True, True)
        assert json.loads(model.heard(3))["stdout"] == "whole\n"
        id = await hive.submit("b", {"calls": [sh(command)]})
        await hive.noted("begun", 2)
        hive.zombies("b")[0].kill()
        with pytest.raises(Exception, match=r"`run_shell` .* may have had its effect"):
            await retried(hive, await hive.result(id))


@pytest.mark.processes
async def test_a_command_goes_on_once_when_the_agents_own_worker_dies(start, in_a_cluster, tmp_path):
    command = f"echo begun >> {tmp_path}/notes; until [ -e {tmp_path}/go ]; do sleep 0.05; done; echo 1 > made"
    async with start(runner()) as hive:
        id = await begin(hive, sh(command), ["read_file", {"path": "made"}])
        await hive.noted("begun")
        hive.worker("a").kill()
        hive.open("go")
        assert ((await hive.result(id)).result[1], hive.notes()) == ("1\n", ["begun"])


@pytest.mark.processes
async def test_each_conversation_and_user_has_a_pod_of_its_own_and_the_longest_idle_makes_room(start, in_a_cluster):
    look = py("import os; print('x' in dir(), os.listdir('.').count('mine'))")
    async with start(runner(max=2)) as hive:
        await turn(hive, py("x = open('mine', 'w').write('1')"), user="ann")
        assert printed(await turn(hive, look, user="bob")) == ["False 0"]
        assert (printed(await turn(hive, look, user="ann")), len(pods(hive))) == (["True 1"], 2)
        assert printed(await turn(hive, look, user="ann", context="two")) == ["False 0"]
        assert printed(await turn(hive, look, user="ann")) == ["True 1"]
        assert RESTARTED in (await turn(hive, look, user="bob"))[0]["stderr"]


@pytest.mark.processes
async def test_an_idle_sandbox_costs_nothing_and_takes_its_processes_along(start, in_a_cluster):
    async with start(runner(idleSeconds=2)) as hive:
        started, alive = await turn(hive, sh("sleep 600 & echo $! | tee pid"), sh("kill -0 $(cat pid)"))
        await until(lambda: not pods(hive))
        pid = int(started["stdout"])
        await until(lambda: not psutil.pid_exists(pid) or psutil.Process(pid).status() == "zombie")
        assert (alive["exitCode"], printed(await turn(hive, sh("cat pid")))) == (0, [str(pid)])


@pytest.mark.processes
async def test_a_sandbox_without_a_conversation_ends_with_its_task_and_uses_no_task_budget(start, in_a_cluster):
    async with start(agent("a", RUNNER, sandbox={}, budget={"tasks": 0, "depth": 0})) as hive:
        assert printed((await hive.run("a", {"calls": [sh("echo 1"), sh("echo 2")]})).result) == ["1", "2"]
        await until(lambda: not pods(hive), 20)


async def test_canceling_a_turn_stops_its_command(start, in_a_cluster, tmp_path):
    async with start(runner()) as hive:
        # The order in which a task's parts are canceled varies, so one cancel would prove little.
        for times in range(1, 7):
            id = await begin(hive, sh(f"echo $$ > {tmp_path}/pid; echo begun >> {tmp_path}/notes; sleep 600"))
            await hive.noted("begun", times)
            shell = int((tmp_path / "pid").read_text())
            await hive.runs.cancel(id, "tester")
            assert (await hive.result(id)).state == "canceled"
            await until(lambda shell=shell: not psutil.pid_exists(shell))
        assert printed(await turn(hive, sh("echo next"))) == ["next"]


async def test_canceling_a_turn_keeps_the_variables_unless_its_code_will_not_stop(start, in_a_cluster, tmp_path):
    begun = f"print('old'); open('{tmp_path}/notes', 'a').write('begun\\n')"

    async def canceled(code, times):
        id = await begin(hive, py(code))
        await hive.noted("begun", times)
        await hive.runs.cancel(id, "tester")
        assert (await hive.result(id)).state == "canceled"
        (after,) = await turn(hive, py("print(globals().get('x'))"))
        return after["stdout"], after["stderr"]

    async with start(runner()) as hive:
        for times in range(1, 5):
            assert await canceled(f"import time; x = {times}; {begun}; time.sleep(600)", times) == (f"{times}\n", "")
        deaf = f"import signal; signal.signal(signal.SIGINT, signal.SIG_IGN); {begun}; time.sleep(600)"
        assert await canceled(deaf, 5) == (
            "None\n",
            "[The Python kernel has been restarted, so its variables are gone.]",
        )


async def test_a_file_that_cannot_be_stored_is_named_and_the_others_are_kept(start, in_a_cluster):
    async with start(runner()) as hive:
        run = await hive.result(await begin(hive, sh("truncate -s 40M big; echo 1 > small"), ["list_files", {}]))
    (made, listed), (note,) = run.result, [note for task in run.tasks for note in task.notes or ()]
    assert ("`big` has 40 MiB" in note, note in made["stderr"], listed) == (True, True, ["small"])


async def test_the_file_tools_take_the_sandboxes_paths_and_links_and_rules_see_the_real_path(start, in_a_cluster):
    links = "ln -s data/v new; ln -s $PWD/data d; ln -s private p; ln -s ../other out; ln -s loop loop"
    private = rule("private", "tool", when='tool == "read_file" && args.path == "private"')
    async with start(runner(), policy(private)) as hive:
        (root,) = printed(await turn(hive, sh(f"mkdir data; echo 1 > data/v; echo 2 > private; {links}; pwd")))
        assert await turn(hive, *(["read_file", {"path": p}] for p in (f"{root}/data/v", "new", "d/v"))) == ["1\n"] * 3
        _, shown = await turn(hive, ["write_file", {"path": "new", "content": "3"}], sh("readlink new; cat data/v"))
        paths = "p", f"{root}/private", "out", "loop", "dat/v"
        errors = [(await hive.result(await begin(hive, ["read_file", {"path": p}]))).error for p in paths]
    assert shown["stdout"] == "data/v\n3"
    assert [each.reason for each in errors] == ["Denied", "Denied", "Denied", "ToolError", "ToolError"]
    assert "There is no file `dat/v`. Did you mean `data/v`?" in errors[-1].message


async def test_the_model_learns_of_a_failure_after_long_output_and_of_a_new_sandbox(start, model, in_a_cluster):
    model.script = [calls("run_shell", command="seq 100000; echo FATAL >&2; exit 2"), "Done."]
    history = [{"role": "user", "content": "Set x."}, {"role": "assistant", "content": "Set."}]
    async with start(agent("a", sandbox={}), profile(model.url)) as hive:
        await hive.run("a", {"text": "Go on.", "history": history}, chat=True, brings_history=True)
    *_, request, _, result = (each.get("content") for each in model.requests[1]["messages"])
    assert "The sandbox is new" in request
    assert (result.startswith("It failed with exit code 2."), "FATAL" in result, len(result) < 10_000) == (True,) * 3


async def test_on_a_laptop_one_approval_covers_a_conversation_and_other_rules_still_apply(start):
    rules = policy(rule("no-rm", "tool", when='text.contains("rm ")'))
    async with start(runner(), rules) as hive:
        id = await begin(hive, sh("echo 1"), sh("echo 2"))
        question = await hive.question(id)
        assert "all the later code" in question.text
        await hive.answer(question)
        assert printed((await hive.result(id)).result) + printed(await turn(hive, sh("echo 3"))) == [*"123"]
        assert (await hive.result(await begin(hive, sh("rm x")))).error.reason == "Denied"
        await hive.answer(await hive.question(id := await begin(hive, sh("echo 4"), context="two")), yes=False)
        assert (await hive.result(id)).error.reason == "Denied"
        assert (await hive.question(await begin(hive, sh("echo 5"), context="two"))).needs


async def test_only_the_listed_tools_run_and_an_own_tool_may_have_a_new_built_ins_name(start, in_a_cluster):
    own = f"@agent.tool\ndef run_shell(command: str) -> str:\n    return 'mine'\n{RUNNER}"
    async with start(agent("a", RUNNER, sandbox={}, tools=["run_python"]), agent("b", own)) as hive:
        assert (await hive.run("a", {"calls": [sh("true")]})).error.reason == "Denied"
        assert (await hive.run("b", {"calls": [sh("true")]})).result == ["mine"]


async def test_a_plans_zombie_has_a_shell_too(start):
    plan = [{"id": "s", "tool": "run_shell", "arguments": {"command": "cat inputs/n | tee outputs/m"}}]
    async with start(swarm(tools=["run_shell"])) as hive:
        run = await hive.run("team", plan=plan, files={"n": b"1"})
    assert (run.result, list(run.files)) == ({"stdout": "1", "stderr": "", "exitCode": 0}, ["m"])


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
async def test_edit_file_changes_one_passage_and_no_other_byte(start, encoding):
    code = """
    @agent.task
    async def main(ctx, old: str):
        await ctx.tool("edit_file", path="inputs/a.txt", old=old, new="Zürich\\nZug")
        (ctx.files / "inputs/a.txt").rename(ctx.files / "outputs/a.txt")
    """
    files = {"a.txt": "Café\r\nKöln\r\nBonn\r\nCafé\r\n".encode(encoding)}
    async with start(agent("a", code, tools=["edit_file"])) as hive:
        edited = await hive.files((await hive.run("a", {"old": "Köln\nBonn"}, files=files)).id)
        errors = [(await hive.run("a", {"old": old}, files=files)).error.message for old in ("Café", "Oslo")]
    assert edited == {"a.txt": "Café\r\nZürich\r\nZug\r\nCafé\r\n".encode(encoding)}
    assert ("2 times" in errors[0], "does not have" in errors[1]) == (True, True)


async def test_edit_file_keeps_a_stray_byte_and_names_a_letter_that_the_encoding_lacks(start):
    edit, files = ["edit_file", {"path": "inputs/a", "old": "old", "new": "Ł"}], {"a": "old é".encode() + b"\xff"}
    code = f"{RUNNER.replace('return', '_ =')}    return (ctx.files / 'inputs/a').read_bytes().hex()"
    async with start(agent("a", code, tools=["edit_file"])) as hive:
        assert bytes.fromhex((await hive.run("a", {"calls": [edit]}, files=files)).result) == "Ł é".encode() + b"\xff"
        error = (await hive.run("a", {"calls": [edit]}, files={"a": "old é".encode("cp1252")})).error
    assert "is saved as cp1252, which has no `Ł`" in error.message
