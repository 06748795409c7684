"""Calls the ranked models of one request, rates their replies, and escalates to stronger models after failures."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, Self

from hivelet import limits
from hivelet.base.values import Json
from hivelet.capabilities.profiles import Dimension, TaskProfile
from hivelet.errors import HiveletError, Reason
from hivelet.protocol.signatures import Signature
from hivelet.protocol.transcript import History, Message, ModelReply, Overflow
from hivelet.protocol.worker.effects import IS_SHOWN, ChooseModel, Complete, DeferredChoice, KeepSummary, RateReply
from hivelet.resources.spec.choice import Candidate, Choice, Scores, Weights
from hivelet.sdk.runtime import branches
from hivelet.sdk.runtime.journal import Journal

_REFUSED = (Reason.DENIED, Reason.BUDGET_EXCEEDED, Reason.PRICE_UNKNOWN)


class MustShorten(Exception):
    """Signals that no model was called, because the prompt is too long."""

    def __init__(self, overflow: Overflow) -> None:
        self.overflow = overflow


@dataclass(frozen=True)
class ChainReply:
    """Holds a model's reply, and what the loop needs to know about the model that wrote it."""

    key: str
    """The journal key of the model call."""
    model: str
    gaps: Mapping[str, float]
    """The dimensions in which that model is too weak for the task, and in which it therefore had reinforcement."""
    message: Message
    cut: bool
    """Whether the reply was cut off at `max_tokens`."""
    usage: tuple[int, int] | None = None
    is_format_1: bool = False
    """Whether the reply comes from a journal of storage format 1, whose loop took any text for the answer."""

    @property
    def unusable(self) -> bool:
        """Whether the reply was cut off and must not be used. A journal of format 1 may have accepted such a reply."""
        return self.cut and not self.is_format_1

    @property
    def text(self) -> str:
        return self.message.text


def _ranking(choice: Json) -> list[Candidate]:
    return Choice.model_validate(choice).ranking


