"""Handles a task's reads and writes of its conversation and its threads."""

from hivelet import limits
from hivelet.base.values import digest
from hivelet.errors import HiveletError, Reason
from hivelet.gateway.core.effect_context import EffectContext, deny_zombies
from hivelet.gateway.core.effects import EffectDispatcher
from hivelet.gateway.core.records.conversations import user_key
from hivelet.gateway.core.records.tasks import TaskSnapshot, WorkerInfo
from hivelet.gateway.core.stores.tasks import TaskStore
from hivelet.gateway.features.sessions.store import SessionStore, Thread
from hivelet.gateway.features.sessions.transcript import Transcript
from hivelet.protocol.journal import Outcome
from hivelet.protocol.transcript import History
from hivelet.protocol.worker.effects import AppendThread, ReadThread
from hivelet.protocol.worker.requests import SaveMessages
from hivelet.resources.pools import Role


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

    async def read_thread(self, context: EffectContext, request: ReadThread) -> Outcome:
        """Returns the number of earlier turns in a thread or the conversation or, with `request.text`, their text."""
        deny_zombies(context, "session")
        worker, snapshot, count = context.worker, context.snapshot, 0
        if request.thread is not None:
            count = await self._store.count_thread(worker.tenant, self._thread(worker, snapshot, request.thread))
        elif conversation := snapshot.task_config.conversation:
            count = await self._store.count(worker.tenant, conversation.key, snapshot.run)
        if not request.text:
            return await context.record(Outcome(value=count))
        transcript = await self.transcript(context, History(turns=count))
        return await context.record(Outcome(value=transcript.text()), taints=transcript.tainted)

    async def append_thread(self, context: EffectContext, request: AppendThread) -> Outcome:
        deny_zombies(context, "thread")
        return await self._store.append_thread(context.worker, request)

    async def transcript(self, context: EffectContext, history: History) -> Transcript:
        """Reads the stored turns that `history` refers to."""
        deny_zombies(context, "session" if history.thread is None else "thread")
        if history.thread is not None:
            key = self._thread(context.worker, context.snapshot, history.thread).key
        elif conversation := context.snapshot.task_config.conversation:
            key = conversation.key
        else:
            return Transcript([], 0, 0, False)
        return await self._store.turns(context.worker.tenant, key, history.turns)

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
