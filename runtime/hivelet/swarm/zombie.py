"""Runs a zombie's single task, after which the process exits."""

from hivelet.base.values import Json
from hivelet.capabilities.profiles import TaskProfile
from hivelet.errors import HiveletError, Reason
from hivelet.protocol.journal import Outcome
from hivelet.sdk.context import Context
from hivelet.sdk.default_task import file_list
from hivelet.sdk.runtime.attempt import Attempt

_SYSTEM = "You do one task of a larger plan. Do just that task, and reply with its result."
_STDERR_LINES = 12


async def handle(attempt: Attempt) -> Outcome:
    """Runs one task of a plan, which is either a tool call or an instruction for a model."""
    ctx = Context(attempt)

    async def use_tool() -> Json:
        result = await ctx.tool(ctx.input["tool"], **ctx.input["arguments"])
        if ctx.input["tool"] == "run_python" and result["exitCode"]:
            tail = "\n".join(result["stderr"].splitlines()[-_STDERR_LINES:])
            raise HiveletError(Reason.TOOL_ERROR, f"The code exited with status {result['exitCode']}.\n{tail}".strip())
        return result

    async def follow_instruction() -> Json:
        prompt = "\n\n".join([*file_list(attempt), ctx.input["text"]])
        tools, wanted = attempt.task_config.grant.tools, attempt.task_config.grant.model
        weights = wanted.weights.given() if wanted.weights else {}
        task_profile = None if wanted.requires is None else TaskProfile(wanted.requires.given(), weights)
        if "output" in ctx.input:
            return await ctx.invoke(prompt, system=_SYSTEM, model=task_profile, tools=tools, output=ctx.input["output"])
        return await ctx.invoke(prompt, system=_SYSTEM, model=task_profile, tools=tools, stream=True)

    return await attempt.in_workspace(use_tool if "tool" in ctx.input else follow_instruction)
