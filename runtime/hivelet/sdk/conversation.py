"""A model in a bounded loop: it calls tools until it answers, and hears what was wrong with an answer."""

from collections import Counter
from dataclasses import dataclass, field
from typing import Any

from pydantic import ValidationError

from hivelet import limits
from hivelet.capabilities.profiles import Dimension
from hivelet.errors import HiveletError, Reason, complaints
from hivelet.sdk.failures import with_partial
from hivelet.sdk.offers import ERROR, Toolbox, echo
from hivelet.sdk.outputs import Output
from hivelet.sdk.panel import Panel, Reply


@dataclass
class Conversation:
    """One request, which is the last of `messages`. All that is said is added to those."""

    panel: Panel
    messages: list[dict[str, Any]]
    toolbox: Toolbox
    output: Output | None
    stream: bool
    past: int = field(init=False)
    _failing: Counter[Dimension] = field(default_factory=Counter, init=False)
    """The failures in a row."""

    def __post_init__(self) -> None:
        self.past = len(self.messages) - 1

    async def answer(self) -> Any:
        try:
            return await self._turns()
        except HiveletError as error:
            said = [message["content"] for message in self.messages[self.past :] if message["role"] != "user"]
            partial = next((text for text in reversed(said) if text and not text.startswith(ERROR)), None)
            raise with_partial(error, partial) from None

    async def _turns(self) -> Any:
        options = {"reply_schema": self.output and self.output.schema, "stream": self.stream}
        last_calls, first_try, turns = None, 0, 0
        must = "call" if self.panel.needs_tools else None
        while turns < limits.MODEL_TURNS:
            reply = await self.panel.ask(self.messages, self.past, self.toolbox.offers, must=must, **options)
            must = None
            if reply.calls:
                turns += 1
                calls = [echo(call)["function"] for call in reply.calls]
                # A model that needs its calls constrained tends to repeat one that has worked, where it should answer.
                if "tool_usage" in reply.gaps and calls == last_calls:
                    must = "answer"
                else:
                    last_calls = calls if await self._use_tools(reply) else None
                    self._failing["structured_output"] = 0
                continue
            first_try = first_try if self._failing["structured_output"] else len(self.messages)
            self.messages.append({"role": "assistant", "content": reply.text or "(nothing)"})
            if self.output is None:
                return reply.text
            try:
                value = self.output.read(reply.text)
            except ValidationError as error:
                await self._repair(
                    reply, "It was too long, and was cut off" if reply.cut else complaints(error), first_try
                )
                continue
            if not self._failing["structured_output"]:
                await self.panel.observe(reply, {"structured_output": True})
            return value
        last = next((message["content"] for message in reversed(self.messages) if message["content"]), "")
        raise HiveletError(
            Reason.TURN_LIMIT,
            f"The model still called tools after {limits.MODEL_TURNS} turns. The last result: {last[:500]}",
        )

    async def _use_tools(self, reply: Reply) -> bool:
        """Whether all of them worked."""
        self.messages.append(
            {"role": "assistant", "content": reply.text or None, "tool_calls": list(map(echo, reply.calls))}
        )
        results = []
        for call in reply.calls:
            results.append(used := await self.toolbox.use(call))
            self.messages.append({"role": "tool", "tool_call_id": call["id"], "content": used.heard})
        outcomes: dict[Dimension, bool] = {"tool_usage": all(used.valid for used in results)}
        if programs := [used.ran for used in results if used.ran is not None]:
            outcomes["code_generation"] = all(programs)
        # A repair is no new sample.
        await self.panel.observe(reply, {name: right for name, right in outcomes.items() if not self._failing[name]})
        for name, right in outcomes.items():
            self._failing[name] = 0 if right else self._failing[name] + 1
            if self._failing[name] >= limits.OUTPUT_TRIES and await self.panel.escalate(reply, name):
                self._failing[name] = 0
                break
        return not any(used.heard.startswith(ERROR) for used in results)

    async def _repair(self, reply: Reply, wrong: str, first_try: int) -> None:
        if not self._failing["structured_output"] and not reply.cut:
            await self.panel.observe(reply, {"structured_output": False})
        self._failing["structured_output"] += 1
        if (tries := self._failing["structured_output"]) < limits.OUTPUT_TRIES:
            again = f"That reply is not valid. {wrong}. Reply again, with JSON alone."
            self.messages.append({"role": "user", "content": again})
            return
        failure = HiveletError(
            Reason.INVALID_OUTPUT, f"The model gave no valid reply in {tries} tries. The last: {wrong}."
        )
        if not await self.panel.escalate(reply, "structured_output", failure):
            raise failure
        # The stronger model keeps the tools' results, and is spared the wrong replies.
        del self.messages[first_try:]
        self._failing["structured_output"] = 0
