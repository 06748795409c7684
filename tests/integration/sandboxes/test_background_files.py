"""What a background process writes after a sandbox's last call, when the pod is then deleted."""

import pytest

from tests.support.manifests import agent
from tests.support.sandboxes import RESTARTED, begin, pods, printed, runner, sh, turn
from tests.support.waiting import until

pytestmark = [pytest.mark.processes, pytest.mark.usefixtures("in_a_cluster")]
ASKER = """
@agent.task
async def main(ctx, command: str):
    await ctx.tool("run_shell", command=command)
    note("started")
    await ctx.ask("Go on?")
    return await ctx.tool("run_shell", command="cat result")
"""


def later(command, marks):
    """Returns a command that runs in the background once the test has opened `go`, and then notes that it is done."""
    return f"(until [ -e {marks}/go ]; do sleep 0.05; done; {command}; echo done >> {marks}/notes) > /dev/null 2>&1 &"


async def test_the_files_outlive_an_idle_pod(start):
    async with start(runner(idleSeconds=3)) as hive:
        await turn(hive, sh("touch log; while :; do echo >> log; sleep 0.05; done &"))
        await until(lambda: not pods(hive))
        stored, after = await turn(hive, ["read_file", {"path": "log"}], sh("cat log"))
        assert (len(after["stdout"]) > len(stored), RESTARTED in after["stderr"]) == (True, True)


async def test_the_next_pod_reports_each_kind_of_change_once_and_the_callers_own_change_wins(start, tmp_path):
    job = "echo 42 > outputs/result; rm old; echo job > both; ln -s both link; truncate -s 40M big"
    async with start(runner(max=1)) as hive:
        await turn(hive, sh("echo 1 > old; echo 1 > both"), sh(later(job, tmp_path)), user="ann")
        hive.open("go")
        await hive.noted("done")
        assert printed(await turn(hive, sh("ls"), user="bob")) == ["inputs\noutputs"]
        engine = hive.started.gateway.engine
        listed, _ = await engine.runs.newest("default", 2**60)
        keys = await engine.database.redis.keys(engine.database.key("default", "files:*"))
        assert (len(listed), len(keys)) == (2, 3)
        assert min([await engine.database.redis.ttl(key) for key in keys]) > 600

        await turn(hive, ["write_file", {"path": "both", "content": "user"}], user="ann")
        id = await begin(hive, sh("ls; cat link"), ["read_file", {"path": "outputs/result"}], user="ann")
        shell, read = (await hive.result(id)).result
        assert (shell["stdout"].split(), read) == (["both", "inputs", "link", "outputs", "user"], "42\n")
        assert ("big" in shell["stderr"], await hive.files(id)) == (True, {"result": b"42\n"})

        await turn(hive, sh("rm outputs/result"), user="ann")
        await turn(hive, sh("true"), user="bob")
        (again,) = await turn(hive, sh("ls outputs"), user="ann")
        assert (again["stdout"], "big" in again["stderr"], await hive.runs.unfinished()) == ("", False, [])


async def test_the_files_outlive_the_pod_of_a_task_that_waits(start, tmp_path):
    async with start(agent("a", ASKER, sandbox={"max": 1})) as hive:
        id = await hive.submit("a", {"command": later("echo 42 > result", tmp_path)})
        await hive.noted("started")
        hive.open("go")
        await hive.noted("done")
        await hive.question(await hive.submit("a", {"command": "true"}))
        result = (await hive.reply(id, "Yes")).result
        assert (result["stdout"], RESTARTED in result["stderr"]) == ("42\n", True)


async def test_a_pod_that_hangs_and_dies_before_it_has_stored_them_holds_nobody_up(start):
    async with start(runner(max=1)) as hive:
        await turn(hive, sh("echo 1 > kept"), user="ann")
        (pod,) = pods(hive)
        pod.suspend()
        id = await begin(hive, sh("echo next"), user="bob")

        async def is_storing():
            return len(await hive.runs.unfinished()) == 2

        await until(is_storing)
        pod.kill()
        assert (printed((await hive.result(id)).result), await hive.runs.unfinished()) == (["next"], [])
        assert printed(await turn(hive, sh("cat kept"), user="ann")) == ["1"]
