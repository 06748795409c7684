"""What an administrator does with a namespace's whole state: back it up, bring it back, or purge it."""

import uuid
from collections.abc import AsyncGenerator
from contextlib import aclosing, suppress
from dataclasses import dataclass
from datetime import timedelta

from hivelet.engine.core import Engine, NamespaceUnavailable
from hivelet.errors import HiveletError, Reason
from hivelet.guardian.audit import AuditRecord, Outcome
from hivelet.link.backups import Archive, Destination, Kind, Restore, Switched, framed
from hivelet.resources.catalog import Catalog
from hivelet.store.backups import restore_lost
from hivelet.store.catalogs import Published

_RESTORED = "restored-"
# A restore that sends nothing for so long is given up, and what it had sent is purged.
_IDLE_SECONDS = 600


@dataclass(frozen=True)
class States:
    engine: Engine
    by: str = "operator"

    def _record(self, action: str, namespace: str, subject: str, outcome: Outcome = "allow") -> AuditRecord:
        return AuditRecord(namespace=namespace, caller=self.by, action=action, subject=subject, outcome=outcome)

    async def archives(self) -> list[Archive]:
        kept = timedelta(seconds=self.engine.config.archive_seconds)
        return [each.model_copy(update={"until": each.since + kept}) for each in await self.engine.archives.all()]

    async def _archive(self, namespace: str, id: str) -> Archive:
        for each in await self.archives():
            if (each.namespace, each.id) == (namespace, id):
                return each
        raise HiveletError(Reason.NOT_FOUND, f"`{namespace}` has no archive `{id}`. See `hivelet archives list`.")

    async def purge(self, namespace: str, id: str) -> None:
        """Its own log goes with it, so the record is in the log of the namespace that has its name now, if any."""
        archive, record = await self._archive(namespace, id), self._record("purge", namespace, id)
        if live := await self.engine.catalogs.published(namespace):
            await self.engine.audit.add(live.tenant, record)
        else:
            record.log()
        await self._drop(archive)

    async def expire(self) -> None:
        now = await self.engine.archives.now()
        for archive in await self.archives():
            if archive.until and archive.until <= now:
                self._record("purge", archive.namespace, archive.id, "expire").log()
                await self._drop(archive)

    async def _drop(self, archive: Archive) -> None:
        await self.engine.archives.abandon(archive.id)
        await self.engine.archives.remove(archive.id)

    async def restore_archive(self, namespace: str, id: str, to: Destination) -> Switched:
        await self._archive(namespace, id)
        return await self._switch(namespace, id, to, subject=id)

    async def _may_replace(self, namespace: str, old: Published | None, to: Destination) -> None:
        if old and old.outline.uid == to.uid and not to.replace and await self.engine.archives.has_work(old.tenant):
            message = (
                f"`{namespace}` has runs or audit records of its own, and two states cannot be merged. "
                "Pass `--replace`, which keeps the present state as an archive."
            )
            raise HiveletError(Reason.INVALID_INPUT, message)

    async def _switch(self, namespace: str, tenant: str, to: Destination, subject: str) -> Switched:
        """The namespace keeps its present resources. Tasks of an agent that it lacks wait for one of that name."""
        engine = self.engine
        while True:
            old = await engine.catalogs.published(namespace)
            if old and old.tenant == tenant:
                return Switched(replaced=None)
            await self._may_replace(namespace, old, to)
            catalog = Catalog(namespace=namespace, tenant=tenant, uid=to.uid, cluster=to.cluster)
            with suppress(NamespaceUnavailable):
                if (present := await engine.catalogs.get(namespace)) and present.uid == to.uid:
                    catalog = present.model_copy(update={"tenant": tenant})
            if await engine.switch(old, catalog, self.by):
                await engine.audit.add(tenant, self._record("restore", namespace, subject))
                await engine.stop_unserved(catalog.seats(), catalog)
                return Switched(replaced=old.tenant if old else None)

    async def backup(self, namespace: str) -> AsyncGenerator[bytes]:
        """The frames of its state."""
        engine = self.engine
        if (found := await engine.catalogs.published(namespace)) is None:
            raise HiveletError(Reason.NOT_FOUND, f"Namespace `{namespace}` has no state.")
        await engine.audit.add(found.tenant, self._record("backup", namespace, ""))
        async with aclosing(engine.backups.frames(found.tenant)) as frames:
            async for frame in frames:
                yield framed(Kind.KEYS, frame)
        # After the moment, so that every part which it refers to is there. A part never changes.
        async for name, content in engine.files.objects(found.tenant):
            yield framed(Kind.PART, f"{name}\n".encode() + content)
        yield framed(Kind.END)

    async def begin_restore(self, namespace: str, asked: Restore) -> str | None:
        """Gives a new tenant to fill, or None if the namespace has had its state from this very backup."""
        engine = self.engine
        old = await engine.catalogs.published(namespace)
        same = old and old.outline.uid == asked.uid and await engine.backups.origin(old.tenant) == asked.backup
        if same and not asked.replace:
            return None
        await self._may_replace(namespace, old, asked)
        tenant = _RESTORED + uuid.uuid4().hex
        await engine.archives.abandon(tenant, _IDLE_SECONDS)
        await engine.backups.begin(tenant, namespace)
        return tenant

    async def _go_on(self, namespace: str, tenant: str) -> None:
        if await self.engine.backups.restoring(tenant) != namespace or await self.engine.archives.is_due(tenant):
            raise restore_lost()
        await self.engine.archives.abandon(tenant, _IDLE_SECONDS)

    async def restore_keys(self, namespace: str, tenant: str, number: int, frame: bytes) -> None:
        await self._go_on(namespace, tenant)
        await self.engine.backups.replay(tenant, number, frame)

    async def restore_part(self, namespace: str, tenant: str, frame: bytes) -> None:
        await self._go_on(namespace, tenant)
        name, _, content = frame.partition(b"\n")
        await self.engine.files.restore_object(tenant, name.decode(errors="replace"), content)

    async def end_restore(self, namespace: str, tenant: str, asked: Restore) -> Switched:
        """Until now the namespace has seen nothing of it."""
        if (await self.engine.catalogs.tenants()).get(namespace) == tenant:
            return Switched(replaced=None)
        await self._go_on(namespace, tenant)
        await self.engine.backups.finish(tenant, asked.backup)
        return await self._switch(namespace, tenant, asked, subject=f"backup {asked.backup}")