class ModelChain:
    """Holds the ranking of models for one request, and sends each call to the gateway with that ranking."""

    def __init__(
        self, journal: Journal, wanted: Mapping[str, Any], ranking: list[Candidate], deferred: DeferredChoice | None
    ) -> None:
        self._deferred = deferred
        self._journal, self._wanted, self._ranking = journal, wanted, ranking
        self._before = ranking
        self._abandoned: list[str] = []
        """The models that the chain has escalated away from."""
        self._fallback: HiveletError | list[Candidate] | None = None
        """What to do if the stronger models are refused: either the failure to raise, or the ranking to return to."""

    @classmethod
    async def of(
        cls,
        journal: Journal,
        model: str | TaskProfile | None,
        messages: Sequence[Message] = (),
        suggested: str | None = None,
    ) -> Self:
        """Asks the gateway to rank the models for a profile's name, a `TaskProfile`, or else the manifest's `model`.

        If the `messages` of the request have pictures, the models that can see are preferred. `suggested` is the model
        that a framework's code names, which need not have a profile.
        """
        wanted: dict[str, Any] = {"profile": model}
        if isinstance(model, TaskProfile):
            wanted = {"requires": Scores.of(model.capabilities), "weights": Weights.of(model.weights)}
        sees = any(each.pictures for message in messages for each in message.attachments)
        # A retry may reuse the model's replies, and then sends no call that could carry the choice.
        more = {"sees": sees, "suggested": suggested, "may_defer": not journal.is_retry}
        key = branches.CURRENT.get().coming_key
        chosen = dict((await journal.remote(ChooseModel, "model", wanted, **wanted, **more)).value)
        is_shown, choice, deferred = chosen.pop(IS_SHOWN, None), Choice.model_validate(chosen), None
        if is_shown is not None:
            deferred = DeferredChoice(key=key, header=journal.asked[key], choice=choice, is_shown=is_shown)
        return cls(journal, {**wanted, "sees": sees}, choice.ranking, deferred)

    @property
    def gaps(self) -> Mapping[str, float]:
        """The dimensions in which the first-ranked model is too weak for the task."""
        return self._ranking[0].gaps.given()

    @property
    def needs_tools(self) -> bool:
        """Whether this request's own `TaskProfile` requires tool usage.

        The requirements in an Agent's manifest do not count, because they describe all its requests and not this one.
        """
        return bool("requires" in self._wanted and self._wanted["requires"].tool_usage)

    async def complete(
        self,
        messages: Sequence[Message | History],
        past: int,
        tools: Sequence[Signature] = (),
        name: str = "model",
        **options: Any,
    ) -> ChainReply:
        """Makes one journaled model call, which is all that `ctx.complete` does, and one turn of the agent's loop.

        `past` is the number of leading messages that precede the current request. With the option `may_overflow`, it
        raises `MustShorten` instead of letting the gateway shorten the prompt. `name` is the call's name in the
        journal.
        """
        named = [each.digest if isinstance(each, Message) else each for each in messages]
        identity = (named, [tool.name for tool in tools])
        fields = {"messages": messages, "past": past, "tools": tools, "deferred": self._deferred, **options}
        while True:
            key = branches.CURRENT.get().coming_key
            try:
                stored = (await self._journal.remote(Complete, name, identity, models=self._ranking, **fields)).value
                break
            except HiveletError as error:
                fallback, self._fallback = self._fallback, None
                if fallback is None or error.reason not in _REFUSED:
                    raise
                if isinstance(fallback, HiveletError):
                    message = f"{fallback.message} No stronger model could be asked. {error.message}"
                    raise HiveletError(fallback.reason, message) from None
                self._ranking = fallback
        self._deferred = None
        if "room" in stored:
            raise MustShorten(Overflow.model_validate(stored))
        self._fallback = None
        reply = ModelReply.stored(stored)
        gaps = next((each.gaps.given() for each in self._ranking if each.profile == reply.model), {})
        return ChainReply(key, reply.model, gaps, reply.message, reply.cut, reply.usage, reply.accepted)

    def go_back(self) -> None:
        """Returns to the ranking from before the last `doubt`, because the stronger models gave no answer."""
        self._ranking, self._fallback = self._before, None

    async def keep_summary(self, history: History) -> None:
        """Stores the summary of stored turns, so that later tasks need not pay for it again."""
        fields = {"thread": history.thread, "turns": history.first}
        await self._journal.remote(KeepSummary, "summary", fields, **fields, text=history.summary)

    async def observe(self, reply: ChainReply, outcomes: Mapping[Dimension, bool]) -> None:
        """Reports to the gateway whether a reply succeeded in each dimension, so that the model's scores follow.

        A dimension in which a schema constrained the model is left out. Otherwise the score would rise, and the
        reinforcement would stop just because it had worked.
        """
        helped = reply.gaps.keys() & {"tool_usage", "structured_output"}
        if unaided := {name: succeeded for name, succeeded in outcomes.items() if name not in helped}:
            with suppress(HiveletError):
                await self._journal.remote(RateReply, "outcome", None, of=reply.key, outcomes=unaided)

    def checks_of(self, model: str | None = None) -> Sequence[str]:
        """Returns the checks that the answers of a model must pass, by default those of the first-ranked one."""
        return next((each.answer_checks for each in self._ranking if model in (None, each.profile)), None) or ()

    async def doubt(self, reply: ChainReply, check: str) -> bool:
        """Switches to the models that are stronger for the task, and returns whether there are any.

        `check` completes a sentence about the model, and says which check its answer has failed.
        """
        return await self._switch(reply, {"doubted": (reply.model, check)}, None)

    async def escalate(self, reply: ChainReply, dimension: Dimension, failure: HiveletError | None = None) -> bool:
        """Switches to the models that are stronger in this dimension, and returns whether there are any.

        If the next call is refused, `failure` is raised. Without a `failure`, the chain returns to the old ranking.
        """
        return await self._switch(reply, {"beyond": (reply.model, dimension)}, failure)

    async def _switch(self, reply: ChainReply, cause: Mapping[str, Any], failure: HiveletError | None) -> bool:
        if reply.model in self._abandoned or len(self._abandoned) == limits.RANKED_MODELS:
            return False
        self._abandoned.append(reply.model)
        beyond = {**cause, "left": self._abandoned}
        chosen = await self._journal.remote(ChooseModel, "model", beyond, **self._wanted, **beyond)
        if chosen.value is not None:
            self._before = self._ranking
            self._fallback, self._ranking = failure or self._ranking, _ranking(chosen.value)
        return chosen.value is not None
