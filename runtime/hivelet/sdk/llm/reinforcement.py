"""Gaps that take several calls to close. The gateway closes those that take one."""

from contextlib import suppress
from dataclasses import replace
from typing import Annotated, Any

from pydantic import BaseModel, Field, ValidationError

from hivelet import limits
from hivelet.base.values import Json, as_text
from hivelet.capabilities.replies import python_in
from hivelet.errors import NO_VALID_REPLY, HiveletError, Reason, complaints
from hivelet.protocol.transcript import Message
from hivelet.sdk.llm.loop import CUT_OFF, AgentLoop
from hivelet.sdk.llm.model_chain import ChainReply, ModelChain
from hivelet.sdk.llm.outputs import Output
from hivelet.sdk.llm.tool_specs import ToolSpec
from hivelet.sdk.llm.turns import Past

_REACHED_BY_CODE = {"run_python", "read_file", "write_file", "list_files"}
_WRITE = "Write one Python program that does this and prints {}. Reply with the code alone, in a ```python block."
_SPLIT = "Do not solve this yet. List the two to four small steps that it takes, as JSON."
_STDERR_LINES = 8


class _Steps(BaseModel, extra="forbid", defer_build=True):
    steps: list[Annotated[str, Field(min_length=1, max_length=200)]] = Field(min_length=1, max_length=4)


def _user(*paragraphs: str) -> Message:
    return Message.of("user", "\n\n".join(paragraphs))


async def answer(conversation: AgentLoop) -> Any:
    gaps, offers = conversation.panel.gaps, {offer.name: offer for offer in conversation.toolbox.offers}
    if "code_generation" in gaps and "run_python" in offers and _REACHED_BY_CODE.issuperset(offers):
        return await _by_program(conversation, offers["run_python"])
    if gaps.keys() & {"planning", "reasoning"}:
        return await _in_steps(conversation)
    return await conversation.answer()


def _flaw(ran: Json, output: Output | None) -> str | None:
    if ran["exitCode"]:
        return "\n".join([f"It exited with status {ran['exitCode']}.", *ran["stderr"].splitlines()[-_STDERR_LINES:]])
    if not ran["stdout"].strip():
        return "It printed nothing."
    try:
        if output:
            output.read(ran["stdout"])
    except ValidationError as error:
        return f"What it printed is not valid. {complaints(error)}."
    return None


async def _by_program(conversation: AgentLoop, python: ToolSpec) -> Any:
    """Extract, run and repair. The answer is what the program printed."""
    panel, output, earlier = conversation.panel, conversation.output, conversation.earlier
    printed = f"the result as JSON in the schema {as_text(output.schema)}" if output else "the result"
    while True:
        messages = [*earlier, _user(conversation.request.text, _WRITE.format(printed))]
        for tries in range(limits.OUTPUT_TRIES):
            reply = await panel.ask(messages, len(earlier))
            ran = not reply.unusable and (code := python_in(reply.text)) and await python.call({"code": code})
            flaw = _flaw(ran, output) if ran else CUT_OFF if reply.unusable else "It holds no Python."
            if not tries:
                await panel.observe(reply, {"code_generation": not flaw})
            if ran and not flaw:
                conversation.keep_reply(Message.of("assistant", text := ran["stdout"].strip()))
                return output.read(text) if output else text
            messages += [reply.message, _user(f"That did not work. {flaw}", _WRITE.format(printed))]
        message = f"The model wrote no working program in {limits.OUTPUT_TRIES} tries. The last: {flaw}"
        if not await panel.escalate(reply, "code_generation", failure := HiveletError(Reason.TOOL_ERROR, message)):
            raise failure


async def _usable(panel: ModelChain, messages: Past, past: int, **options: Any) -> ChainReply | None:
    """The steps are only a help, so the request goes on without them where the model cannot give them."""
    try:
        reply = await panel.ask(messages, past, **options)
    except HiveletError as error:
        if error.reason not in NO_VALID_REPLY:
            raise
        return None
    return None if reply.unusable else reply


async def _in_steps(conversation: AgentLoop) -> Any:
    """The model splits the request, gets one step at a time, and then answers from their results."""
    panel, earlier, request = conversation.panel, conversation.earlier, conversation.request.text
    listing, steps, past = Output(_Steps), [], len(earlier)
    if reply := await _usable(panel, [*earlier, _user(request, _SPLIT)], past, reply_schema=listing.schema):
        with suppress(ValidationError):
            steps = listing.read(reply.text).steps
    if len(steps) < 2:
        return await conversation.answer()
    if conversation.toolbox.offers:
        # A turn for each step could repeat a tool's effect.
        notes = ["Take these steps, one at a time:", *(f"- {step}" for step in steps)]
    else:
        messages, notes = list(earlier), ["You have worked this out so far:"]
        for index, step in enumerate(steps):
            messages.append(_user(*([] if index else [request]), f"Do only this step, briefly: {step}"))
            if not (reply := await _usable(panel, messages, past)):
                return await conversation.answer()
            messages.append(reply.message)
            notes.append(f"- {step} {reply.text}")
    return await replace(conversation, request=_user("\n".join(notes), request)).answer()
