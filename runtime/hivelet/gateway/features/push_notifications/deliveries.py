"""Keeps each run's push configurations, and sends each of them every change of the run at least once."""

import logging
from collections.abc import Callable, Coroutine
from contextlib import suppress
from typing import Any

from hivelet.base.pacing import paced
from hivelet.gateway.core.records.runs import RunView
from hivelet.gateway.core.stores.runs import RunStore
from hivelet.gateway.core.timers import PollDue
from hivelet.gateway.features.push_notifications.store import PushStore
from hivelet.gateway.outbound.egress import POST_SECONDS
from hivelet.gateway.storage.database import OUTAGES

log = logging.getLogger(__name__)
SendPush = Callable[[str, str, RunView], Coroutine[Any, Any, str | None]]
"""Takes a namespace, a stored configuration and the run. Returns why the notification did not arrive, if it did not."""


class PushNotifications:
    """Stores push configurations, and schedules their notifications.

    A configuration is an opaque string here. `api/a2a/pushes.py` writes it, and builds the notification.
    """

    def __init__(self, store: PushStore, runs: RunStore, poll_due: PollDue) -> None:
        self._store = store
        self._runs = runs
        self._poll_due = poll_due

    async def put(self, tenant: str, run: str, id: str, config: str) -> bool:
        """Stores a configuration.

        Returns False if the run no longer exists, or already has the most that it may have.
        """
        return await self._store.put(tenant, run, id, config)

    async def configs(self, tenant: str, run: str) -> list[str]:
        """Returns a run's configurations, in the order of their ids."""
        return list((await self._store.all(tenant, run)).values())

    async def remove(self, tenant: str, run: str, id: str) -> None:
        """Deletes a configuration, if the run has it."""
        await self._store.remove(tenant, run, id)

    async def serve(self, send: SendPush) -> None:
        """Keeps calling `send` for each configuration whose run has changed."""
        await self._poll_due(
            "pushes",
            lambda tenant: self._store.claim(tenant, POST_SECONDS + 5),
            lambda namespace, tenant, due: paced(self._deliver(send, namespace, tenant, *due), namespace),
        )

    async def _deliver(self, send: SendPush, namespace: str, tenant: str, run: str, id: str) -> None:
        with suppress(*OUTAGES):
            changes, problem = await self._store.changes(tenant, run), None
            config, view = (await self._store.all(tenant, run)).get(id), await self._runs.view(tenant, run)
            if config and view:
                # The address may be slow to answer, so `send` gets the only reference to a view that may be large.
                sending, view = send(namespace, config, view), None
                if problem := await sending:
                    log.warning("Cannot deliver a push notification of run %s in %s: %s", run, namespace, problem)
            await self._store.record_attempt(tenant, run, id, changes, done=problem is None)
