"""Finds the audit records that match a filter, the newest first."""

from datetime import datetime, timedelta

from hivelet.base.pacing import yield_if_slow
from hivelet.gateway.features.audit.store import AuditStore
from hivelet.guardian.audit import AuditRecord
from hivelet.protocol.api import AuditPage
from hivelet.protocol.filters import AuditFilter

_MOST_READS = 100
"""How often one page reads from Redis. The page may then be short without being the last."""
_SLACK = timedelta(minutes=5)
"""How far the records may be out of order, since each has the time of the gateway that made it."""


def _time(line: str) -> datetime:
    return datetime.fromisoformat(AuditRecord.model_validate_json(line).time)


class AuditSearch:
    def __init__(self, store: AuditStore) -> None:
        self._store = store

    async def _first_after(self, tenant: str, time: datetime) -> int | None:
        """Returns the number of the first record that is later than a time, by bisection."""
        low, high = await self._store.bounds(tenant) or (1, 0)
        while low <= high:
            line = next(iter((await self._store.records(tenant, (middle := (low + high) // 2) - 1, 1)).values()))
            low, high = (low, middle - 1) if _time(line) - _SLACK > time else (middle + 1, high)
        return low

    async def page(self, tenant: str, wanted: AuditFilter, before: int | None, size: int) -> AuditPage:
        if before is None and wanted.until:
            before = await self._first_after(tenant, wanted.until)
        found, needles = list[str](), wanted.needles()
        for _ in range(_MOST_READS):
            lines, last = await self._store.search(tenant, before, 2 * size, *needles)
            for number, line in lines.items():
                found += [line] if wanted.matches(AuditRecord.model_validate_json(line)) else []
                if len(found) == size:
                    return AuditPage(lines=found, next=number)
                await yield_if_slow()
            if last is None or (wanted.since and _time(last[1]) + _SLACK < wanted.since):
                return AuditPage(lines=found, next=None)
            before = last[0]
        return AuditPage(lines=found, next=before)
