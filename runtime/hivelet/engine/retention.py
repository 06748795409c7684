"""Purges the state of deleted namespaces."""

import asyncio
import logging
from contextlib import suppress

from hivelet.engine.core import OUTAGES, Engine
from hivelet.errors import HiveletError

log = logging.getLogger(__name__)


async def serve(engine: Engine) -> None:
    while True:
        await asyncio.sleep(1)
        with suppress(*OUTAGES):
            for tenant in await engine.catalogs.abandoned() if engine.healthy else ():
                try:
                    await engine.files.clear(tenant)
                    await engine.catalogs.purge(tenant)
                except HiveletError as error:
                    log.warning("Cannot purge a deleted namespace yet. %s", error)
