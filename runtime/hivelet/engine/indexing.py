"""Gives chunks their vectors: for the task that stores them, after a failure, and after a change of embedder."""

import asyncio
import logging
from collections.abc import Sequence
from contextlib import suppress

from cachetools import LRUCache

from hivelet.engine.alarms import Part
from hivelet.engine.core import OUTAGES, Engine
from hivelet.engine.embedding import BATCH, Embedding, changed_size, embedder_id
from hivelet.engine.gate import Gate
from hivelet.errors import HiveletError
from hivelet.pacing import paced
from hivelet.resources.catalog import Catalog
from hivelet.store.connection import REFUSALS

log = logging.getLogger(__name__)
_LOOK_SECONDS = 0.5
_RETRY_SECONDS, _LONGEST_PAUSE_SECONDS = 3, 300


class Indexer:
    def __init__(self, engine: Engine, embedding: Embedding) -> None:
        self._engine = engine
        self._embedding = embedding
        self._failures: LRUCache[tuple[str, ...], int] = LRUCache(10_000)

    async def index(self, catalog: Catalog, shelf: str, which: Sequence[str] | int, gate: Gate | None) -> bool:
        """Says whether it worked. What it leaves is tried again later."""
        store, embedding, embedder = self._engine.shelves, self._embedding, embedder_id(catalog)
        try:
            chunks = await store.unindexed(catalog.tenant, shelf, embedder, which)
            # What a rule keeps from the provider gets no vector, and is found by its terms alone.
            judged = {
                id: None if gate else await embedding.judge(catalog, each.text, each) for id, each in chunks.items()
            }
            allowed = [id for id, each in judged.items() if not each or each[1].outcome == "allow"]
            made = dict(
                zip(allowed, await embedding.embed(catalog, [chunks[id].text for id in allowed], gate), strict=True)
            )
            if chunks and not await store.index(
                catalog.tenant, shelf, embedder, chunks, [made.get(id, b"") for id in chunks]
            ):
                raise changed_size()
        except (HiveletError, *REFUSALS) as error:
            part: Part = "embedder" if isinstance(error, HiveletError) else "store"
            await embedding.alarms.sound(catalog, part, gate.actor.agent if gate else "", error)
            with suppress(*REFUSALS):
                await store.release(catalog.tenant, shelf)
            return False
        return True

    async def _take_turn(self, catalog: Catalog, shelf: str) -> bool:
        """After a failure it takes one chunk, so that one which the provider refuses holds up no other."""
        key = (catalog.tenant, shelf, embedder_id(catalog))
        failures = self._failures.pop(key, 0)
        if worked := await self.index(catalog, shelf, 1 if failures else BATCH, None):
            pause = 0
        else:
            self._failures[key], pause = failures + 1, min(2 ** min(failures, 10), _LONGEST_PAUSE_SECONDS)
        await self._engine.shelves.release(catalog.tenant, shelf, pause)
        return worked

    async def _catch_up(self, namespace: str) -> None:
        engine = self._engine
        try:
            while catalog := await engine.catalogs.get(namespace):
                more, shelf = await engine.shelves.tidy(catalog.tenant, embedder_id(catalog))
                if not (shelf or more):
                    return
                if shelf and not await self._take_turn(catalog, shelf) and not more:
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
                    for namespace in (await self._engine.catalogs.tenants()).keys() - busy.keys():
                        busy[namespace] = group.create_task(paced(self._catch_up(namespace), namespace))
                await asyncio.sleep(_LOOK_SECONDS)
