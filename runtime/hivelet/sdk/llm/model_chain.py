"""The models of one conversation: who is asked, what they are found to do, and who comes next."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, Self

from hivelet import limits
from hivelet.base.values import Json
from hivelet.capabilities.profiles import Dimension, TaskProfile
from hivelet.errors import HiveletError, Reason
from hivelet.protocol.transcript import History, Message, ModelReply
from hivelet.protocol.worker.effects import ChooseModel, Complete, RateReply
from hivelet.resources.spec.choice import Candidate, Choice, Scores, Weights
from hivelet.sdk.llm.tool_specs import ToolSpec
from hivelet.sdk.runtime import branches
from hivelet.sdk.runtime.journal import Journal

_REFUSED = (Reason.DENIED, Reason.BUDGET_EXCEEDED, Reason.PRICE_UNKNOWN)


@dataclass(frozen=True)
class ChainReply:
    key: str
    """Where it is in the journal."""
    model: str
    gaps: Mapping[str, float]
    """Of that model. It had help with these."""
    message: Message
    cut: bool
    """Whether it ended at `max_tokens`."""
    unusable: bool
    """Whether it was cut, and no journal of format 1 has gone on with it anyway."""

    @property
    def text(self) -> str:
        return self.message.text


def _ranking(choice: Json) -> list[Candidate]:
    return Choice.model_validate(choice).ranking


class ModelChain:
    def __init__(self, journal: Journal, wanted: Mapping[str, Any], ranking: list[Candidate]) -> None:
        self._journal, self._wanted, self._ranking = journal, wanted, ranking
        self._left: list[str] = []
        self._retreat: HiveletError | list[Candidate] | None = None
        """For when the stronger models are refused: the failure that stands, or the ranking to go on with."""

    @classmethod
    async def of(cls, journal: Journal, model: str | TaskProfile | None) -> Self:
        wanted: dict[str, Any] = {"profile": model}
        if isinstance(model, TaskProfile):
            wanted = {"requires": Scores.of(model.capabilities), "weights": Weights.of(model.weights)}
        chosen = await journal.remote(ChooseModel, "model", wanted, **wanted)
        return cls(journal, wanted, _ranking(chosen.value))

    @property
    def gaps(self) -> Mapping[str, float]:
        """Of the model that is asked first."""
        return self._ranking[0].gaps.given()

    @property
    def needs_tools(self) -> bool:
        """Whether this very request is said to need them. What an Agent's manifest says is of all its requests."""
        return bool("requires" in self._wanted and self._wanted["requires"].tool_usage)

    async def ask(
        self, messages: Sequence[Message | History], past: int, offers: Sequence[ToolSpec] = (), **options: Any
    ) -> ChainReply:
        named = [each.digest if isinstance(each, Message) else each for each in messages]
        identity = (named, [offer.name for offer in offers])
        asked = {"messages": messages, "past": past, "tools": [offer.signature() for offer in offers], **options}
        while True:
            key = branches.CURRENT.get().coming_key
            try:
                said = (await self._journal.remote(Complete, "model", identity, models=self._ranking, **asked)).value
                break
            except HiveletError as error:
                retreat, self._retreat = self._retreat, None
                if retreat is None or error.reason not in _REFUSED:
                    raise
                if isinstance(retreat, HiveletError):
                    message = f"{retreat.message} No stronger model could be asked. {error.message}"
                    raise HiveletError(retreat.reason, message) from None
                self._ranking = retreat
        self._retreat = None
        reply = ModelReply.stored(said)
        gaps = next((each.gaps.given() for each in self._ranking if each.profile == reply.model), {})
        return ChainReply(key, reply.model, gaps, reply.message, reply.cut, reply.cut and not reply.accepted)

    async def observe(self, reply: ChainReply, outcomes: Mapping[Dimension, bool]) -> None:
        """What a schema made a model do is not to its credit, or the help would end for having worked."""
        helped = reply.gaps.keys() & {"tool_usage", "structured_output"}
        if own := {name: right for name, right in outcomes.items() if name not in helped}:
            with suppress(HiveletError):
                await self._journal.remote(RateReply, "outcome", None, of=reply.key, outcomes=own)

    async def escalate(self, reply: ChainReply, dimension: Dimension, failure: HiveletError | None = None) -> bool:
        """Moves to the models that are stronger there, if any are. With no `failure`, the old one can go on."""
        if reply.model in self._left or len(self._left) == limits.RANKED_MODELS:
            return False
        self._left.append(reply.model)
        beyond = {"beyond": (reply.model, dimension), "left": self._left}
        chosen = await self._journal.remote(ChooseModel, "model", beyond, **self._wanted, **beyond)
        if chosen.value is not None:
            self._retreat, self._ranking = failure or self._ranking, _ranking(chosen.value)
        return chosen.value is not None
