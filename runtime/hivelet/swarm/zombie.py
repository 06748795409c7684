"""Runs a zombie's single task, after which the process exits."""

from hivelet.base.values import Json
from hivelet.capabilities.profiles import TaskProfile
from hivelet.errors import HiveletError, Reason
from hivelet.protocol.journal import Outcome
from hivelet.resources.spec.tools import CODE_TOOLS
from hivelet.sdk.context import Context
from hivelet.sdk.request_files import file_list, with_attachments
from hivelet.sdk.runtime.attempt import Attempt

_SYSTEM = "You do one task of a larger plan. Do just that task, and reply with its result."
_STDERR_LINES = 12


async def handle(attempt: Attempt) -> Outcome:
    """Runs one task of a plan, which is either a tool call or an instruction for a model."""
    ctx = Context(attempt)

    async def use_tool() -> Json:
        result = await ctx.tool(ctx.input["tool"], **ctx.input["arguments"])
        if ctx.input["tool"] in CODE_TOOLS and result["exitCode"]:
            tail = "\n".join(result["stderr"].splitlines()[-_STDERR_LINES:])
            raise HiveletError(Reason.TOOL_ERROR, f"The code exited with status {result['exitCode']}.\n{tail}".strip())
        return result

    async def follow_instruction() -> Json:
        tools, wanted = attempt.task_config.grant.tools, attempt.task_config.grant.model
        request = await with_attachments(attempt, "\n\n".join([*file_list(attempt), ctx.input["text"]]), tools)
        weights = wanted.weights.given() if wanted.weights else {}
        task_profile = None if wanted.requires is None else TaskProfile(wanted.requires.given(), weights)
        output = ctx.input.get("output")
        return await ctx._run_model_loop(
            request, [], _SYSTEM, tools, model=task_profile, output=output, in_session=False, stream=output is None
        )

    return await attempt.in_workspace(use_tool if "tool" in ctx.input else follow_instruction)
