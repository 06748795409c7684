"""Runs the bounded loop in which a model calls tools until it answers, and is asked to correct an invalid answer."""

import re
from collections import Counter
from collections.abc import Awaitable, Callable, Iterator
from dataclasses import dataclass, field
from functools import partial
from itertools import groupby
from typing import Any

from pydantic import ValidationError

from hivelet import limits
from hivelet.capabilities.profiles import Dimension
from hivelet.errors import HiveletError, Reason, error_summary
from hivelet.protocol.tool_results import READ_RESULT
from hivelet.protocol.transcript import Message, ToolCall
from hivelet.sdk.llm.checks import AnswerChecks
from hivelet.sdk.llm.model_chain import ChainReply, ModelChain
from hivelet.sdk.llm.outputs import Output
from hivelet.sdk.llm.results import ToolResults
from hivelet.sdk.llm.tool_specs import ERROR, Toolbox, ToolOutput, arguments_of
from hivelet.sdk.llm.turns import Past, Turn
from hivelet.sdk.llm.view import PromptView
from hivelet.sdk.runtime.concurrency import together
from hivelet.sdk.runtime.failures import with_partial

CUT_OFF = "It was too long, and was cut off at `max_tokens`."
_NOT_RUN = f"{ERROR}{Reason.MAX_TOKENS}: this call did not run. {CUT_OFF} Do the work in smaller calls."
_CALLS_AT_ONCE = 16
_WRITTEN_CALL = re.compile(r'\n\{\s{0,20}"name": ?"([-\w]{1,64})",\s{0,20}"(?:arguments|parameters)":')
_ONLY_WRITTEN = (
    "Your reply has a tool call that is only text, so it did not run. If you need the tool, call it now, and "
    "write nothing else. If you do not, give your whole answer again."
)
OwnCheck = Callable[[Any], Awaitable[str | None]]
"""A task's own check, which takes an answer, and returns what is wrong with it."""


def cut_off_error(what: str) -> HiveletError:
    fix = "Raise `max_tokens` in its profile, or ask for less at a time."
    return HiveletError(Reason.MAX_TOKENS, f"{what} at its `max_tokens`, or at the end of its context window. {fix}")


