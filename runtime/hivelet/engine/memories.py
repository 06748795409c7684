"""A task's facts and episodes. When the store or the embedder fails, the task gets what there is."""

from datetime import UTC, datetime, timedelta

from hivelet import limits
from hivelet.engine import texts, vectors
from hivelet.engine.embedding import BATCH, Embedding, changed_size, embedder_id
from hivelet.engine.gate import Gate
from hivelet.engine.indexing import Indexer
from hivelet.errors import HiveletError, Reason
from hivelet.guardian.decisions import refuse_tool
from hivelet.guardian.facts import Facts
from hivelet.link import messages as m
from hivelet.link.findings import Kind, Remembered
from hivelet.link.records import Outcome
from hivelet.pacing import give_way
from hivelet.resources.tools import traits
from hivelet.store.connection import REFUSALS
from hivelet.store.sessions import user_key
from hivelet.store.shelves import Chunk, Shelf
from hivelet.values import Json, as_json, as_text, check_json, digest

TERMS_WEIGHT = 0.5
"""What having all of a query's terms adds to a chunk's cosine."""
_CANDIDATES = 40
_NOT_KEPT = "Nothing was remembered, because the request to /v1 named no user."


def granted(
    gate: Gate, request: m.MemoryEffect, tool: str, args: dict[str, Json], *, by_manifest: bool = False
) -> Facts:
    """Rules see each use of memory as a call of its built-in tool, whether a model or code makes it."""
    facts = gate.actor.facts("tool", tool=tool, args=args, text=as_text(args), object=traits(tool, []).plain())
    free = (gate.actor.grant.own_tools or by_manifest) and not request.as_tool
    gate.refuse(facts, None if free else refuse_tool(tool, gate.actor))
    return facts


def _shelf(gate: Gate, kind: Kind, shared: bool = False) -> Shelf:
    actor, space = gate.actor, gate.actor.grant.memory.space
    scope = ("space", space) if space else ("agent", gate.worker.seat.owner)
    return Shelf(scope, "" if shared else user_key(*actor.origin.whose), kind)


def _usable(gate: Gate, *shelves: Shelf) -> list[Shelf]:
    """Where nobody knows who the user is, one person's memories would reach another."""
    return [shelf for shelf in shelves if not (gate.actor.origin.anonymous and shelf.user)]


def _check_sharing(gate: Gate, shared: bool) -> None:
    if shared and not gate.actor.grant.own_tools:
        raise HiveletError(Reason.DENIED, "Only an agent's own code changes what all users share.")


def _alive(memory: Remembered) -> bool:
    return memory.expires is None or memory.expires > datetime.now(UTC)


