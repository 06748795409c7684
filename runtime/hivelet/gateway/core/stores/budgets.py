"""Stores reservations of tokens and dollars, and counts runs for the rate limit."""

import json
from dataclasses import astuple
from datetime import UTC, datetime

from hivelet.gateway.core.records.budgets import Amount, Shortfall, Spender, periods_of
from hivelet.gateway.core.records.tasks import WorkerInfo
from hivelet.gateway.core.records.traces import AttemptEnd, AttemptStart, TracedAttempt
from hivelet.gateway.core.stores.journal import holder_of
from hivelet.gateway.storage.database import NANOS, Database
from hivelet.gateway.storage.scripts import Script
from hivelet.guardian.audit import AuditRecord
from hivelet.protocol.worker.effects import Effect
from hivelet.resources.kinds.policy import Limits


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
    ) -> bool | Shortfall:
        """Reserves `most` in every budget that applies, and returns True or the budget's `Shortfall`.

        It returns False if the amount fails to fit only because of other calls in flight. `by` is a worker with its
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
        if len(found) == 1:
            return bool(found == [b"ok"])
        cause, what, pool, period = (part.decode() for part in found[:4])
        return Shortfall(cause, what, pool, period, max(found[4], 0) / (NANOS if what == "usd" else 1))

    async def settle(self, tenant: str, id: str, used: Amount | None, ending: AttemptEnd | None = None) -> None:
        """Replaces a reservation with what was used, also in the ledger. If `used` is None, all of it is charged."""
        await self._database.run(
            Script("core/lua/budgets/settle.lua"),
            tenant,
            id=id,
            tokens=used and used.tokens,
            usd=used and used.nanos,
            ending=ending and ending.model_dump_json(exclude_defaults=True),
        )

    async def count_run(self, tenant: str, run: str, per_minute: int) -> float:
        """Counts a run and returns 0, or returns the seconds until the namespace may start another run."""
        return float(
            await self._database.run(Script("core/lua/budgets/count_run.lua"), tenant, run=run, per_minute=per_minute)
            / 1000
        )