@dataclass
class AgentLoop:
    """Answers one request, and holds the messages from the model and its tools until the answer is complete."""

    chain: ModelChain
    earlier: Past
    request: Message
    toolbox: Toolbox
    output: Output | None
    stream: bool
    results: ToolResults
    most_turns: int
    turn: Turn | None = None
    """The turn in which the tool calls, their results and the reply are saved, if later turns need them."""
    checks: AnswerChecks | None = None
    own_check: OwnCheck | None = None
    _failed_checks: int = field(default=0, init=False)
    _view: PromptView = field(init=False)
    _last_text: str | None = field(default=None, init=False)
    """The latest text from the model or a tool that is not an error."""
    _failures: Counter[Dimension] = field(default_factory=Counter, init=False)
    """The number of consecutive failures in each dimension."""
    _cut_calls: int = field(default=0, init=False)
    _has_asked_about_call: bool = field(default=False, init=False)

    def __post_init__(self) -> None:
        self._view = PromptView(self.chain, self.results, self.earlier, self.request)
        if self.checks:
            self.checks.sources = [*self.earlier, self.request]

    async def answer(self) -> Any:
        """Runs the loop, and returns the answer. If a limit ends the loop, the error carries the last text so far."""
        try:
            return await self._turns()
        except HiveletError as error:
            raise with_partial(error, self._last_text) from None

    def keep_reply(self, message: Message) -> None:
        if self.turn:
            self.turn.add_reply(message)

    def _add(self, message: Message) -> None:
        self._view.recent.append(message)
        if message.role != "user" and message.text and not message.text.startswith(ERROR):
            self._last_text = message.text

    def _keep(self, message: Message) -> None:
        self._add(message)
        if self.checks and message.role == "tool":
            self.checks.sources.append(message)
        if self.turn:
            self.turn.add(message)

    async def _turns(self) -> Any:
        options = {"reply_schema": self.output and self.output.schema, "stream": self.stream}
        tools = [spec.signature() for spec in self.toolbox.specs]
        last_calls, turns, ask = None, 0, partial(self._view.complete, tools)
        if self.checks:
            ask = partial(self.checks.reply, ask, [options["reply_schema"], *(each.parameters for each in tools)])
        must = "call" if self.chain.needs_tools else None
        while turns < self.most_turns:
            reply = await ask(must=must, **options)
            must, turns = None, turns + 1
            if reply.message.calls:
                calls = [(call.name, arguments_of(call) or {}) for call in reply.message.calls]
                if reply.unusable:
                    self._refuse_calls(reply)
                elif "tool_usage" in reply.gaps and calls == last_calls:
                    # A model that needs its calls constrained tends to repeat one that has worked.
                    must = "answer"
                else:
                    last_calls = calls if await self._use_tools(reply) else None
                    self._failures["structured_output"] = 0
                continue
            if self.output is None:
                if turns < self.most_turns and self._asks_about_written_call(reply):
                    continue
                if reply.unusable or await self._passes_own_check(reply, reply.text):
                    return self._text_of(reply)
                continue
            try:
                # A cut-off reply is not parsed, because a truncated number, for example, would still be valid.
                value, problem = (None, CUT_OFF) if reply.unusable else (self.output.read(reply.text), None)
            except ValidationError as error:
                problem = f"{error_summary(error)}."
            if problem:
                self._add(reply.message)
                must = await self._repair(reply, problem)
                continue
            if not self._failures["structured_output"]:
                await self.chain.observe(reply, {"structured_output": True})
            if await self._passes_own_check(reply, value):
                self.keep_reply(reply.message)
                return value
        last = next((message.text for message in reversed(self._view.recent) if message.text), "")
        problem = f"The model had no answer after {self.most_turns} turns. Raise `budget.turns` if it needs more."
        raise HiveletError(Reason.TURN_LIMIT, f"{problem} The last result: {last[:500]}")

    def _asks_about_written_call(self, reply: ChainReply) -> bool:
        """Asks the model once about prose that has the JSON of a call in it, which may be a call or only an example."""
        if reply.unusable or reply.is_format_1 or self._has_asked_about_call:
            return False
        outside_code_blocks = "".join(reply.text.split("```")[::2])
        if {spec.name for spec in self.toolbox.specs}.isdisjoint(_WRITTEN_CALL.findall(outside_code_blocks)):
            return False
        self._has_asked_about_call = True
        self._add(reply.message)
        self._add(Message.of("user", _ONLY_WRITTEN))
        return True

    async def _passes_own_check(self, reply: ChainReply, answer: Any) -> bool:
        """Runs the task's own check. After a failure, the next model to ask is a stronger one, if there is any."""
        if not (problem := self.own_check and await self.own_check(answer)):
            return True
        if await self.chain.doubt(reply, "gave an answer that failed the task's `check`"):
            return False
        self._failed_checks += 1
        if self._failed_checks == limits.OUTPUT_TRIES:
            message = f"No answer passed the task's `check` in {self._failed_checks} tries. The last: {problem}"
            raise HiveletError(Reason.CHECK_FAILED, message)
        self._add(reply.message)
        self._add(
            Message.of("user", f"That failed its check. {problem}\nFix the cause, and give the whole answer again.")
        )
        return False

    def _text_of(self, reply: ChainReply) -> str:
        if reply.unusable:
            self._keep(reply.message)
            raise cut_off_error(f"The reply of the model `{reply.model}` was cut off")
        self.keep_reply(reply.message)
        return reply.text

    def _refuse_calls(self, reply: ChainReply) -> None:
        """Answers every call of a cut-off reply with an error, and runs none of them.

        The remainder of a truncated call may be valid, and yet mean something else.
        """
        self._keep(reply.message)
        for call in reply.message.calls:
            self._keep(Message.result(call.id, _NOT_RUN))
        self._cut_calls += 1
        if self._cut_calls == limits.OUTPUT_TRIES:
            name = reply.message.calls[-1].name[:64]
            raise cut_off_error(
                f"The model `{reply.model}` wrote {self._cut_calls} calls of `{name}` that were each cut off"
            )

    def _batches(self, calls: list[ToolCall]) -> Iterator[list[ToolCall]]:
        """Groups the calls that may run at the same time, which are read-only calls that follow each other."""
        for is_read_only, group in groupby(calls, self.toolbox.is_read_only):
            found, size = list(group), _CALLS_AT_ONCE if is_read_only else 1
            yield from (found[start : start + size] for start in range(0, len(found), size))

    async def _use(self, call: ToolCall) -> tuple[ToolOutput, Message]:
        if call.name == READ_RESULT.name and all(spec.name != call.name for spec in self.toolbox.specs):
            message = await self.results.read(call.id, arguments_of(call) or {})
            return ToolOutput(message.text), message
        output = await self.toolbox.use(call)
        return output, await self.results.message(call.id, output)

    async def _use_tools(self, reply: ChainReply) -> bool:
        """Runs the reply's tool calls, and returns whether all of them succeeded."""
        self._keep(reply.message)
        results, self._cut_calls = [], 0
        for batch in self._batches(reply.message.calls):
            for output, message in await together([partial(self._use, call) for call in batch]):
                results.append(output)
                self._keep(message)
        outcomes: dict[Dimension, bool] = {"tool_usage": all(output.valid for output in results)}
        if programs := [output.program_succeeded for output in results if output.program_succeeded is not None]:
            outcomes["code_generation"] = all(programs)
        # An attempt to correct a failure is not rated, because it is not an independent sample of the model's ability.
        await self.chain.observe(
            reply, {name: succeeded for name, succeeded in outcomes.items() if not self._failures[name]}
        )
        for name, succeeded in outcomes.items():
            self._failures[name] = 0 if succeeded else self._failures[name] + 1
            if self._failures[name] >= limits.OUTPUT_TRIES and await self.chain.escalate(reply, name):
                self._failures[name] = 0
                break
        return not any(output.text.startswith(ERROR) for output in results)

    async def _repair(self, reply: ChainReply, problem: str) -> str | None:
        """Prepares the next try after an invalid answer, and returns the `must` option for that try."""
        if not self._failures["structured_output"] and not reply.cut:
            await self.chain.observe(reply, {"structured_output": False})
        self._failures["structured_output"] += 1
        if (tries := self._failures["structured_output"]) < limits.OUTPUT_TRIES:
            self._add(Message.of("user", f"That reply is not valid. {problem} Reply again, with JSON alone."))
            return "answer"
        failure = HiveletError(
            Reason.INVALID_OUTPUT, f"The model gave no valid reply in {tries} tries. The last: {problem}"
        )
        if reply.unusable:
            failure = cut_off_error(
                f"The model `{reply.model}` gave no valid reply in {tries} tries. The last was cut off"
            )
        if not await self.chain.escalate(reply, "structured_output", failure):
            raise failure
        # The stronger model sees the tools' results, but not the invalid replies.
        while self._view.recent and self._view.recent[-1].role != "tool":
            self._view.recent.pop()
        self._failures["structured_output"] = 0
        return None
