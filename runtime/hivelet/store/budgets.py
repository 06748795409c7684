"""Reservations of tokens and dollars, and the rate of runs."""

import math
from dataclasses import dataclass
from typing import Literal

from hivelet.guardian.audit import AuditRecord
from hivelet.link.messages import Effect
from hivelet.resources.policy import Limits
from hivelet.store.connection import NANOS, Database
from hivelet.store.tasks import Worker, holder_of


@dataclass(frozen=True)
class Amount:
    tokens: int
    usd: float | None
    """None when the model has no known price."""

    @property
    def nanos(self) -> int | None:
        # Up, but not for a float's last digit.
        return None if self.usd is None else math.ceil(round(self.usd * NANOS, 3))


@dataclass(frozen=True)
class Shortfall:
    cause: Literal["over", "unpriced"]
    what: Literal["tokens", "usd"]
    seat: str
    """Whose budget it is. Empty for the namespace's daily one."""
    left: float


class BudgetStore:
    def __init__(self, database: Database) -> None:
        self._database = database

    async def reserve(
        self, by: tuple[Worker, Effect] | str, id: str, most: Amount, daily: Limits, seconds: float, audit: AuditRecord
    ) -> bool | Shortfall:
        """False when it would fit, were it not for the calls in flight. `by` is a task's effect, or just a tenant."""
        tenant, holder = (by, {"task": ""}) if isinstance(by, str) else (by[0].tenant, holder_of(*by))
        found = await self._database.run(
            "reserve",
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
        cause, what, seat = (part.decode() for part in found[:3])
        return Shortfall(cause, what, seat, max(found[3], 0) / (NANOS if what == "usd" else 1))

    async def settle(self, tenant: str, id: str, used: Amount | None) -> None:
        """With no amount, the reservation is paid in full."""
        await self._database.run("settle", tenant, id=id, tokens=used and used.tokens, usd=used and used.nanos)

    async def take_run(self, tenant: str, run: str, per_minute: int) -> float:
        """The seconds until the namespace may start a run, or 0 when it has been counted."""
        return float(await self._database.run("rate", tenant, run=run, per_minute=per_minute) / 1000)
