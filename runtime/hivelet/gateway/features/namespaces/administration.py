"""Backs up, restores and purges a namespace's whole state, for an administrator."""

import uuid
from collections.abc import AsyncGenerator
from contextlib import aclosing, suppress
from dataclasses import dataclass
from datetime import timedelta

from hivelet.base.audit_log import log_decision
from hivelet.errors import HiveletError, Reason
from hivelet.gateway.core.stores.catalogs import CatalogStore, Published
from hivelet.gateway.core.stores.files import FileStore
from hivelet.gateway.features.audit.store import AuditStore
from hivelet.gateway.features.namespaces.publisher import Publisher
from hivelet.gateway.features.namespaces.stores.archives import ArchiveStore
from hivelet.gateway.features.namespaces.stores.backups import BackupStore, restore_lost
from hivelet.gateway.storage.database import NamespaceUnavailable
from hivelet.guardian.audit import AuditOutcome, AuditRecord
from hivelet.protocol.backups import Archive, FrameKind, Restore, RestoreResult, RestoreTarget, framed
from hivelet.resources.catalog import Catalog

_RESTORED = "restored-"
# A restore that sends nothing for this long is abandoned, and what it had sent is purged.
_IDLE_SECONDS = 600


@dataclass(frozen=True)
class StateAdministration:
    """Carries out an administrator's requests about archives, backups and restores."""

    publisher: Publisher
    catalogs: CatalogStore
    archive_store: ArchiveStore
    backups: BackupStore
    audit: AuditStore
    files: FileStore
    archive_seconds: int
    by: str = "operator"
    """The caller that the audit records name."""

    def _record(self, action: str, namespace: str, subject: str, outcome: AuditOutcome = "allow") -> AuditRecord:
        return AuditRecord(namespace=namespace, caller=self.by, action=action, subject=subject, outcome=outcome)

    async def namespaces(self) -> list[str]:
        """Returns the namespaces that have live state."""
        return sorted(await self.catalogs.tenants())

    async def archives(self) -> list[Archive]:
        """Returns all archives, each with the time at which it expires."""
        kept = timedelta(seconds=self.archive_seconds)
        return [each.model_copy(update={"until": each.since + kept}) for each in await self.archive_store.all()]

    async def _archive(self, namespace: str, id: str) -> Archive:
        for each in await self.archives():
            if (each.namespace, each.id) == (namespace, id):
                return each
        raise HiveletError(Reason.NOT_FOUND, f"`{namespace}` has no archive `{id}`. See `hivelet archives list`.")

    async def purge(self, namespace: str, id: str) -> None:
        """Deletes an archive.

        The archive's own audit log is deleted with it. So the purge is recorded in the log of the namespace that
        currently has its name, if there is one.
        """
        archive, record = await self._archive(namespace, id), self._record("purge", namespace, id)
        if live := await self.catalogs.published(namespace):
            await self.audit.add(live.tenant, record)
        else:
            log_decision(record)
        await self._drop(archive)

    async def expire(self) -> None:
        """Purges the archives whose retention time has passed."""
        now = await self.archive_store.now()
        for archive in await self.archives():
            if archive.until and archive.until <= now:
                log_decision(self._record("purge", archive.namespace, archive.id, "expire"))
                await self._drop(archive)

    async def _drop(self, archive: Archive) -> None:
        await self.archive_store.abandon(archive.id)
        await self.archive_store.remove(archive.id)

    async def restore_archive(self, namespace: str, id: str, to: RestoreTarget) -> RestoreResult:
        await self._archive(namespace, id)
        return await self._switch(namespace, id, to, subject=id)

    async def _check_replaceable(self, namespace: str, old: Published | None, to: RestoreTarget) -> None:
        if old and old.outline.uid == to.uid and not to.replace and await self.archive_store.has_work(old.tenant):
            message = (
                f"`{namespace}` has runs or audit records of its own, and two states cannot be merged. "
                "Pass `--replace`, which keeps the present state as an archive."
            )
            raise HiveletError(Reason.INVALID_INPUT, message)

    async def _switch(self, namespace: str, tenant: str, to: RestoreTarget, subject: str) -> RestoreResult:
        """Points a namespace at another tenant's state.

        The namespace keeps its current resources. Restored tasks of an agent that the namespace lacks wait for an agent
        of that name.
        """
        while True:
            old = await self.catalogs.published(namespace)
            if old and old.tenant == tenant:
                return RestoreResult(replaced=None)
            await self._check_replaceable(namespace, old, to)
            catalog = Catalog(namespace=namespace, tenant=tenant, uid=to.uid, cluster=to.cluster)
            with suppress(NamespaceUnavailable):
                if (present := await self.catalogs.get(namespace)) and present.uid == to.uid:
                    catalog = present.model_copy(update={"tenant": tenant})
            if await self.publisher.switch(old, catalog, self.by):
                await self.audit.add(tenant, self._record("restore", namespace, subject))
                await self.publisher.stop_unserved(catalog.pools(), catalog)
                return RestoreResult(replaced=old.tenant if old else None)

    async def backup(self, namespace: str) -> AsyncGenerator[bytes]:
        """Yields the frames of a backup of the namespace's state."""
        if (found := await self.catalogs.published(namespace)) is None:
            raise HiveletError(Reason.NOT_FOUND, f"Namespace `{namespace}` has no state.")
        await self.audit.add(found.tenant, self._record("backup", namespace, ""))
        async with aclosing(self.backups.frames(found.tenant)) as frames:
            async for frame in frames:
                yield framed(FrameKind.KEYS, frame)
        # File parts are read after the keys, so that every part which the keys refer to exists. A part never changes.
        async for name, content in self.files.objects(found.tenant):
            yield framed(FrameKind.PART, f"{name}\n".encode() + content)
        yield framed(FrameKind.END)

    async def begin_restore(self, namespace: str, request: Restore) -> str | None:
        """Starts a restore, and returns the new tenant to fill.

        Returns None if the namespace was already restored from this same backup.
        """
        old = await self.catalogs.published(namespace)
        same = old and old.outline.uid == request.uid and await self.backups.origin(old.tenant) == request.backup
        if same and not request.replace:
            return None
        await self._check_replaceable(namespace, old, request)
        tenant = _RESTORED + uuid.uuid4().hex
        await self.archive_store.abandon(tenant, _IDLE_SECONDS)
        await self.backups.begin(tenant, namespace)
        return tenant

    async def _extend_restore(self, namespace: str, tenant: str) -> None:
        """Checks that a restore is still in progress, and restarts its idle time."""
        if await self.backups.restoring(tenant) != namespace or await self.archive_store.is_due(tenant):
            raise restore_lost()
        await self.archive_store.abandon(tenant, _IDLE_SECONDS)

    async def restore_keys(self, namespace: str, tenant: str, number: int, frame: bytes) -> None:
        """Replays one frame of a backup's keys into the tenant that is being restored."""
        await self._extend_restore(namespace, tenant)
        await self.backups.replay(tenant, number, frame)

    async def restore_part(self, namespace: str, tenant: str, frame: bytes) -> None:
        """Stores one part of a backup's files in the tenant that is being restored."""
        await self._extend_restore(namespace, tenant)
        name, _, content = frame.partition(b"\n")
        await self.files.restore_object(tenant, name.decode(errors="replace"), content)

    async def end_restore(self, namespace: str, tenant: str, request: Restore) -> RestoreResult:
        """Switches the namespace to the restored state. Until this call, the restore has no effect on the namespace."""
        if (await self.catalogs.tenants()).get(namespace) == tenant:
            return RestoreResult(replaced=None)
        await self._extend_restore(namespace, tenant)
        await self.backups.finish(tenant, request.backup)
        return await self._switch(namespace, tenant, request, subject=f"backup {request.backup}")
