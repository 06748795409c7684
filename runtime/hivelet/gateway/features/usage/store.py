"""Reads the ledger of spend, which `core/lua/lib/budgets.lua` writes."""

from collections.abc import AsyncIterator
from datetime import date, timedelta

from hivelet.gateway.core.records.budgets import EPOCH, periods_of
from hivelet.gateway.storage.database import NANOS, Database

_PAGE = 500


class UsageStore:
    def __init__(self, database: Database) -> None:
        self._redis, self._key = database.redis, database.key

    async def days(self, tenant: str, since: date, until: date) -> list[date]:
        """Returns the days of a period on which the tenant spent something."""
        first, last = (periods_of(each)[0] for each in (since, until))
        found = await self._redis.zrangebyscore(self._key(tenant, "spend:days"), first, last)
        return [EPOCH + timedelta(int(each)) for each in found]

    async def rows(self, tenant: str, day: date) -> AsyncIterator[tuple[bytes, tuple[int, ...]]]:
        """Yields the name and the six sums of each of a day's rows. A row may come twice."""
        async for name, sums in self._redis.hscan_iter(self._key(tenant, f"spend:{periods_of(day)[0]}"), count=_PAGE):
            yield name, tuple(map(int, sums.split()))

    async def counted(self, tenant: str, day: date) -> dict[str, float]:
        """Returns what each cap has counted on that day and in its month, by the cap's name."""
        number, month = periods_of(day)
        tokens, usd = await self._redis.hmget(self._key(tenant, f"day:{number}"), "tokens", "usd")
        monthly = await self._redis.hget(self._key(tenant, f"month:{month}"), "usd")
        return {
            "tokensPerDay": int(tokens or 0),
            "usdPerDay": int(usd or 0) / NANOS,
            "usdPerMonth": int(monthly or 0) / NANOS,
        }
