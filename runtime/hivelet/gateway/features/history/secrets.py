"""Knows which values of Secrets a namespace's stored runs may hold, so that their history can redact them.

A journal must keep such a value, because a replay needs it. Only a worker knows its Secrets, so it names a value when
its code first passes that value on. This also covers a Secret that has been changed or deleted since.
"""

from collections.abc import Sequence

from hivelet.errors import HiveletError, Reason
from hivelet.gateway.core.records.tasks import WorkerInfo
from hivelet.gateway.features.history.store import HistoryStore
from hivelet.resources.pools import Role

_LONGEST = 8_192


class HiddenSecrets:
    def __init__(self, store: HistoryStore) -> None:
        self._store = store

    async def add(self, worker: WorkerInfo, values: Sequence[str]) -> None:
        if worker.pool.role is not Role.AGENT:
            raise HiveletError(Reason.DENIED, "Only the worker of an Agent has Secrets.")
        await self._store.hide(worker.tenant, [each[:_LONGEST] for each in values])
