"""Stores conversations, the session tokens that stand for them, and threads."""

import asyncio
import hashlib
import json
from collections.abc import AsyncIterator
from dataclasses import dataclass

from hivelet import limits
from hivelet.base.values import Json
from hivelet.errors import HiveletError, Reason
from hivelet.gateway.core.records.conversations import Conversation
from hivelet.gateway.core.records.tasks import WorkerInfo
from hivelet.gateway.core.stores.journal import record_effect
from hivelet.gateway.features.sessions.transcript import StoredSummary, StoredTurn, Transcript
from hivelet.gateway.storage.database import Database
from hivelet.gateway.storage.scripts import Script
from hivelet.protocol.journal import Outcome
from hivelet.protocol.worker.effects import AppendThread, KeepSummary
from hivelet.protocol.worker.requests import SaveMessages


@dataclass(frozen=True)
class Thread:
    """Identifies a stored thread, and the user that it belongs to."""

    key: str
    user: str
    seconds: int
    """The time for which the thread is kept after its last use."""


def _hash(token: str) -> str:
    return hashlib.sha256(token.encode(errors="replace")).hexdigest()


class SessionStore:
    def __init__(self, database: Database) -> None:
        self._database = database

    async def create(self, tenant: str, token: str, conversation: Conversation) -> None:
        stored = conversation.model_dump_json()
        await self._database.run(
            Script("features/sessions/lua/keep_session.lua", admits_work=True),
            tenant,
            hash=_hash(token),
            conversation=conversation.argument(),
            body=stored,
        )

    async def find(self, tenant: str, token: str) -> Conversation | None:
        stored = await self._database.redis.get(self._database.key(tenant, f"session:{_hash(token)}"))
        return Conversation.model_validate_json(stored) if stored else None

    async def keep(self, tenant: str, token: str, conversation: Conversation, new: str | None = None) -> bool:
        """Restarts a session's idle time and, with `new`, replaces its token.

        Returns False if the session no longer exists.
        """
        old, kept = _hash(token), conversation.argument()
        return bool(
            await self._database.run(
                Script("features/sessions/lua/keep_session.lua"),
                tenant,
                hash=old,
                conversation=kept,
                new=new and _hash(new),
            )
        )

    async def end(self, tenant: str, token: str, conversation: Conversation) -> None:
        script = Script("features/sessions/lua/end_session.lua")
        await self._database.run(script, tenant, hash=_hash(token), conversation=conversation.key)

    async def count(self, tenant: str, conversation: str, run: str) -> int:
        """Counts the turns that came before a run's own."""
        return int(
            await self._database.run(
                Script("features/sessions/lua/count_turns.lua"), tenant, thread=conversation, run=run
            )
        )

    async def count_thread(self, tenant: str, thread: Thread) -> int:
        """Counts a thread's turns, and restarts its idle time."""
        ms = thread.seconds * 1000
        return int(
            await self._database.run(
                Script("features/sessions/lua/count_turns.lua"), tenant, thread=thread.key, user=thread.user, ms=ms
            )
        )

    async def turns(
        self,
        tenant: str,
        thread: str,
        turns: int | None = None,
        most: int = limits.HISTORY_BYTES,
        *,
        first: int = 0,
        reader: str | None = None,
    ) -> Transcript:
        """Reads the first `turns` turns of a thread or a conversation, except for the `first` at its start.

        Once `most` bytes have been read, older turns are only counted. The run `reader` may then read their files.
        """
        count, found = await self._database.run(
            Script("features/sessions/lua/read_turns.lua", max_concurrent=2),
            tenant,
            thread=thread,
            turns=turns,
            first=first,
            bytes=most,
            reader=reader,
        )
        read = await asyncio.to_thread(lambda: [StoredTurn.stored(turn[1:]) for turn in reversed(found)])
        unread, gone = max(count - first, 0) - len(found), (turns or count) - count
        return Transcript(read, unread, gone, any(each[:1] == b"1" for each in found))

    async def summary(self, tenant: str, thread: str, agent: str) -> StoredSummary | None:
        stored = await self._database.redis.hget(self._database.key(tenant, f"kept:{thread}"), f"summary {agent}")
        return StoredSummary.model_validate_json(stored) if stored else None

    async def keep_summary(
        self, worker: WorkerInfo, effect: KeepSummary, thread: str | None, summary: StoredSummary
    ) -> Outcome:
        script = Script("features/sessions/lua/keep_summary.lua")
        kept = {"thread": thread, "agent": str(worker.pool), "turns": summary.turns}
        return await record_effect(
            self._database, script, worker, effect, Outcome(), summary=summary.model_dump_json(), **kept
        )

    async def save(self, tenant: str, worker: str, request: SaveMessages, agent: str, thread: Thread | None) -> None:
        """Saves the messages of a turn in progress, and marks them as written by `agent`."""
        messages = [each.model_copy(update={"agent": agent}).model_dump_json() for each in request.messages]
        saved = await self._database.run(
            Script("features/sessions/lua/save_messages.lua"),
            tenant,
            worker=worker,
            **request.lease.model_dump(),
            turn=request.turn,
            first=request.first,
            messages=messages,
            thread=thread and f"{thread.key} {thread.user} {thread.seconds * 1000}",
            error=request.failure and request.failure.model_dump_json(include={"reason", "message"}),
        )
        if saved == b"full":
            message = f"A turn's messages may have {limits.mib(limits.JOURNAL_BYTES)}. Pass large data as files."
            raise HiveletError(Reason.TOO_LARGE, message)

    async def owns_any(self, tenant: str, user: str) -> bool:
        return bool(await self._database.redis.exists(self._database.key(tenant, f"owned:{user}")))

    async def export(self, tenant: str, user: str) -> AsyncIterator[Json]:
        """Yields each of a user's conversations and threads, with its messages."""
        redis, key = self._database.redis, self._database.key
        for id in await redis.zrange(key(tenant, f"owned:{user}"), 0, -1):
            messages = (await self.turns(tenant, id.decode(), most=2**53)).exported()
            fields = await redis.hgetall(key(tenant, f"context:{id.decode()}"))
            values = {name.decode(): json.loads(value[1:]) for name, value in fields.items() if b" " in name}
            if fields and (messages or values):
                yield {"kind": "conversation", **json.loads(fields[b"about"]), "messages": messages, "values": values}
            elif messages:
                yield {"kind": "thread", "messages": messages}

    async def append_thread(self, worker: WorkerInfo, effect: AppendThread) -> Outcome:
        """Journals the end of a turn, and adds the turn to its thread."""
        script = Script("features/sessions/lua/append_thread.lua")
        return await record_effect(self._database, script, worker, effect, Outcome(), turn=effect.turn)
