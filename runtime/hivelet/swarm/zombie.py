"""Runs a zombie's single task, after which the process exits."""

import re
from functools import partial

from hivelet import limits
from hivelet.base.values import Json
from hivelet.capabilities.profiles import TaskProfile
from hivelet.capabilities.replies import python_in
from hivelet.errors import HiveletError, Reason
from hivelet.protocol.journal import Outcome
from hivelet.resources.spec.tools import CODE_TOOLS
from hivelet.sdk.context import Context
from hivelet.sdk.request_files import file_list, with_attachments
from hivelet.sdk.runtime.attempt import Attempt

_SYSTEM = "You do one task of a larger plan. Do just that task, and reply with its result."
_STDERR_LINES = 12
_PASSED = "The check has passed."
_RUN_CHECK = f"""\
import json, pathlib, sys
given, here = json.load(sys.stdin), pathlib.Path(__file__).parent
(here / "answer.py").write_text(given["answer.py"])
(here / "task_check.py").write_text(given["check"])
exec(compile(given["check"], "task_check.py", "exec"), {{"result": given["result"]}})
print({_PASSED!r})
"""


def _stderr_tail(result: Json) -> str:
    return "\n".join(result["stderr"].splitlines()[-_STDERR_LINES:])


async def _check(ctx: Context, answer: Json) -> str | None:
    """Runs the task's `check` on an answer, and returns what went wrong, if anything."""
    code = python_in(answer) if isinstance(answer, str) else None
    # The exit status is not enough, because the answer's code could end the program before the check has.
    given = {"check": ctx.input["check"], "result": answer, "answer.py": code or ""}
    ran = await ctx.tool("run_python", code=_RUN_CHECK, input=given, seconds=limits.MODEL_PROGRAM_SECONDS)
    # The program's folder has a random name, which tells the model and the user nothing.
    ran["stderr"] = re.sub(r'File "/[^"]*/(?=answer.py)', 'File "', ran["stderr"])
    return None if _PASSED in ran["stdout"] and not ran["exitCode"] else _stderr_tail(ran) or "It ended early."


async def handle(attempt: Attempt) -> Outcome:
    """Runs one task of a plan, which is either a tool call or an instruction for a model."""
    ctx = Context(attempt)

    async def use_tool() -> Json:
        result = await ctx.tool(ctx.input["tool"], **ctx.input["arguments"])
        if ctx.input["tool"] in CODE_TOOLS and result["exitCode"]:
            tail = _stderr_tail(result)
            raise HiveletError(Reason.TOOL_ERROR, f"The code exited with status {result['exitCode']}.\n{tail}".strip())
        return result

    async def follow_instruction() -> Json:
        # A task with a check is granted `run_python` for that alone, unless its own `tools` have it too.
        grant, own_check = attempt.task_config.grant, partial(_check, ctx) if "check" in ctx.input else None
        tools, wanted = ctx.input["tools"] if own_check else grant.tools, grant.model
        request = await with_attachments(attempt, "\n\n".join([*file_list(attempt), ctx.input["text"]]), tools)
        weights = wanted.weights.given() if wanted.weights else {}
        task_profile = None if wanted.requires is None else TaskProfile(wanted.requires.given(), weights)
        output = ctx.input.get("output")
        options = {"model": task_profile, "output": output, "stream": output is None, "own_check": own_check}
        return await ctx._run_model_loop(request, [], _SYSTEM, tools, in_session=False, **options)

    return await attempt.in_workspace(use_tool if "tool" in ctx.input else follow_instruction)
