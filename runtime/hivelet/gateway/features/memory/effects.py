"""Handles the effects that store, forget and search facts and episodes.

If the store or the embedder fails, the task continues with whatever is available.
"""

from collections.abc import Iterator
from datetime import UTC, datetime, timedelta

from hivelet import limits
from hivelet.base import chunking
from hivelet.base.pacing import yield_if_slow
from hivelet.base.values import Json, as_json, check_json, digest
from hivelet.errors import HiveletError, Reason
from hivelet.gateway.core.effect_context import EffectContext
from hivelet.gateway.core.effects import EffectDispatcher
from hivelet.gateway.core.records.conversations import user_key
from hivelet.gateway.features.embeddings.embedder import BATCH, Embedder, embedder_id
from hivelet.gateway.features.embeddings.failure_events import FailureEvents
from hivelet.gateway.features.memory import prompt_block
from hivelet.gateway.features.memory.access import check_grant
from hivelet.gateway.features.memory.indexing import Indexer
from hivelet.gateway.features.memory.ranking import MemoryRanker, is_unexpired
from hivelet.gateway.features.memory.stores.collections import Chunk, Collection, CollectionStore
from hivelet.gateway.storage.database import REFUSALS
from hivelet.protocol.journal import Outcome
from hivelet.protocol.memory import MemoryKind
from hivelet.protocol.worker.effects import Forget, Remember, SearchMemory

_NOT_KEPT = "Nothing was remembered, because the request named no user."


def _collection(context: EffectContext, kind: MemoryKind, shared: bool = False) -> Collection:
    actor, space = context.actor, context.actor.grant.memory.space
    scope = ("space", space) if space else ("agent", context.worker.pool.owner)
    return Collection(scope, "" if shared else user_key(*actor.origin.data_owner), kind)


def _usable(context: EffectContext, *collections: Collection) -> list[Collection]:
    """Leaves out the per-user collections if the user is anonymous.

    Otherwise one person's memories would reach another, because all anonymous users look the same.
    """
    return [collection for collection in collections if not (context.actor.origin.anonymous and collection.user)]


def _searched(context: EffectContext, kind: MemoryKind | None) -> list[Collection]:
    """Returns the collections that a search covers."""
    every = (_collection(context, "fact"), _collection(context, "fact", shared=True), _collection(context, "episode"))
    return [collection for collection in _usable(context, *every) if kind in (None, collection.kind)]


def _check_sharing(context: EffectContext, shared: bool) -> None:
    if shared and not context.actor.grant.own_tools:
        raise HiveletError(Reason.DENIED, "Only an agent's own code changes what all users share.")


def _chunks(request: Remember) -> Iterator[tuple[str, dict[str, Json]]]:
    """Yields chunks that add up to exactly the text, each with the metadata that names its page."""
    start, place = 0, dict[str, Json]()
    for page in (*sorted(request.pages, key=lambda page: page.offset), None):
        end = page.offset if page else len(request.text)
        yield from ((text, place) for text in chunking.each_chunk(request.text[start:end]))
        start, place = end, page.model_dump(exclude={"offset"}, exclude_none=True) if page else {}


