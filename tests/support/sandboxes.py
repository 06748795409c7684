"""An agent that makes the sandbox calls that a test gives it."""

from hivelet.guardian.grants import CallerInfo
from tests.support.manifests import agent

RUNNER = """
@agent.task
async def main(ctx, calls: list[tuple[str, dict]]):
    return [await ctx.tool(name, **args) for name, args in calls]
"""
RESTARTED = "variables and processes are gone"


def py(code, **more):
    return ["run_python", {"code": code, **more}]


def sh(command, **more):
    return ["run_shell", {"command": command, **more}]


def runner(**sandbox):
    return agent("a", RUNNER, sandbox=sandbox)


async def begin(hive, *steps, context="one", user="", **more):
    by = CallerInfo(name="tester", user=user)
    return await hive.submit("a", {"calls": list(steps)}, chat=True, context=context, by=by, **more)


async def turn(hive, *steps, **more):
    run = await hive.result(await begin(hive, *steps, **more))
    assert run.error is None
    return run.result


def printed(results):
    return [each["stdout"].strip() for each in results]


def pods(hive):
    """The processes of the sandboxes. Their kernels and commands run in folders below theirs."""
    return hive.zombies("a")
