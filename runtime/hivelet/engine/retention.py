"""Purges archives once their time is up, and what restores that never ended have left."""

import asyncio
import logging
import time
from contextlib import suppress

from hivelet.engine.core import OUTAGES, Engine
from hivelet.engine.states import States
from hivelet.errors import HiveletError

log = logging.getLogger(__name__)
_LOOK_SECONDS, _RETRY_SECONDS = 60, 30


async def _purge(engine: Engine, tenant: str) -> None:
    try:
        await engine.files.clear(tenant)
        await engine.archives.purge(tenant)
    except HiveletError as error:
        log.warning("Cannot purge %s yet. %s", tenant, error)
        await engine.archives.abandon(tenant, _RETRY_SECONDS)


async def serve(engine: Engine) -> None:
    look_at = 0.0
    while True:
        await asyncio.sleep(1)
        if not engine.healthy:
            continue
        try:
            with suppress(*OUTAGES):
                for tenant in await engine.archives.abandoned():
                    await _purge(engine, tenant)
                if time.monotonic() >= look_at:
                    look_at = time.monotonic() + min(engine.config.archive_seconds, _LOOK_SECONDS)
                    await States(engine).expire()
        except Exception:
            log.exception("Cannot purge archives")
            await asyncio.sleep(_RETRY_SECONDS)
