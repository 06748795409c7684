"""Chains and signs each namespace's audit records, shortly after they are stored."""

import asyncio
import json
import logging

import jwt

from hivelet.base.process import AUDIT
from hivelet.gateway.core.schedule import DueTenants
from hivelet.gateway.features.audit.store import AuditStore
from hivelet.gateway.storage.database import OUTAGES, NamespaceUnavailable
from hivelet.guardian.audit import GENESIS, Seal, chained
from hivelet.protocol.credentials.signing import KeyPurpose, Keyring

log = logging.getLogger(__name__)
_SEAL_SECONDS = 2.5
_BATCH = 1_000


class AuditSigner:
    """Seals the audit log, and reads it for export.

    A seal is a signed hash of a batch of records, chained to the hash of the previous seal.
    """

    def __init__(self, store: AuditStore, schedule: DueTenants, keyring: Keyring, keep: int) -> None:
        self._store = store
        self._schedule = schedule
        self._keyring = keyring
        self._keep = keep

    async def serve(self) -> None:
        """Seals the new records of every namespace, every few seconds."""
        while True:
            await asyncio.sleep(_SEAL_SECONDS)
            for namespace, tenant in self._schedule.take("audit").items():
                try:
                    await self.seal(namespace, tenant)
                except NamespaceUnavailable:
                    pass
                except OUTAGES:
                    self._schedule.look_at_all()
                    break
                except Exception:
                    # One damaged log must not stop the others from being sealed.
                    log.exception("Cannot seal the audit log of %s", namespace)

    async def seal(self, namespace: str, tenant: str) -> None:
        """Seals all of a namespace's records that no seal covers yet."""
        more = True
        while more:
            newest = await self._store.newest_seal(tenant)
            try:
                last_seal = Seal(**jwt.decode(newest, options={"verify_signature": False})) if newest else None
            except (jwt.PyJWTError, ValueError):
                log.error("The newest seal of %s is damaged, so its audit log is no longer sealed.", namespace)
                return
            after, previous = (last_seal.last, last_seal.hash) if last_seal else (0, GENESIS)
            if not (records := await self._store.records(tenant, after, _BATCH)):
                return
            hash = chained(previous, records.values())
            # The seals of a restored log keep naming the tenant that the log began with.
            original_tenant = last_seal.tenant if last_seal else tenant
            seal = Seal(
                namespace=namespace,
                tenant=original_tenant,
                first=after + 1,
                last=max(records),
                previous=previous,
                hash=hash,
            )
            token = self._keyring.sign(KeyPurpose.SEAL, seal.model_dump())
            if await self._store.add_seal(tenant, seal.first, seal.last, token, self._keep):
                # A log collector keeps this copy, which reveals even the removal of the newest seals from Redis.
                AUDIT.info(json.dumps({"seal": token, "namespace": namespace, "last": seal.last}))
            more = len(records) == _BATCH

    async def page(self, tenant: str, after: int) -> tuple[list[str], int | None]:
        """Returns one page of an export, and the `after` for the next page, or None on the last page.

        Each seal follows the records that it covers.
        """
        records = await self._store.records(tenant, after, _BATCH)
        until = max(records) if len(records) == _BATCH else None
        seals = await self._store.seals(tenant, after, until or max(records, default=None), 2 * _BATCH)
        entries = [(number, 0, line) for number, line in records.items()]
        entries += [(number, 1, json.dumps({"seal": token})) for number, token in seals.items()]
        return [line for _, _, line in sorted(entries)], until

    def public_keys(self) -> object:
        """Returns every key that has ever signed a seal, so that an old export can still be verified."""
        return self._keyring.every_public_key()
