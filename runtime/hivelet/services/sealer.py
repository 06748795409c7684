"""Chains and signs each namespace's audit records, a little after they were stored."""

import asyncio
import json
import logging
from contextlib import suppress

import jwt

from hivelet.engine.core import OUTAGES, Engine
from hivelet.guardian.audit import GENESIS, Seal, chained
from hivelet.process import AUDIT
from hivelet.signing import Keyring, Purpose

log = logging.getLogger(__name__)
_SEAL_SECONDS = 5
_BATCH = 1_000


class Sealer:
    def __init__(self, engine: Engine, keyring: Keyring) -> None:
        self._engine = engine
        self._store = engine.audit
        self._keyring = keyring

    async def serve(self) -> None:
        while True:
            await asyncio.sleep(_SEAL_SECONDS)
            with suppress(*OUTAGES):
                for namespace, tenant in (await self._engine.catalogs.tenants()).items():
                    try:
                        await self.seal(namespace, tenant)
                    except OUTAGES:
                        raise
                    except Exception:
                        # One damaged log must not stop the others from being sealed.
                        log.exception("Cannot seal the audit log of %s", namespace)

    async def seal(self, namespace: str, tenant: str) -> None:
        more = True
        while more:
            newest = await self._store.newest_seal(tenant)
            try:
                before = Seal(**jwt.decode(newest, options={"verify_signature": False})) if newest else None
            except (jwt.PyJWTError, ValueError):
                log.error("The newest seal of %s is damaged, so its audit log is no longer sealed.", namespace)
                return
            after, previous = (before.last, before.hash) if before else (0, GENESIS)
            if not (records := await self._store.records(tenant, after, _BATCH)):
                return
            hash = chained(previous, records.values())
            # A restored log goes on under the tenant that it began with.
            own = before.tenant if before else tenant
            seal = Seal(
                namespace=namespace, tenant=own, first=after + 1, last=max(records), previous=previous, hash=hash
            )
            token = self._keyring.sign(Purpose.SEAL, seal.model_dump())
            if await self._store.add_seal(tenant, seal.first, seal.last, token, self._engine.config.audit_records):
                # With the collector's copy, even the removal of the newest seals shows.
                AUDIT.info(json.dumps({"seal": token, "namespace": namespace, "last": seal.last}))
            more = len(records) == _BATCH

    async def page(self, tenant: str, after: int) -> tuple[list[str], int | None]:
        """The lines of an export, each seal after its records, and where to go on."""
        records = await self._store.records(tenant, after, _BATCH)
        until = max(records) if len(records) == _BATCH else None
        seals = await self._store.seals(tenant, after, until or max(records, default=None), 2 * _BATCH)
        entries = [(number, 0, line) for number, line in records.items()]
        entries += [(number, 1, json.dumps({"seal": token})) for number, token in seals.items()]
        return [line for _, _, line in sorted(entries)], until
