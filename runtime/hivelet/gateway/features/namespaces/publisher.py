"""Replaces a namespace's catalog, and archives its state when the namespace is deleted."""

from collections.abc import Iterable, Sequence
from typing import Literal

from hivelet.errors import Reason
from hivelet.gateway.core.catalogs import Catalogs
from hivelet.gateway.core.facts import failure
from hivelet.gateway.core.records.tasks import TaskState
from hivelet.gateway.core.stores.catalogs import CatalogStore, Published
from hivelet.gateway.core.stores.runs import RunStore
from hivelet.gateway.features.namespaces.stores.archives import ArchiveStore
from hivelet.gateway.features.namespaces.stores.skills import SkillStore
from hivelet.guardian.audit import AuditRecord
from hivelet.guardian.decisions import suspended
from hivelet.protocol.backups import Archive
from hivelet.protocol.journal import Outcome
from hivelet.resources.catalog import Catalog
from hivelet.resources.pools import WorkerPool


class Publisher:
    """Stores the catalogs that the operator and `hivelet dev` publish."""

    def __init__(
        self, store: CatalogStore, catalogs: Catalogs, archives: ArchiveStore, runs: RunStore, skills: SkillStore
    ) -> None:
        self._store = store
        self._catalogs = catalogs
        self._archives = archives
        self._runs = runs
        self._skills = skills

    async def publish(self, catalog: Catalog) -> None:
        """Replaces a namespace's catalog. An empty tenant means that the namespace is gone."""
        while not await self._publish(await self._store.published(catalog.namespace), catalog):
            pass

    async def supply_skills(self, catalog: Catalog, archives: Sequence[bytes] = ()) -> list[str]:
        """Stores archives of a published catalog's skills, and returns the digests of those that are still missing."""
        current = {digest for skills in catalog.skill_digests.values() for digest in skills.values()}
        return await self._skills.keep(catalog.tenant, current, archives)

    async def _publish(self, old: Published | None, catalog: Catalog) -> bool:
        """Makes one attempt to publish a catalog. Returns False if someone else changed the namespace meanwhile."""
        if old is None:
            return not catalog.names() or await self.switch(None, catalog)
        moved = old.outline.cluster not in (None, catalog.cluster)
        if moved and not catalog.names():
            # All of Redis was restored from another cluster. The state stays untouched until its manifests are applied.
            return True
        if catalog.uid and (old.outline.uid == catalog.uid or moved):
            catalog = catalog.model_copy(update={"tenant": old.tenant})
        if old.tenant != catalog.tenant:
            return await self.switch(old, catalog)
        if old.is_same(catalog):
            return True
        # Tasks are stopped before the write, so that the retry after a crash still finds the removed pools. They are
        # stopped again after it, because more may have arrived meanwhile.
        await self.stop_unserved(old.outline.pools(), catalog)
        if done := await self._store.put(catalog, old):
            await self.stop_unserved(old.outline.pools(), catalog)
        return done

    async def switch(self, old: Published | None, new: Catalog, by: str = "operator") -> bool:
        """Points a namespace at another tenant, or at none, and keeps the old tenant as an archive.

        Returns False if someone else changed the namespace since `old` was read.
        """
        if old:
            reason: Literal["deleted", "replaced"] = "replaced" if new.uid and old.outline.uid == new.uid else "deleted"
            since = await self._archives.now()
            await self._archives.add(Archive(id=old.tenant, namespace=new.namespace, reason=reason, since=since))
        if new.tenant:
            await self._archives.resume(new.tenant)
        if not await self._store.put(new, old):
            return False
        if old:
            record = AuditRecord(
                namespace=new.namespace, caller=by, action="archive", subject=old.tenant, outcome="allow"
            )
            await self._archives.freeze(old.tenant, old.outline.pools(), record)
        await self._archives.remove(new.tenant)
        self._catalogs.forget_policy(new.namespace)
        return True

    async def stop_unserved(self, pools: Iterable[WorkerPool], catalog: Catalog) -> None:
        """Ends the tasks of those worker pools that the catalog lacks or suspends."""
        for pool in pools:
            if not catalog.has(pool):
                gone = Outcome.failed(Reason.AGENT_REMOVED, f"`{pool}` was removed while it had this task.")
                await self._runs.stop_pool(catalog.tenant, pool, TaskState.FAILED, gone)
            elif catalog.suspended(pool.owner):
                verdict = suspended(pool.owner)
                decision = {"outcome": "deny", "reason": verdict.reason, "rules": verdict.rules}
                record = AuditRecord(
                    namespace=catalog.namespace, caller="", agent=str(pool), action="cancel", **decision
                )
                await self._runs.stop_pool(catalog.tenant, pool, TaskState.CANCELED, failure(verdict), record)

    async def restored_runs(self, tenant: str, unfinished: Sequence[str]) -> set[str]:
        """Returns the runs that were restored from an archive or a backup, and have had no Run resource since."""
        return await self._archives.unowned(tenant, unfinished)

    async def adopt_run(self, tenant: str, run: str) -> None:
        """Notes that a restored run has a Run resource again, so that deleting the resource cancels the run."""
        await self._archives.own(tenant, run)
