"""Reservations of tokens and dollars, and the rate of runs."""

from hivelet.gateway.core.records.budgets import Amount, Shortfall
from hivelet.gateway.core.records.tasks import WorkerInfo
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
        daily: Limits,
        seconds: float,
        audit: AuditRecord,
    ) -> bool | Shortfall:
        """False when it would fit, were it not for the calls in flight. `by` is a task's effect, or just a tenant."""
        tenant, holder = (by, {"task": ""}) if isinstance(by, str) else (by[0].tenant, holder_of(*by))
        found = await self._database.run(
            Script("core/lua/budgets/reserve.lua"),
            tenant,
            audit=audit,
            **holder,
            id=id,
            ms=seconds * 1000,
            tokens=most.tokens,
            usd=most.nanos,
            daily_tokens=daily.tokens_per_day,
            daily_usd=daily.usd_per_day and round(daily.usd_per_day * NANOS),
        )
        if len(found) == 1:
            return bool(found == [b"ok"])
        cause, what, pool = (part.decode() for part in found[:3])
        return Shortfall(cause, what, pool, max(found[3], 0) / (NANOS if what == "usd" else 1))

    async def settle(self, tenant: str, id: str, used: Amount | None) -> None:
        """With no amount, the reservation is paid in full."""
        await self._database.run(
            Script("core/lua/budgets/settle.lua"), tenant, id=id, tokens=used and used.tokens, usd=used and used.nanos
        )

    async def take_run(self, tenant: str, run: str, per_minute: int) -> float:
        """The seconds until the namespace may start a run, or 0 when it has been counted."""
        return float(
            await self._database.run(Script("core/lua/budgets/count_run.lua"), tenant, run=run, per_minute=per_minute)
            / 1000
        )
