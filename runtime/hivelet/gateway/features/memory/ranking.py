"""Ranks memories for a query, by meaning and by shared terms."""

from collections.abc import Sequence
from datetime import UTC, datetime

from hivelet.base import chunking
from hivelet.base.values import Json
from hivelet.errors import HiveletError
from hivelet.gateway.core.effect_context import EffectContext
from hivelet.gateway.features.embeddings import vectors
from hivelet.gateway.features.embeddings.embedder import Embedder, embedder_id, vector_size_error
from hivelet.gateway.features.embeddings.failure_events import FailureEvents
from hivelet.gateway.features.memory.stores.collections import Collection, CollectionStore
from hivelet.protocol.memory import MemoryRecord

TERMS_WEIGHT = 0.5
"""The amount that is added to a chunk's cosine similarity if the chunk has all of a query's terms."""
_CANDIDATES = 40


def is_unexpired(memory: MemoryRecord) -> bool:
    """Returns whether a memory has not expired yet."""
    return memory.expires is None or memory.expires > datetime.now(UTC)


class MemoryRanker:
    """Scores and filters the candidates that Redis finds with `lua/search.lua`."""

    def __init__(self, store: CollectionStore, embedder: Embedder, failures: FailureEvents) -> None:
        self._store = store
        self._embedder = embedder
        self._failures = failures

    async def best(
        self, context: EffectContext, query: str, visible: Sequence[Collection], where: dict[str, Json], limit: int
    ) -> list[MemoryRecord]:
        """Returns up to `limit` memories from the visible collections, the best first."""
        store, catalog = self._store, context.catalog
        collections = await store.non_empty(catalog.tenant, visible)
        if not collections:
            return []
        try:
            (vector,) = await self._embedder.embed(catalog, [query], context)
        except HiveletError as error:
            await self._failures.report(catalog, "embedder", context.actor.agent, error)
            vector = b""
        terms, count, scored = chunking.weighted_terms(query), limit + _CANDIDATES, []
        for collection in collections:
            found, wrong_size = await store.candidates(
                catalog.tenant, collection, embedder_id(catalog), vector, terms, where, count
            )
            if wrong_size:
                await self._failures.report(catalog, "embedder", context.actor.agent, vector_size_error())
            measured = iter(vectors.cosines(vector, [each.vector for each in found if each.vector]))
            for each in found:
                cosine = next(measured) if each.vector else each.cosine or 0
                scored.append((cosine + TERMS_WEIGHT * each.terms, each.stored))
        best: list[MemoryRecord] = []
        for score, stored in sorted(scored, reverse=True):
            memory = MemoryRecord.model_validate_json(stored)
            if is_unexpired(memory) and all(
                key in memory.metadata and memory.metadata[key] == where[key] for key in where
            ):
                best.append(memory.model_copy(update={"score": round(score, 4)}))
            if len(best) == limit:
                break
        return best
