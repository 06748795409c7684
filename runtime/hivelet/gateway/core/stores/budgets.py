"""Stores reservations of tokens and dollars, and counts runs for the rate limit."""

import json
from dataclasses import astuple, dataclass
from datetime import UTC, datetime
from typing import Any

from hivelet.gateway.core.records.budgets import Amount, Shortfall, Spender, periods_of
from hivelet.gateway.core.records.drafts import LiveDraft
from hivelet.gateway.core.records.tasks import WorkerInfo
from hivelet.gateway.core.records.traces import AttemptEnd, AttemptStart, TracedAttempt
from hivelet.gateway.core.stores.journal import holder_of
from hivelet.gateway.storage.database import NANOS, Database
from hivelet.gateway.storage.scripts import Script
from hivelet.guardian.audit import AuditRecord
from hivelet.protocol.worker.effects import Effect
from hivelet.resources.kinds.policy import Limits


@dataclass(frozen=True)
class Reserved:
    draft: tuple[int, int] | None = None
    """The `number` and the `after` of the attempt's `LiveDraft`, if it has one."""


@dataclass(frozen=True)
class Settlement:
    """Says how the attempt with the reservation `id` has ended."""

    id: str
    used: Amount | None
    """What it used. If that is None, the whole reservation is charged."""
    ending: AttemptEnd | None = None
    draft: LiveDraft | None = None

    def arguments(self) -> dict[str, Any]:
        settled: dict[str, object] = {"id": self.id}
        if self.used:
            settled["tokens"] = self.used.tokens
        if self.used and self.used.nanos is not None:
            settled["usd"] = self.used.nanos
        if self.ending:
            settled["ending"] = self.ending.model_dump_json(exclude_defaults=True)
        if (draft := self.draft) is None:
            return {"settled": settled}
        about = {"owner": draft.owner, "number": draft.number, "tainted": draft.tainted}
        return {"settled": settled, "draft": about, "draft_text": draft.text}


class BudgetStore:
    def __init__(self, database: Database) -> None:
        self._database = database

    async def reserve(
        self,
        by: tuple[WorkerInfo, Effect] | str,
        id: str,
        most: Amount,
        spender: Spender,
        caps: Limits,
        seconds: float,
        audit: AuditRecord,
        traced: TracedAttempt | None = None,
        draft_owner: str | None = None,
    ) -> Reserved | Shortfall | None:
        """Reserves `most` in every budget that applies, unless a budget has a `Shortfall`.

        It returns None if the amount fails to fit only because of other calls in flight. `by` is a worker with its
        effect or, for a call that belongs to no task, a tenant. `traced` describes the attempt for the task's trace.
        """
        tenant, holder = (by, {"task": ""}) if isinstance(by, str) else (by[0].tenant, holder_of(*by))
        traced = traced or TracedAttempt(AttemptStart(key=holder.get("key", ""), model=spender.model))
        day, month = periods_of(datetime.now(UTC).date())
        found = await self._database.run(
            Script("core/lua/budgets/reserve.lua"),
            tenant,
            *traced.contents.values(),
            names=list(traced.contents),
            attempt=traced.start.model_dump_json(exclude_defaults=True),
            audit=audit,
            **holder,
            draft_owner=draft_owner,
            id=id,
            ms=seconds * 1000,
            tokens=most.tokens,
            usd=most.nanos,
            day=day,
            month=month,
            row=json.dumps([tenant, *astuple(spender)], separators=(",", ":")),
            day_tokens=caps.tokens_per_day,
            day_usd=caps.usd_per_day and round(caps.usd_per_day * NANOS),
            month_usd=caps.usd_per_month and round(caps.usd_per_month * NANOS),
        )
        if found[0] in (b"ok", b"busy"):
            return Reserved(*map(tuple, found[1:])) if found[0] == b"ok" else None
        cause, what, pool, period = (part.decode() for part in found[:4])
        return Shortfall(cause, what, pool, period, max(found[4], 0) / (NANOS if what == "usd" else 1))

    async def settle(self, tenant: str, settlement: Settlement) -> None:
        """Replaces a reservation with what was used, also in the ledger."""
        await self._database.run(Script("core/lua/budgets/settle.lua"), tenant, **settlement.arguments())

    async def count_run(self, tenant: str, run: str, per_minute: int) -> float:
        """Counts a run and returns 0, or returns the seconds until the namespace may start another run."""
        return float(
            await self._database.run(Script("core/lua/budgets/count_run.lua"), tenant, run=run, per_minute=per_minute)
            / 1000
        )
