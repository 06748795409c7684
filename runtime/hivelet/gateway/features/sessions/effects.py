"""Handles a task's reads and writes of its conversation and its threads."""

import asyncio

from hivelet import limits
from hivelet.base.values import Json, digest
from hivelet.errors import HiveletError, Reason
from hivelet.gateway.core.effect_context import EffectContext, deny_zombies
from hivelet.gateway.core.effects import EffectDispatcher
from hivelet.gateway.core.records.conversations import user_key
from hivelet.gateway.core.records.tasks import TaskSnapshot, WorkerInfo
from hivelet.gateway.core.stores.tasks import TaskStore
from hivelet.gateway.features.sessions.store import SessionStore, Thread
from hivelet.gateway.features.sessions.transcript import StoredSummary, Transcript
from hivelet.protocol.journal import Outcome
from hivelet.protocol.tool_results import id_of
from hivelet.protocol.transcript import History
from hivelet.protocol.worker.effects import AppendThread, KeepSummary, ReadThread
from hivelet.protocol.worker.requests import SaveMessages
from hivelet.resources.pools import Role


def _result_in(transcript: Transcript, agent: str, id: str) -> Json:
    """Returns the message of the agent's tool result that has this id, or None. A denied turn's stay withheld."""
    messages = (each for turn in transcript.turns if not turn.was_denied for each in turn.messages(agent))
    return next((each.model_dump(mode="json") for each in messages if each.tool_result and id_of(each) == id), None)


class SessionEffects:
    """Gives tasks access to stored turns.

    Besides the effects, model calls use `transcript`, and the worker link uses `save_messages`.
    """

    def __init__(self, store: SessionStore, tasks: TaskStore, retention_seconds: int) -> None:
        self._store = store
        self._tasks = tasks
        self._retention_seconds = retention_seconds

    def register(self, table: EffectDispatcher) -> None:
        """Adds this feature's handlers to the table of effects."""
        table.add(ReadThread, self.read_thread)
        table.add(AppendThread, self.append_thread)
        table.add(KeepSummary, self.keep_summary)

    async def read_thread(self, context: EffectContext, request: ReadThread) -> Outcome:
        """Returns the number of earlier turns in a thread or the conversation, or what else the request asks for."""
        deny_zombies(context, "session")
        worker, snapshot, count = context.worker, context.snapshot, 0
        if request.thread is not None:
            count = await self._store.count_thread(worker.tenant, self._thread(worker, snapshot, request.thread))
        elif conversation := snapshot.task_config.conversation:
            count = await self._store.count(worker.tenant, conversation.key, snapshot.run)
        if request.result:
            transcript = await self.transcript(context, History(thread=request.thread, turns=count))
            found = await asyncio.to_thread(_result_in, transcript, context.actor.agent, request.result)
            return await context.record(Outcome(value=found), taints=transcript.tainted)
        if request.text:
            transcript = await self.transcript(context, History(turns=count))
            return await context.record(Outcome(value=transcript.text()), taints=transcript.tainted)
        if request.whole:
            transcript = await self.transcript(context, History(turns=count))
            return await context.record(Outcome(value=transcript.whole(context.actor.agent)), taints=transcript.tainted)
        key = self.key_of(context, request.thread) if count else None
        summary = await self._store.summary(worker.tenant, key, context.actor.agent) if key else None
        if summary is None or summary.turns > count:
            return await context.record(Outcome(value=count))
        value = {"turns": count, "first": summary.turns, "summary": summary.text}
        return await context.record(Outcome(value=value), taints=summary.tainted)

    async def keep_summary(self, context: EffectContext, request: KeepSummary) -> Outcome:
        deny_zombies(context, "session")
        summary = StoredSummary(turns=request.turns, text=request.text, tainted=context.actor.run.tainted)
        return await self._store.keep_summary(context.worker, request, self.key_of(context, request.thread), summary)

    async def append_thread(self, context: EffectContext, request: AppendThread) -> Outcome:
        deny_zombies(context, "thread")
        return await self._store.append_thread(context.worker, request)

    async def transcript(self, context: EffectContext, history: History) -> Transcript:
        """Reads the stored turns that `history` refers to."""
        deny_zombies(context, "session" if history.thread is None else "thread")
        if (key := self.key_of(context, history.thread)) is None:
            return Transcript([], 0, 0, False)
        reader = context.snapshot.run
        return await self._store.turns(context.worker.tenant, key, history.turns, first=history.first, reader=reader)

    def key_of(self, context: EffectContext, thread: str | None) -> str | None:
        """Returns the id under which a thread is stored or, without a thread, the task's conversation."""
        if thread is not None:
            return self._thread(context.worker, context.snapshot, thread).key
        conversation = context.snapshot.task_config.conversation
        return conversation.key if conversation else None

    async def save_messages(self, worker: WorkerInfo, request: SaveMessages) -> None:
        """Saves the messages of a turn in progress, so that they are kept however the task ends."""
        snapshot = await self._tasks.snapshot(worker, request.lease)
        if worker.pool.role is Role.ZOMBIE or not (request.thread is not None or snapshot.task_config.chat):
            raise HiveletError(Reason.DENIED, "This task has no turn of a conversation.")
        thread = None if request.thread is None else self._thread(worker, snapshot, request.thread)
        await self._store.save(worker.tenant, str(worker), request, str(worker.pool), thread)

    def _thread(self, worker: WorkerInfo, snapshot: TaskSnapshot, name: str) -> Thread:
        """Returns the thread that a name refers to, for the task's agent, caller and user.

        None of these can name another's thread. If the user is anonymous, the thread belongs to this run alone.
        """
        origin = snapshot.task_config.origin
        owner, user = (str(worker.pool), *origin.data_owner), user_key(*origin.data_owner)
        if origin.anonymous:
            return Thread(digest(*owner, name, snapshot.run), user, self._retention_seconds)
        return Thread(digest(*owner, name), user, limits.THREAD_SECONDS)
