"""Helps a weak model in the ways that take several calls. The gateway applies the help that takes only one call."""

from contextlib import suppress
from dataclasses import replace
from typing import Annotated, Any

from pydantic import BaseModel, Field, ValidationError

from hivelet import limits
from hivelet.base.values import Json, as_text
from hivelet.capabilities.replies import python_in
from hivelet.errors import NO_VALID_REPLY, HiveletError, Reason, error_summary
from hivelet.protocol.transcript import Message
from hivelet.resources.spec.tools import CODE_TOOLS, FILE_TOOLS
from hivelet.sdk.llm.loop import CUT_OFF, AgentLoop
from hivelet.sdk.llm.model_chain import ChainReply, ModelChain
from hivelet.sdk.llm.outputs import Output
from hivelet.sdk.llm.tool_specs import ToolSpec
from hivelet.sdk.llm.turns import Past

_TOOLS_A_PROGRAM_REPLACES = {*CODE_TOOLS, *FILE_TOOLS}
_WRITE = "Write one Python program that does this and prints {}. Reply with the code alone, in a ```python block."
_SPLIT = "Do not solve this yet. List the two to four small steps that it takes, as JSON."
_STDERR_LINES = 8


class _Steps(BaseModel, extra="forbid", defer_build=True):
    steps: list[Annotated[str, Field(min_length=1, max_length=200)]] = Field(min_length=1, max_length=4)


def _user(*paragraphs: str) -> Message:
    return Message.of("user", "\n\n".join(paragraphs))


def _request(loop: AgentLoop, *paragraphs: str) -> Message:
    """Returns a rewording of the loop's request, with the request's files."""
    return _user(*paragraphs).followed_by(*loop.request.attachments)


async def answer(loop: AgentLoop) -> Any:
    """Answers the loop's request by a program, in smaller steps or directly, depending on where the model is weak."""
    gaps, specs = loop.chain.gaps, {spec.name: spec for spec in loop.toolbox.specs}
    if "code_generation" in gaps and "run_python" in specs and _TOOLS_A_PROGRAM_REPLACES.issuperset(specs):
        return await _by_program(loop, specs["run_python"])
    if gaps.keys() & {"planning", "reasoning"}:
        return await _in_steps(loop)
    return await loop.answer()


def _program_problem(result: Json, output: Output | None) -> str | None:
    if result["exitCode"]:
        return "\n".join(
            [f"It exited with status {result['exitCode']}.", *result["stderr"].splitlines()[-_STDERR_LINES:]]
        )
    if not result["stdout"].strip():
        return "It printed nothing."
    try:
        if output:
            output.read(result["stdout"])
    except ValidationError as error:
        return f"What it printed is not valid. {error_summary(error)}."
    return None


async def _by_program(loop: AgentLoop, python: ToolSpec) -> Any:
    """Asks the model for a program, runs it, and asks for a fix if it fails. Returns what the program printed."""
    chain, output, earlier = loop.chain, loop.output, loop.earlier
    printed = f"the result as JSON in the schema {as_text(output.schema)}" if output else "the result"
    while True:
        messages = [*earlier, _request(loop, loop.request.text, _WRITE.format(printed))]
        for tries in range(limits.OUTPUT_TRIES):
            reply = await chain.complete(messages, len(earlier))
            code = not reply.unusable and python_in(reply.text)
            result = code and (await python.call({"code": code})).value
            problem = (
                _program_problem(result, output) if result else CUT_OFF if reply.unusable else "It holds no Python."
            )
            if not tries:
                await chain.observe(reply, {"code_generation": not problem})
            reason = Reason.TOOL_ERROR if problem else Reason.CHECK_FAILED
            if result and not problem:
                value = output.read(result["stdout"]) if output else result["stdout"].strip()
                if not (problem := loop.own_check and await loop.own_check(value)):
                    loop.keep_reply(Message.of("assistant", result["stdout"].strip()))
                    return value
            messages += [reply.message, _user(f"That did not work. {problem}", _WRITE.format(printed))]
        message = f"The model wrote no working program in {limits.OUTPUT_TRIES} tries. The last: {problem}"
        if not await chain.escalate(reply, "code_generation", failure := HiveletError(reason, message)):
            raise failure


async def _try_ask(chain: ModelChain, messages: Past, past: int, **options: Any) -> ChainReply | None:
    """Returns the model's reply, or None if it is unusable. The steps are optional, so the request then goes on."""
    try:
        reply = await chain.complete(messages, past, **options)
    except HiveletError as error:
        if error.reason not in NO_VALID_REPLY:
            raise
        return None
    return None if reply.unusable else reply


async def _in_steps(loop: AgentLoop) -> Any:
    """Has the model split the request into steps, do one step at a time, and then answer from their results."""
    chain, earlier, request = loop.chain, loop.earlier, loop.request.text
    listing, steps, past = Output(_Steps), [], len(earlier)
    if reply := await _try_ask(chain, [*earlier, _request(loop, request, _SPLIT)], past, reply_schema=listing.schema):
        with suppress(ValidationError):
            steps = listing.read(reply.text).steps
    if len(steps) < 2:
        return await loop.answer()
    if loop.toolbox.specs:
        # With tools, the steps are only listed, because a separate turn for each could repeat a tool's side effect.
        notes = ["Take these steps, one at a time:", *(f"- {step}" for step in steps)]
    else:
        messages, notes = list(earlier), ["You have worked this out so far:"]
        for index, step in enumerate(steps):
            demand = f"Do only this step, briefly: {step}"
            messages.append(_user(demand) if index else _request(loop, request, demand))
            if not (reply := await _try_ask(chain, messages, past)):
                return await loop.answer()
            messages.append(reply.message)
            notes.append(f"- {step} {reply.text}")
    return await replace(loop, request=_request(loop, "\n".join(notes), request)).answer()
