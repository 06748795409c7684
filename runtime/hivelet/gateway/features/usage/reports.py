"""Adds up the ledger of spend for one namespace, or for all of them."""

import json
from collections import defaultdict
from collections.abc import AsyncIterator, Iterable, Mapping, Sequence
from datetime import UTC, date, datetime

from pydantic import BaseModel, Field

from hivelet import limits
from hivelet.base.pacing import yield_if_slow
from hivelet.errors import HiveletError, Reason
from hivelet.gateway.core.catalogs import Catalogs
from hivelet.gateway.features.namespaces.stores.archives import ArchiveStore
from hivelet.gateway.features.usage.store import UsageStore
from hivelet.gateway.storage.database import NANOS
from hivelet.protocol.usage import Cap, Dimension, Spend, UsageGroup, UsageReport
from hivelet.resources.catalog import Catalog

Sums = Sequence[int]
_NOTHING = (0,) * 6


def _today() -> date:
    return datetime.now(UTC).date()


class UsageQuery(BaseModel):
    by: list[Dimension]
    since: date = Field(default_factory=lambda: _today().replace(day=1))
    until: date = Field(default_factory=_today)


def added(rows: Iterable[Sums]) -> Sums:
    return [sum(column) for column in zip(_NOTHING, *rows, strict=True)]


def spend_of(sums: Sums) -> Spend:
    amounts = zip(Spend.model_fields, sums, strict=True)
    return Spend.model_validate({name: each / NANOS if name.endswith("usd") else each for name, each in amounts})


class UsageReports:
    def __init__(self, store: UsageStore, catalogs: Catalogs, archives: ArchiveStore) -> None:
        self._store = store
        self._catalogs = catalogs
        self._archives = archives

    async def _rows(
        self, namespaces: Mapping[str, str], query: UsageQuery
    ) -> AsyncIterator[tuple[dict[Dimension, str], Sums]]:
        """Yields each row of the period once. `namespaces` has the namespace of each tenant to read."""
        tenants_by_day: dict[date, list[str]] = defaultdict(list)
        for tenant in namespaces:
            for day in await self._store.days(tenant, query.since, query.until):
                tenants_by_day[day].append(tenant)
        for day, tenants in tenants_by_day.items():
            # A restored backup holds an earlier state of some rows. Sums only grow, so the highest are the newest.
            newest: dict[bytes, tuple[tuple[int, ...], str]] = {}
            for tenant in tenants:
                async for name, sums in self._store.rows(tenant, day):
                    newest[name] = max(found := (sums, namespaces[tenant]), newest.get(name, found))
            when: dict[Dimension, str] = {"day": day.isoformat(), "month": f"{day:%Y-%m}"}
            for name, (sums, namespace) in newest.items():
                _, agent, model, caller, user = json.loads(name)
                who: dict[Dimension, str] = {"caller": caller, "user": user or caller}
                yield {"namespace": namespace, "agent": agent, "model": model, **who, **when}, sums
                await yield_if_slow()

    async def _report(self, namespaces: Mapping[str, str], query: UsageQuery, caller: str | None = None) -> UsageReport:
        groups: dict[tuple[str, ...], Sums] = {}
        async for row, sums in self._rows(namespaces, query):
            if caller in (None, row["caller"]):
                key = tuple(row[each] for each in query.by)
                groups[key] = added([sums, groups.get(key, _NOTHING)])
            if len(groups) > limits.USAGE_GROUPS:
                message = f"The report has over {limits.USAGE_GROUPS:,} lines. Shorten its period, or group by less."
                raise HiveletError(Reason.TOO_LARGE, message)
        listed = []
        for key in sorted(groups):
            listed.append(UsageGroup(group=dict(zip(query.by, key, strict=True)), spend=spend_of(groups[key])))
            await yield_if_slow()
        return UsageReport(since=query.since, until=query.until, groups=listed, total=spend_of(added(groups.values())))

    async def caps(self, catalog: Catalog) -> list[Cap]:
        counted, set_limits = await self._store.counted(catalog.tenant, _today()), self._catalogs.policy(catalog).limits
        return [
            Cap.model_validate({"namespace": catalog.namespace, "name": name, "limit": limit, "used": counted[name]})
            for name, limit in sorted(set_limits.plain().items())
            if name in counted
        ]

    async def of_namespace(self, catalog: Catalog, query: UsageQuery, caller: str | None) -> UsageReport:
        """Returns a namespace's spend and caps. With `caller`, the spend is only that of the caller's own runs."""
        report = await self._report({catalog.tenant: catalog.namespace}, query, caller)
        return report.model_copy(update={"caps": await self.caps(catalog), "own_only": caller is not None})

    async def of_all_namespaces(self, query: UsageQuery) -> UsageReport:
        """Returns the spend of all namespaces, also of deleted ones, and the caps of those that have agents."""
        live = {tenant: namespace for namespace, tenant in (await self._catalogs.tenants()).items()}
        report = await self._report(await self._archives.former_tenants() | live, query)
        catalogs = sorted(await self._catalogs.readable(), key=lambda each: each.namespace)
        caps = [cap for catalog in catalogs if catalog.names() for cap in await self.caps(catalog)]
        return report.model_copy(update={"caps": caps})