class Memories:
    def __init__(self, embedding: Embedding, indexer: Indexer) -> None:
        self._embedding = embedding
        self._indexer = indexer

    async def remember(self, gate: Gate, request: m.Remember) -> Outcome:
        engine, catalog, actor, settings = gate.engine, gate.catalog, gate.actor, gate.actor.grant.memory
        if (size := len(request.text.encode())) > limits.MEMORY_BYTES:
            message = f"It has {limits.mib(size)}, and a memory may have {limits.mib(limits.MEMORY_BYTES)}. Split it."
            raise HiveletError(Reason.TOO_LARGE, message)
        if not request.text.strip():
            raise HiveletError(Reason.INVALID_INPUT, "There is no text to remember.")
        metadata = check_json(request.metadata, "The metadata", Reason.INVALID_INPUT, limits.MEMORY_METADATA_BYTES)
        episode = request.kind == "episode"
        id = request.id or (digest(request.lease.task, request.key) if episode else digest(request.text))[:16]
        args = {"text": request.text, "id": id, "kind": request.kind, "metadata": metadata, "shared": request.shared}
        facts = granted(gate, request, "remember", args, by_manifest=episode and settings.episodes)
        _check_sharing(gate, request.shared)
        if (judged := await self._embedding.judge(catalog, request.text, gate)) and judged[1].outcome == "deny":
            gate.refuse(*judged)
        record, now = await gate.clear(facts, may_ask=not request.automatic), datetime.now(UTC)
        if not _usable(gate, _shelf(gate, request.kind, request.shared)):
            return await engine.tasks.record(gate.worker, request, Outcome(), notes=[_NOT_KEPT])
        seconds = request.seconds or (settings.episode_seconds if episode else settings.fact_seconds)
        whole = Chunk(
            **args,
            who=request.who or gate.worker.seat.owner,
            time=now,
            expires=now + timedelta(seconds=seconds) if seconds else None,
            tainted=actor.run.tainted,
            agent=actor.agent,
            origin=actor.origin,
        )

        shelf, chunks = _shelf(gate, request.kind, request.shared), []
        for part in texts.each_chunk(whole.text):
            chunks.append((whole.model_copy(update={"text": part}), texts.terms(part)))
            await give_way()
        try:
            new = await engine.shelves.put(gate.worker, request, shelf, chunks, embedder_id(catalog), record)
        except REFUSALS as error:
            await self._embedding.alarms.sound(catalog, "store", actor.agent, error)
            return await engine.tasks.record(gate.worker, request, Outcome())
        for start in range(0, len(new), BATCH):
            if not await self._indexer.index(catalog, shelf.id, new[start : start + BATCH], gate):
                break
        return await engine.tasks.record(gate.worker, request, Outcome(value=id))

    async def forget(self, gate: Gate, request: m.Forget) -> Outcome:
        facts = granted(gate, request, "forget", {"id": request.id, "shared": request.shared})
        _check_sharing(gate, request.shared)
        shelves = _usable(gate, _shelf(gate, "fact", request.shared), _shelf(gate, "episode", request.shared))
        return await gate.engine.shelves.remove(gate.worker, request, shelves, request.id, await gate.clear(facts))

    async def search(self, gate: Gate, request: m.Search) -> Outcome:
        where = check_json(request.where, "`where`", Reason.INVALID_INPUT, limits.MEMORY_METADATA_BYTES)
        query = request.query and request.query[: limits.QUERY_CHARACTERS]
        by_manifest = gate.actor.grant.memory.recall_tokens > 0
        record = await gate.clear(granted(gate, request, "recall", {"query": query or ""}, by_manifest=by_manifest))
        try:
            if query is None and gate.actor.origin.anonymous:
                found = []
            elif query is None:
                found = await gate.engine.shelves.newest(gate.worker.tenant, _shelf(gate, "episode"), request.limit)
                found = list(filter(_alive, found))
            else:
                found = await self._best(gate, query, request.kind, where, request.limit)
        except REFUSALS as error:
            await self._embedding.alarms.sound(gate.catalog, "store", gate.actor.agent, error)
            found = []
        block, found = texts.block(found, request.tokens) if request.tokens else (None, found)
        outcome = Outcome(value=as_json(found if block is None else block, "What was found"))
        taints = any(each.tainted for each in found)
        return await gate.engine.tasks.record(gate.worker, request, outcome, taints=taints, audit=record)

    async def _best(
        self, gate: Gate, query: str, kind: Kind | None, where: dict[str, Json], limit: int
    ) -> list[Remembered]:
        store, catalog, alarms = gate.engine.shelves, gate.catalog, self._embedding.alarms
        visible = _usable(gate, _shelf(gate, "fact"), _shelf(gate, "fact", shared=True), _shelf(gate, "episode"))
        shelves = await store.filled(catalog.tenant, [shelf for shelf in visible if kind in (None, shelf.kind)])
        if not shelves:
            return []
        try:
            (vector,) = await self._embedding.embed(catalog, [query], gate)
        except HiveletError as error:
            await alarms.sound(catalog, "embedder", gate.actor.agent, error)
            vector = b""
        terms, count, scored = texts.weighted_terms(query), limit + _CANDIDATES, []
        for shelf in shelves:
            found, misfit = await store.candidates(
                catalog.tenant, shelf, embedder_id(catalog), vector, terms, where, count
            )
            if misfit:
                await alarms.sound(catalog, "embedder", gate.actor.agent, changed_size())
            measured = iter(vectors.cosines(vector, [each.vector for each in found if each.vector]))
            for each in found:
                cosine = next(measured) if each.vector else each.cosine or 0
                scored.append((cosine + TERMS_WEIGHT * each.terms, each.stored))
        best: list[Remembered] = []
        for score, stored in sorted(scored, reverse=True):
            memory = Remembered.model_validate_json(stored)
            if _alive(memory) and all(key in memory.metadata and memory.metadata[key] == where[key] for key in where):
                best.append(memory.model_copy(update={"score": round(score, 4)}))
            if len(best) == limit:
                break
        return best
