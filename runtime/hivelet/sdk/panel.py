"""The models of one conversation: who is asked, what they are found to do, and who comes next."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, Self

from hivelet.capabilities.profiles import Dimension, TaskProfile
from hivelet.errors import HiveletError, Reason
from hivelet.link import messages as m
from hivelet.resources.choice import Candidate, Choice, Scores, Weights
from hivelet.sdk import branches
from hivelet.sdk.journal import Journal
from hivelet.sdk.offers import Offer
from hivelet.values import Json

_UNAFFORDABLE = (Reason.BUDGET_EXCEEDED, Reason.PRICE_UNKNOWN)


@dataclass(frozen=True)
class Reply:
    key: str
    """Where it is in the journal."""
    model: str
    gaps: Mapping[str, float]
    """Of that model. It had help with these."""
    text: str
    calls: list[dict[str, str]]
    cut: bool


class Panel:
    def __init__(self, journal: Journal, wanted: Mapping[str, Any], ranking: list[Candidate]) -> None:
        self._journal, self._wanted, self._ranking = journal, wanted, ranking
        self._strongest: set[tuple[str, Dimension]] = set()
        self._left_behind: HiveletError | None = None

    @classmethod
    async def of(cls, journal: Journal, model: str | TaskProfile | None) -> Self:
        wanted: dict[str, Any] = {"profile": model}
        if isinstance(model, TaskProfile):
            wanted = {"requires": Scores.of(model.capabilities), "weights": Weights.of(model.weights)}
        chosen = await journal.remote(m.Choose, "model", wanted, **wanted)
        return cls(journal, wanted, Choice.model_validate(chosen.value).ranking)

    @property
    def gaps(self) -> Mapping[str, float]:
        """Of the model that is asked first."""
        return self._ranking[0].gaps.given()

    @property
    def needs_tools(self) -> bool:
        """Whether this very request is said to need them. What an Agent's manifest says is of all its requests."""
        return bool("requires" in self._wanted and self._wanted["requires"].tool_usage)

    async def ask(self, messages: list[Json], past: int, offers: Sequence[Offer] = (), **options: Any) -> Reply:
        # The tools' descriptions and schemas are left out, so that a new SDK can replay an old journal.
        identity = (messages, [offer.name for offer in offers])
        asked = {"messages": messages, "past": past, "tools": [offer.schema() for offer in offers], **options}
        while True:
            key = branches.CURRENT.get().coming_key
            try:
                said = (await self._journal.remote(m.Complete, "model", identity, models=self._ranking, **asked)).value
                break
            except HiveletError as error:
                if not (self._left_behind and error.reason in _UNAFFORDABLE):
                    raise
                if not (cheaper := self._ranking[1:]):
                    message = f"{self._left_behind.message} No stronger model could be asked. {error.message}"
                    raise HiveletError(self._left_behind.reason, message) from None
                self._ranking = cheaper
        self._left_behind = None
        gaps = next((each.gaps.given() for each in self._ranking if each.profile == said["model"]), {})
        return Reply(key, said["model"], gaps, said["text"], said["calls"], said["cut"])

    async def observe(self, reply: Reply, outcomes: Mapping[Dimension, bool]) -> None:
        """What a schema made a model do is not to its credit, or the help would end for having worked."""
        helped = reply.gaps.keys() & {"tool_usage", "structured_output"}
        if own := {name: right for name, right in outcomes.items() if name not in helped}:
            with suppress(HiveletError):
                await self._journal.remote(m.Observe, "outcome", None, of=reply.key, outcomes=own)

    async def escalate(self, reply: Reply, dimension: Dimension, failure: HiveletError) -> bool:
        """Moves to the models that are stronger there, if any are. `failure` stands if the budget allows none."""
        beyond = (reply.model, dimension)
        if beyond in self._strongest:
            return False
        chosen = await self._journal.remote(m.Choose, "model", beyond, **self._wanted, beyond=beyond)
        if chosen.value is None:
            self._strongest.add(beyond)
            return False
        self._ranking, self._left_behind = Choice.model_validate(chosen.value).ranking, failure
        return True
