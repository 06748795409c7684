"""Purges expired archives, and the data of restores that never finished."""

import asyncio
import logging
import time
from contextlib import suppress

from hivelet.errors import HiveletError
from hivelet.gateway.core.health import StoreHealth
from hivelet.gateway.core.stores.files import FileStore
from hivelet.gateway.features.namespaces.administration import StateAdministration
from hivelet.gateway.features.namespaces.stores.archives import ArchiveStore
from hivelet.gateway.storage.database import OUTAGES

log = logging.getLogger(__name__)
_CHECK_SECONDS, _RETRY_SECONDS = 60, 30


class Retention:
    """Runs the loop that purges unused state. Every gateway runs it."""

    def __init__(
        self, administration: StateAdministration, archives: ArchiveStore, files: FileStore, health: StoreHealth
    ) -> None:
        self._administration = administration
        self._archives = archives
        self._files = files
        self._health = health

    async def serve(self) -> None:
        next_check = 0.0
        while True:
            await asyncio.sleep(1)
            if not self._health.healthy:
                continue
            try:
                with suppress(*OUTAGES):
                    for tenant in await self._archives.abandoned():
                        await self._purge(tenant)
                    if time.monotonic() >= next_check:
                        next_check = time.monotonic() + min(self._administration.archive_seconds, _CHECK_SECONDS)
                        await self._administration.expire()
            except Exception:
                log.exception("Cannot purge archives")
                await asyncio.sleep(_RETRY_SECONDS)

    async def _purge(self, tenant: str) -> None:
        try:
            await self._files.clear(tenant)
            await self._archives.purge(tenant)
        except HiveletError as error:
            log.warning("Cannot purge %s yet. %s", tenant, error)
            await self._archives.abandon(tenant, _RETRY_SECONDS)
