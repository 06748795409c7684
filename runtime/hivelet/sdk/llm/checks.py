"""Checks a cheap model's reply before it is used, and asks a stronger model if the reply looks wrong."""

import json
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

from hivelet.base.values import Json
from hivelet.capabilities import answers
from hivelet.capabilities.replies import unfenced
from hivelet.errors import NO_VALID_REPLY, HiveletError, Reason
from hivelet.protocol.transcript import History, Message
from hivelet.protocol.worker.call_parameters import CallParameters
from hivelet.resources.spec.tools import BUILT_IN
from hivelet.sdk.llm.model_chain import ChainReply, ModelChain
from hivelet.sdk.llm.results import ToolResults
from hivelet.sdk.llm.tool_specs import arguments_of
from hivelet.sdk.runtime.journal import Journal

# At the temperature of the first sample, which is often 0, a model would repeat any mistake.
_SECOND_SAMPLE = CallParameters(temperature=0.7)
_SOURCE_CHARACTERS = 1_000_000
_UNSOURCED, _DISAGREED = "gave a value that is not in its source", "gave two different answers"
_CUT_OFF = "gave a reply that was cut off"


@dataclass
class AnswerChecks:
    """Checks the typed answers, the short or numeric answers, and the first tool calls of one loop."""

    journal: Journal
    chain: ModelChain
    results: ToolResults
    needs_reasoning: bool
    """Whether the task requires reasoning, so that the last number of a text counts as its answer."""
    sources: list[Message | History] = field(default_factory=list)
    """The prompt, and the tools' results so far."""

    async def reply(self, ask: Callable[..., Awaitable[ChainReply]], schemas: Json, **options: Any) -> ChainReply:
        """Returns the first reply that passes its checks or repeats a weaker model's, or else the last one."""
        reply, doubted = await ask(**options), list[Json]()
        while self.chain.checks_of(reply.model):
            values, check = self._values(reply, options), None
            if reply.unusable and not options["stream"]:
                check = _CUT_OFF
            elif (own := answers.comparable(values)) not in doubted and answers.has_values(own):
                doubted.append(own)
                check = await self._failed_check(reply, values, ask, schemas, options)
            if not check:
                break
            if not await self.chain.doubt(reply, check):
                await self.journal.note(f"`{reply.model}` {check}, and no stronger model could be asked.")
                break
            try:
                weaker, reply = reply.model, await ask(**options)
            except HiveletError as error:
                # The checks can be wrong, so a doubted answer is better than none.
                if error.reason == Reason.MODEL_REFUSED:
                    raise
                self.chain.go_back()
                await self.journal.note(f"`{reply.model}` {check}, and a stronger model failed with {error.reason}.")
                break
            if reply.model == weaker:
                await self.journal.note(f"`{weaker}` {check}, and the rules or the budget allow no stronger model.")
                break
        return reply

    def _values(self, reply: ChainReply, options: Json) -> Json:
        """Returns what there is to check in a reply, or None."""
        if reply.unusable:
            return None
        if calls := reply.message.calls:
            # A later call, or code, or a file's content, may rightly differ from one sample to the next.
            is_first = not any(isinstance(each, Message) and each.role == "tool" for each in self.sources[-1:])
            is_checked = is_first and not any(call.name in BUILT_IN for call in calls)
            return [{call.name: [True, arguments_of(call)]} for call in calls] if is_checked else None
        if options["reply_schema"]:
            try:
                return json.loads(unfenced(reply.text))
            except (ValueError, RecursionError):
                return None
        if options["stream"]:
            return None
        question = next(
            (each.text for each in self.sources[::-1] if isinstance(each, Message) and each.role == "user"), ""
        )
        number = answers.last_number(reply.text, question) if self.needs_reasoning else None
        return number if number is not None else reply.text if answers.is_label(reply.text) else None

    async def _failed_check(
        self, reply: ChainReply, values: Json, ask: Callable[..., Awaitable[ChainReply]], schemas: Json, options: Json
    ) -> str | None:
        checks = self.chain.checks_of(reply.model)
        # A single value, or an answer that takes reasoning, is usually worked out, so its source need not have it.
        if "source" in checks and isinstance(values, dict | list) and not self.needs_reasoning:
            source = await self._source(self.sources)
            if source is not None and answers.has_unsourced_value(values, source, schemas):
                return _UNSOURCED
        if "agreement" not in checks:
            return None
        try:
            second = await ask(**options | {"stream": False, "parameters": _SECOND_SAMPLE})
        except HiveletError as error:
            return _DISAGREED if error.reason in NO_VALID_REPLY else None
        if isinstance(values, str) and not options["reply_schema"]:
            return None if answers.mentions(second.text, values) else _DISAGREED
        again = self._values(second, options | {"stream": False})
        return None if answers.comparable(again) == answers.comparable(values) else _DISAGREED

    async def _source(self, sources: Sequence[Message | History]) -> str | None:
        """Returns all the text that the model was given, or None if it was given anything else too."""
        texts = []
        for each in sources:
            if isinstance(each, History) or any(file.pictures for file in each.attachments):
                return None
            texts.append(await self.results.text(each))
        return "\n".join(texts) if sum(map(len, texts)) <= _SOURCE_CHARACTERS else None
