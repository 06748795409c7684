"""Embeds the chunks of memories.

This happens when a task stores them, after a failure, and after a change of embedder.
"""

import asyncio
import logging
from collections.abc import Sequence
from contextlib import suppress

from cachetools import LRUCache

from hivelet.base.pacing import paced
from hivelet.errors import HiveletError
from hivelet.gateway.core.catalogs import Catalogs
from hivelet.gateway.core.effect_context import EffectContext
from hivelet.gateway.core.schedule import CATALOG_CHANGED, DueTenants
from hivelet.gateway.features.embeddings.embedder import BATCH, Embedder, embedder_id, vector_size_error
from hivelet.gateway.features.embeddings.failure_events import FailedPart, FailureEvents
from hivelet.gateway.features.memory.stores.collections import CollectionStore
from hivelet.gateway.storage.database import OUTAGES, REFUSALS
from hivelet.resources.catalog import Catalog

log = logging.getLogger(__name__)
_POLL_SECONDS = 0.5
_RETRY_SECONDS, _LONGEST_PAUSE_SECONDS = 3, 300


class Indexer:
    """Adds vectors to the chunks that lack them, and deletes expired memories in the background."""

    def __init__(self, store: CollectionStore, embedder: Embedder, failures: FailureEvents, catalogs: Catalogs) -> None:
        self._store = store
        self._embedder = embedder
        self._failures = failures
        self._catalogs = catalogs
        self._failure_counts: LRUCache[tuple[str, ...], int] = LRUCache(10_000)

    async def index(
        self, catalog: Catalog, collection: str, which: Sequence[str] | int, context: EffectContext | None
    ) -> bool:
        """Embeds chunks of a collection, and returns whether that worked.

        `which` is either the chunks' ids or a number of chunks to take. Any chunks that are left without a vector are
        tried again later.
        """
        store, embedder, model = self._store, self._embedder, embedder_id(catalog)
        try:
            chunks = await store.unindexed(catalog.tenant, collection, model, which)
            # If a rule forbids sending a chunk to the provider, it gets no vector and is found only by its terms.
            judged = {
                id: None if context else await embedder.judge(catalog, each.text, each) for id, each in chunks.items()
            }
            allowed = [id for id, each in judged.items() if not each or each[1].outcome == "allow"]
            embedded = dict(
                zip(allowed, await embedder.embed(catalog, [chunks[id].text for id in allowed], context), strict=True)
            )
            if chunks and not await store.index(
                catalog.tenant, collection, model, chunks, [embedded.get(id, b"") for id in chunks]
            ):
                raise vector_size_error()
        except (HiveletError, *REFUSALS) as error:
            part: FailedPart = "embedder" if isinstance(error, HiveletError) else "store"
            await self._failures.report(catalog, part, context.actor.agent if context else "", error)
            with suppress(*REFUSALS):
                await store.release(catalog.tenant, collection)
            return False
        return True

    async def _index_batch(self, catalog: Catalog, collection: str) -> bool:
        """Embeds one batch of a collection's chunks, and returns whether that worked.

        After a failure the batch has only one chunk, so that a chunk which the provider refuses does not block the
        others.
        """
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
                if collection and not await self._index_batch(catalog, collection) and not more:
                    await asyncio.sleep(_RETRY_SECONDS)
        except OUTAGES:
            pass
        except Exception:
            log.exception("Cannot expire or index the memories of %s", namespace)
            await asyncio.sleep(60)

    async def serve(self, schedule: DueTenants) -> None:
        """Keeps expiring and indexing the memories of every namespace.

        Each namespace has its own asyncio task, so that a slow embedder delays no other namespace.
        """
        busy: dict[str, asyncio.Task[None]] = {}
        due: set[str] = set()
        async with asyncio.TaskGroup() as group:
            while True:
                busy = {namespace: task for namespace, task in busy.items() if not task.done()}
                # Another catalog may name another embedder.
                due.update(schedule.take("indexing", "forgetting", CATALOG_CHANGED))
                for namespace in due - busy.keys():
                    due.remove(namespace)
                    busy[namespace] = group.create_task(paced(self._catch_up(namespace), namespace))
                await asyncio.sleep(_POLL_SECONDS)