class MemoryEffects:
    def __init__(self, store: CollectionStore, embedder: Embedder, indexer: Indexer, failures: FailureEvents) -> None:
        self._store = store
        self._embedder = embedder
        self._indexer = indexer
        self._failures = failures
        self._ranker = MemoryRanker(store, embedder, failures)

    def register(self, table: EffectDispatcher) -> None:
        """Adds this feature's handlers to the table of effects."""
        table.add(Remember, self.remember)
        table.add(Forget, self.forget)
        table.add(SearchMemory, self.search)

    async def remember(self, context: EffectContext, request: Remember) -> Outcome:
        """Stores a fact or an episode in chunks, and then embeds the chunks.

        The outcome is the memory's id, or None if nothing was stored.
        """
        catalog, actor, settings = context.catalog, context.actor, context.actor.grant.memory
        if (size := len(request.text.encode())) > limits.MEMORY_BYTES:
            message = f"It has {limits.mib(size)}, and a memory may have {limits.mib(limits.MEMORY_BYTES)}. Split it."
            raise HiveletError(Reason.TOO_LARGE, message)
        if not request.text.strip():
            raise HiveletError(Reason.INVALID_INPUT, "There is no text to remember.")
        metadata = check_json(request.metadata, "The metadata", Reason.INVALID_INPUT, limits.MEMORY_METADATA_BYTES)
        episode = request.kind == "episode"
        id = request.id or (digest(request.lease.task, request.key) if episode else digest(request.text))[:16]
        args = {"text": request.text, "id": id, "kind": request.kind, "metadata": metadata, "shared": request.shared}
        facts = check_grant(context, request, "remember", args, by_manifest=episode and settings.episodes)
        _check_sharing(context, request.shared)
        if (judged := await self._embedder.judge(catalog, request.text, context)) and judged[1].outcome == "deny":
            context.check(*judged)
        record, now = await context.authorize(facts, may_ask=not request.automatic), datetime.now(UTC)
        if not _usable(context, _collection(context, request.kind, request.shared)):
            return await context.record(Outcome(), notes=[_NOT_KEPT])
        seconds = request.seconds or (settings.episode_seconds if episode else settings.fact_seconds)
        whole = Chunk(
            **args,
            who=request.who or context.worker.pool.owner,
            time=now,
            expires=now + timedelta(seconds=seconds) if seconds else None,
            tainted=actor.run.tainted,
            agent=actor.agent,
            origin=actor.origin,
        )

        collection, chunks = _collection(context, request.kind, request.shared), []
        for text, place in _chunks(request):
            chunks.append((whole.model_copy(update={"text": text, "metadata": metadata | place}), chunking.terms(text)))
            await yield_if_slow()
        try:
            new = await self._store.put(context.worker, request, collection, chunks, embedder_id(catalog), record)
        except REFUSALS as error:
            await self._failures.report(catalog, "store", actor.agent, error)
            return await context.record(Outcome())
        for start in range(0, len(new), BATCH):
            if not await self._indexer.index(catalog, collection.id, new[start : start + BATCH], context):
                break
        return await context.record(Outcome(value=id))

    async def forget(self, context: EffectContext, request: Forget) -> Outcome:
        facts = check_grant(context, request, "forget", {"id": request.id, "shared": request.shared})
        _check_sharing(context, request.shared)
        collections = _usable(
            context, _collection(context, "fact", request.shared), _collection(context, "episode", request.shared)
        )
        return await self._store.remove(
            context.worker, request, collections, request.id, await context.authorize(facts)
        )

    async def search(self, context: EffectContext, request: SearchMemory) -> Outcome:
        """Returns the memories that best match the query or, without a query, the newest episodes.

        With `request.tokens`, it returns them as a block of text for a prompt.
        """
        where = check_json(request.where, "`where`", Reason.INVALID_INPUT, limits.MEMORY_METADATA_BYTES)
        query = request.query and request.query[: limits.QUERY_CHARACTERS]
        by_manifest = context.actor.grant.memory.recall_tokens > 0
        record = await context.authorize(
            check_grant(context, request, "recall", {"query": query or ""}, by_manifest=by_manifest)
        )
        try:
            if query is None and context.actor.origin.anonymous:
                found = []
            elif query is None:
                found = await self._store.newest(context.worker.tenant, _collection(context, "episode"), request.limit)
                found = list(filter(is_unexpired, found))
            else:
                found = await self._ranker.best(context, query, _searched(context, request.kind), where, request.limit)
        except REFUSALS as error:
            await self._failures.report(context.catalog, "store", context.actor.agent, error)
            found = []
        block, found = prompt_block.block(found, request.tokens) if request.tokens else (None, found)
        outcome = Outcome(value=as_json(found if block is None else block, "What was found"))
        taints = any(each.tainted for each in found)
        return await context.record(outcome, taints=taints, audit=record)
