"""Runs the bounded loop in which a model calls tools until it answers, and is asked to correct an invalid answer."""

from collections import Counter
from dataclasses import dataclass, field
from typing import Any

from pydantic import ValidationError

from hivelet import limits
from hivelet.capabilities.profiles import Dimension
from hivelet.errors import HiveletError, Reason, error_summary
from hivelet.protocol.transcript import Message
from hivelet.sdk.llm.model_chain import ChainReply, ModelChain
from hivelet.sdk.llm.outputs import Output
from hivelet.sdk.llm.tool_specs import ERROR, Toolbox, arguments_of
from hivelet.sdk.llm.turns import Past, Turn
from hivelet.sdk.runtime.failures import with_partial

CUT_OFF = "It was too long, and was cut off at `max_tokens`."
_NOT_RUN = f"{ERROR}{Reason.MAX_TOKENS}: this call did not run. {CUT_OFF} Do the work in smaller calls."


def _cut_off_error(what: str) -> HiveletError:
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
    turn: Turn | None = None
    """The turn in which the tool calls, their results and the reply are saved, if later turns need them."""
    _messages: list[Message] = field(default_factory=list, init=False)
    """The messages that came after the request."""
    _failures: Counter[Dimension] = field(default_factory=Counter, init=False)
    """The number of consecutive failures in each dimension."""
    _cut_calls: int = field(default=0, init=False)

    async def answer(self) -> Any:
        """Runs the loop, and returns the answer. If a limit ends the loop, the error carries the last text so far."""
        try:
            return await self._turns()
        except HiveletError as error:
            texts = [message.text for message in self._messages if message.role != "user"]
            partial = next((text for text in reversed(texts) if text and not text.startswith(ERROR)), None)
            raise with_partial(error, partial) from None

    def keep_reply(self, message: Message) -> None:
        if self.turn:
            self.turn.add_reply(message)

    def _keep(self, message: Message) -> None:
        self._messages.append(message)
        if self.turn:
            self.turn.add(message)

    async def _turns(self) -> Any:
        options = {"reply_schema": self.output and self.output.schema, "stream": self.stream}
        last_calls, first_try, turns = None, 0, 0
        must = "call" if self.chain.needs_tools else None
        while turns < limits.MODEL_TURNS:
            messages = [*self.earlier, self.request, *self._messages]
            reply = await self.chain.ask(messages, len(self.earlier), self.toolbox.specs, must=must, **options)
            must = None
            if reply.message.calls:
                turns += 1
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
                return self._text_of(reply)
            first_try = first_try if self._failures["structured_output"] else len(self._messages)
            self._messages.append(reply.message)
            try:
                # A cut-off reply is not parsed, because a truncated number, for example, would still be valid.
                value, problem = (None, CUT_OFF) if reply.unusable else (self.output.read(reply.text), None)
            except ValidationError as error:
                problem = f"{error_summary(error)}."
            if problem:
                must = await self._repair(reply, problem, first_try)
                continue
            if not self._failures["structured_output"]:
                await self.chain.observe(reply, {"structured_output": True})
            self.keep_reply(reply.message)
            return value
        last = next((message.text for message in reversed(self._messages) if message.text), "")
        raise HiveletError(
            Reason.TURN_LIMIT,
            f"The model still called tools after {limits.MODEL_TURNS} turns. The last result: {last[:500]}",
        )

    def _text_of(self, reply: ChainReply) -> str:
        if reply.unusable:
            self._keep(reply.message)
            raise _cut_off_error(f"The reply of the model `{reply.model}` was cut off")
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
            raise _cut_off_error(
                f"The model `{reply.model}` wrote {self._cut_calls} calls of `{name}` that were each cut off"
            )

    async def _use_tools(self, reply: ChainReply) -> bool:
        """Runs the reply's tool calls, and returns whether all of them succeeded."""
        self._keep(reply.message)
        results, self._cut_calls = [], 0
        for call in reply.message.calls:
            results.append(output := await self.toolbox.use(call))
            self._keep(Message.result(call.id, output.text))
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

    async def _repair(self, reply: ChainReply, problem: str, first_try: int) -> str | None:
        """Prepares the next try after an invalid answer, and returns the `must` option for that try."""
        if not self._failures["structured_output"] and not reply.cut:
            await self.chain.observe(reply, {"structured_output": False})
        self._failures["structured_output"] += 1
        if (tries := self._failures["structured_output"]) < limits.OUTPUT_TRIES:
            self._messages.append(
                Message.of("user", f"That reply is not valid. {problem} Reply again, with JSON alone.")
            )
            return "answer"
        failure = HiveletError(
            Reason.INVALID_OUTPUT, f"The model gave no valid reply in {tries} tries. The last: {problem}"
        )
        if reply.unusable:
            failure = _cut_off_error(
                f"The model `{reply.model}` gave no valid reply in {tries} tries. The last was cut off"
            )
        if not await self.chain.escalate(reply, "structured_output", failure):
            raise failure
        # The stronger model sees the tools' results, but not the invalid replies.
        del self._messages[first_try:]
        self._failures["structured_output"] = 0
        return None
