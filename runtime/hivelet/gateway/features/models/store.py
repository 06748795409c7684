"""Stores each model's statistics and cooldown, and journals the choices and replies of models."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from hivelet.base.values import digest
from hivelet.capabilities.profiles import DIMENSIONS, Dimension
from hivelet.gateway.core.records.tasks import WorkerInfo
from hivelet.gateway.core.stores.budgets import Settlement
from hivelet.gateway.core.stores.journal import record_effect
from hivelet.gateway.storage.database import NANOS, Database, pairs, text
from hivelet.gateway.storage.scripts import Script
from hivelet.protocol.journal import Outcome
from hivelet.protocol.worker.effects import Effect, RateReply
from hivelet.resources.spec.choice import Choice


@dataclass(frozen=True)
class ModelStats:
    """Holds the totals over a model's recent calls."""

    calls: int
    seconds: float
    usd: float
    """The cost of all the calls. Like `seconds` and `written`, it is a total and not a mean."""
    written: int
    """The number of output tokens."""
    outcomes: dict[Dimension, tuple[int, int]]
    """The number of successes and the number of rated replies, for each dimension."""


@dataclass(frozen=True)
class Cooldown:
    """Describes a period in which calls avoid a model."""

    seconds: float
    asked: bool
    """Whether the provider asked for the pause.

    Otherwise the model failed, and other models are tried first for a while.
    """


@dataclass(frozen=True)
class ModelCallRecord:
    """Describes the last model that a call tried, for the task's record and the model's statistics."""

    model: str
    id: str
    sums: Mapping[str, int] | None
    """The amounts to add to the model's statistics, or None if the model gave no reply."""
    fallback_reason: str | None
    notes: Sequence[str] = ()
    unavailable: str | None = None
    """A model that would have been asked first, but for an outage."""
    errors: Mapping[str, str] | None = None
    """The error of each model that its provider has failed in this call, by the model's id."""


class ModelStore:
    """Runs the Redis scripts of model calls.

    A model is identified by its `model_id`, which changes with its manifest.
    """

    def __init__(self, database: Database) -> None:
        self._database = database

    async def stats(self, tenant: str, ids: Sequence[str]) -> list[ModelStats]:
        found = []
        for call_totals, outcome_totals in (
            await self._database.run(Script("features/models/lua/read_stats.lua"), tenant, ids=ids) or []
        ):
            sums = {name: int(value) for name, value in pairs([*call_totals, *outcome_totals]).items()}
            outcomes = {name: (sums.get(f"{name} right", 0), sums[name]) for name in DIMENSIONS if name in sums}
            calls, ms, usd, written = (sums.get(name, 0) for name in ("calls", "ms", "usd", "written"))
            found.append(ModelStats(calls, ms / 1000, usd / NANOS, written, outcomes))
        return found

    async def cooldowns(self, tenant: str, ids: Sequence[str]) -> list[Cooldown]:
        return [
            Cooldown(max(ms, 0) / 1000, why == b"asked")
            for ms, why in await self._database.run(Script("features/models/lua/read_cooldowns.lua"), tenant, ids=ids)
        ]

    async def last_errors(self, tenant: str, ids: Sequence[str]) -> list[str | None]:
        """Returns the error of each model whose last call, within the hour, got one from its provider."""
        keys = [self._database.key(tenant, f"failing:{id}") for id in ids]
        return list(map(text, await self._database.redis.mget(keys))) if keys else []

    async def start_cooldown(self, tenant: str, id: str, cooldown: Cooldown) -> None:
        await self._database.run(
            Script("features/models/lua/start_cooldown.lua"),
            tenant,
            id=id,
            ms=max(round(cooldown.seconds * 1000), 1),
            asked=cooldown.asked,
        )

    async def record_choice(
        self,
        worker: WorkerInfo,
        effect: Effect,
        outcome: Outcome,
        *,
        choice: Choice | None = None,
        fallback_reason: str | None = None,
    ) -> Outcome:
        """Journals a ranking of models. `choice` and `fallback_reason` are shown with the task."""
        script, shown = (
            Script("features/models/lua/record_choice.lua"),
            choice and choice.model_dump_json(exclude_none=True),
        )
        return await record_effect(
            self._database, script, worker, effect, outcome, choice=shown, fallback_reason=fallback_reason
        )

    async def rate_reply(self, worker: WorkerInfo, effect: RateReply) -> Outcome:
        """Journals how a reply turned out, and counts that for the model that wrote it."""
        script = Script("features/models/lua/rate_reply.lua")
        return await record_effect(
            self._database, script, worker, effect, Outcome(), of=effect.of, outcomes=effect.outcomes
        )

    async def record_reply(
        self,
        worker: WorkerInfo,
        effect: Effect,
        outcome: Outcome,
        call: ModelCallRecord | None,
        settlement: Settlement | None,
        *,
        taints: bool,
    ) -> Outcome:
        """Journals the result of a model call, even if its worker has died meanwhile, and settles its last attempt."""
        more = (vars(call) if call else {}) | (settlement.arguments() if settlement else {})
        if settlement and settlement.draft:
            more["draft_digest"] = digest(settlement.draft.text)
        script = Script("features/models/lua/record_reply.lua")
        return await record_effect(self._database, script, worker, effect, outcome, taints=taints, **more)
