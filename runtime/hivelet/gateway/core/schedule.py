"""Knows when each namespace next has something due, so that an idle namespace costs no request to Redis."""

import math
import time
from collections import defaultdict, deque

from hivelet.gateway.core.stores.catalogs import CatalogStore
from hivelet.gateway.core.stores.due import DueState, DueStore
from hivelet.gateway.storage.subscription import Subscription

CATALOG_CHANGED = "catalog"
"""What a namespace has due when it is new to this gateway, or its catalog has changed."""
_QUIET_SECONDS = 90


class DueTenants:
    """Tells the timer loop which namespaces to look at, and the other background loops which ones have work for them.

    A script that makes a tenant due sooner announces that to all gateways. In case an announcement is lost, one more
    namespace is looked at in each round, however many there are.
    """

    def __init__(self, store: DueStore, catalogs: CatalogStore, subscription: Subscription) -> None:
        self._store = store
        self._catalogs = catalogs
        self._versions: dict[str, tuple[str, bytes]] = {}
        self._namespaces: dict[str, str] = {}
        """The namespace of each tenant."""
        self._times: dict[str, float] = {}
        self._in_turn: deque[str] = deque()
        self._work: defaultdict[str, set[str]] = defaultdict(set)
        self._active_at: dict[str, float] = {}
        """When each tenant last had something announced or due."""
        self.backlogs: dict[str, DueState] = {}
        """The last look at each tenant that had queued tasks or open questions."""
        subscription.add(store.channel, self._receive)

    def _receive(self, message: bytes | None) -> None:
        if message is None:
            self.look_at_all()
        else:
            ms, _, tenant = message.decode().partition(" ")
            self._due_at(tenant, int(ms))
            self._active_at[tenant] = time.monotonic()

    def _due_at(self, tenant: str, ms: float) -> None:
        self._times[tenant] = min(ms, self._times.get(tenant, math.inf))

    def look_at_all(self) -> None:
        """Treats every namespace as new, for when announcements or work may have been lost."""
        self._versions = {}

    async def tenants(self) -> dict[str, str]:
        """Maps each namespace to its tenant, as of the last few seconds."""
        versions = await self._catalogs.versions()
        if versions is not self._versions:
            for tenant, _ in set(versions.values()) - set(self._versions.values()):
                self._due_at(tenant, 0)
                self._work[CATALOG_CHANGED].add(tenant)
                self._active_at[tenant] = time.monotonic()
            self._versions, self._namespaces = versions, {tenant: name for name, (tenant, _) in versions.items()}
            self.backlogs = {tenant: each for tenant, each in self.backlogs.items() if tenant in self._namespaces}
            self._active_at = {tenant: at for tenant, at in self._active_at.items() if tenant in self._namespaces}
        return {namespace: tenant for tenant, namespace in self._namespaces.items()}

    async def quiet(self) -> dict[str, str]:
        """Maps each namespace in which nothing has happened for a while to the version of its catalog."""
        await self.tenants()
        since = time.monotonic() - _QUIET_SECONDS
        versions = self._versions.items()
        return {name: pointer.decode() for name, (tenant, pointer) in versions if self._active_at[tenant] < since}

    def due(self, now_ms: int) -> dict[str, str]:
        """Returns the namespaces to look at now, each with its tenant."""
        due = [tenant for tenant, ms in self._times.items() if ms <= now_ms]
        for tenant in due:
            del self._times[tenant]
        self._in_turn = self._in_turn or deque(self._namespaces)
        if self._in_turn:
            due.append(self._in_turn.popleft())
        return {self._namespaces[tenant]: tenant for tenant in due if tenant in self._namespaces}

    async def look(self, tenant: str) -> list[str]:
        """Returns the names of what a tenant has due, and passes them on to `take`."""
        state = await self._store.look(tenant)
        if state.next_ms is not None:
            self._due_at(tenant, state.next_ms)
        for name in state.due:
            self._work[name].add(tenant)
            self._active_at[tenant] = time.monotonic()
        self.backlogs[tenant] = state
        if not (state.queued or state.questions):
            del self.backlogs[tenant]
        return state.due

    def take(self, *names: str) -> dict[str, str]:
        """Returns the namespaces that have had any of these due since the last call, each with its tenant.

        Each name may have one taker. A member of a sorted set is reported again for as long as it stays due.
        """
        tenants = {tenant for name in names for tenant in self._work.pop(name, ())}
        return {self._namespaces[tenant]: tenant for tenant in tenants if tenant in self._namespaces}
