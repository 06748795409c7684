"""Gives chunks their vectors: for the task that stores them, after a failure, and after a change of embedder."""

import asyncio
import logging
from collections.abc import Sequence
from contextlib import suppress

from cachetools import LRUCache

from hivelet.base.pacing import paced
from hivelet.errors import HiveletError
from hivelet.gateway.core.catalogs import Catalogs
from hivelet.gateway.core.effect_context import EffectContext
from hivelet.gateway.features.embeddings.embedder import BATCH, Embedder, changed_size, embedder_id
from hivelet.gateway.features.embeddings.failure_events import FailedPart, FailureEvents
from hivelet.gateway.features.memory.stores.collections import CollectionStore
from hivelet.gateway.storage.database import OUTAGES, REFUSALS
from hivelet.resources.catalog import Catalog

log = logging.getLogger(__name__)
_LOOK_SECONDS = 0.5
_RETRY_SECONDS, _LONGEST_PAUSE_SECONDS = 3, 300


class Indexer:
    def __init__(self, store: CollectionStore, embedder: Embedder, failures: FailureEvents, catalogs: Catalogs) -> None:
        self._store = store
        self._embedder = embedder
        self._failures = failures
        self._catalogs = catalogs
        self._failure_counts: LRUCache[tuple[str, ...], int] = LRUCache(10_000)

    async def index(
        self, catalog: Catalog, collection: str, which: Sequence[str] | int, context: EffectContext | None
    ) -> bool:
        """Says whether it worked. What it leaves is tried again later."""
        store, embedder, model = self._store, self._embedder, embedder_id(catalog)
        try:
            chunks = await store.unindexed(catalog.tenant, collection, model, which)
            # What a rule keeps from the provider gets no vector, and is found by its terms alone.
            judged = {
                id: None if context else await embedder.judge(catalog, each.text, each) for id, each in chunks.items()
            }
            allowed = [id for id, each in judged.items() if not each or each[1].outcome == "allow"]
            made = dict(
                zip(allowed, await embedder.embed(catalog, [chunks[id].text for id in allowed], context), strict=True)
            )
            if chunks and not await store.index(
                catalog.tenant, collection, model, chunks, [made.get(id, b"") for id in chunks]
            ):
                raise changed_size()
        except (HiveletError, *REFUSALS) as error:
            part: FailedPart = "embedder" if isinstance(error, HiveletError) else "store"
            await self._failures.report(catalog, part, context.actor.agent if context else "", error)
            with suppress(*REFUSALS):
                await store.release(catalog.tenant, collection)
            return False
        return True

    async def _take_turn(self, catalog: Catalog, collection: str) -> bool:
        """After a failure it takes one chunk, so that one which the provider refuses holds up no other."""
        key = (catalog.tenant, collection, embedder_id(catalog))
        failures = self._failure_counts.pop(key, 0)
        if worked := await self.index(catalog, collection, 1 if failures else BATCH, None):
            pause = 0
        else:
            self._failure_counts[key], pause = failures + 1, min(2 ** min(failures, 10), _LONGEST_PAUSE_SECONDS)
        await self._store.release(catalog.tenant, collection, pause)
        return worked

    async def _catch_up(self, namespace: str) -> None:
        try:
            while catalog := await self._catalogs.find(namespace):
                more, collection = await self._store.expire(catalog.tenant, embedder_id(catalog))
                if not (collection or more):
                    return
                if collection and not await self._take_turn(catalog, collection) and not more:
                    await asyncio.sleep(_RETRY_SECONDS)
        except OUTAGES:
            pass
        except Exception:
            log.exception("Cannot tidy the memory of %s", namespace)
            await asyncio.sleep(60)

    async def serve(self) -> None:
        """Each namespace has its own task, so that one's slow embedder holds up no other."""
        busy: dict[str, asyncio.Task[None]] = {}
        async with asyncio.TaskGroup() as group:
            while True:
                with suppress(*OUTAGES):
                    busy = {namespace: task for namespace, task in busy.items() if not task.done()}
                    for namespace in (await self._catalogs.tenants()).keys() - busy.keys():
                        busy[namespace] = group.create_task(paced(self._catch_up(namespace), namespace))
                await asyncio.sleep(_LOOK_SECONDS)
