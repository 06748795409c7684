"""Looks up each namespace's catalog, its guardian policy, and what its agents' code has registered."""

import asyncio
from collections.abc import Callable, Iterable, Sequence
from contextlib import AbstractContextManager, suppress
from typing import TypeVar

from hivelet.errors import HiveletError, Reason
from hivelet.gateway.core.stores.catalogs import CatalogStore
from hivelet.gateway.core.stores.demand import DemandStore
from hivelet.gateway.storage.pubsub import PubSub, Watch
from hivelet.guardian.policy import Policy
from hivelet.protocol.journal import Failure
from hivelet.protocol.signatures import Registration
from hivelet.resources.catalog import Catalog

T = TypeVar("T")
PerNamespace = Callable[[Catalog], T]
"""The type of a function that builds a service for one namespace, from that namespace's catalog."""
_LOADING_SECONDS, _WAKING_SECONDS = 3, 15


class Catalogs:
    """Reads the current catalog of each namespace. Only the feature `namespaces` replaces a catalog."""

    def __init__(self, store: CatalogStore, demand: DemandStore, pubsub: PubSub) -> None:
        self._store = store
        self._demand = demand
        self._pubsub = pubsub
        self._policies: dict[str, tuple[Catalog, Policy]] = {}

    async def find(self, namespace: str) -> Catalog | None:
        """Returns a namespace's catalog, or None if it has no Hivelet resources."""
        return await self._store.get(namespace)

    async def recent(self, namespace: str, version: str | None = None) -> Catalog | None:
        """Works like `find`, usually without asking Redis. `version` is the stored one, if it was just read."""
        catalog = await self._store.recent(namespace)
        return await self.find(namespace) if catalog and version not in (None, self.version_of(catalog)) else catalog

    def version_of(self, catalog: Catalog) -> str:
        return self._store.version_of(catalog)

    async def get(self, namespace: str) -> Catalog:
        """Returns a namespace's catalog, and raises `NotFound` if it has none."""
        if catalog := await self.find(namespace):
            return catalog
        raise HiveletError(Reason.NOT_FOUND, f"Namespace `{namespace}` has no Agent or Swarm.")

    async def readable(self) -> list[Catalog]:
        """Returns the catalog of every namespace that this gateway can serve."""
        return await self._store.readable()

    async def tenants(self) -> dict[str, str]:
        """Maps each namespace to the id under which its state is stored."""
        return await self._store.tenants()

    def policy(self, catalog: Catalog) -> Policy:
        """Returns the catalog's guardian policy.

        The store returns one object for each version of a catalog, so the policy is built once for each version.
        """
        known = self._policies.get(catalog.namespace)
        if known is None or known[0] is not catalog:
            known = self._policies[catalog.namespace] = (catalog, Policy(catalog.policies))
        return known[1]

    def forget_policy(self, namespace: str) -> None:
        """Drops the cached policy of a namespace whose state has been archived."""
        self._policies.pop(namespace, None)

    async def linked_agents(self, tenant: str) -> set[str]:
        """Returns the Agents and Swarms that have a worker linked to any gateway."""
        return await self._store.linked_agents(tenant)

    async def register(self, tenant: str, agent: str, registration: Registration) -> None:
        """Stores the tasks, tools and handlers that an agent's code has."""
        await self._store.register(tenant, agent, registration)

    async def note_load_error(self, tenant: str, agent: str, version: str | None, error: Failure | None) -> None:
        """Notes why a version of an agent's code does not load or, with None, that it does."""
        await self._store.note_load_error(tenant, agent, version or "", error)

    async def registrations(self, catalog: Catalog, agents: Sequence[str]) -> dict[str, Registration]:
        """Returns the registration of each agent whose current code has loaded."""
        return await self._store.registrations(catalog, agents)

    def watch_registrations(self, tenant: str) -> AbstractContextManager[Watch]:
        """Returns a watch that wakes when an agent registers, or a worker links or leaves."""
        return self._pubsub.watch(tenant, "abilities")

    async def wait_for_registrations(self, catalog: Catalog, names: Iterable[str]) -> dict[str, Registration]:
        """Returns the agents' registrations, after a short wait for any code that has not registered yet.

        If such an agent may be scaled to zero, this signals demand for it, so that a pod is started.
        """
        with_code = [name for name in names if name in catalog.agents and catalog.agents[name].code]
        with self.watch_registrations(catalog.tenant) as watch, suppress(TimeoutError):
            found = await self.registrations(catalog, with_code)
            awaited = {name for name in with_code if name not in found and not catalog.suspended(name)}
            if asleep := [name for name in awaited if catalog.agents[name].may_sleep]:
                await self._demand.wake(catalog.tenant, asleep)
            async with asyncio.timeout(_WAKING_SECONDS if asleep else _LOADING_SECONDS):
                while awaited - set(found):
                    await watch.changed()
                    found = await self.registrations(catalog, with_code)
        return found
