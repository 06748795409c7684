"""Conversations, the tokens that stand for them, and threads."""

import asyncio
import hashlib
import json
from collections.abc import AsyncIterator
from dataclasses import dataclass

from pydantic import BaseModel

from hivelet import limits
from hivelet.errors import HiveletError, Reason
from hivelet.link.messages import Save
from hivelet.store.connection import Database
from hivelet.store.turns import Transcript, Turn
from hivelet.values import Json, digest


def user_key(caller: str, user: str) -> str:
    return digest("user", caller, user)


@dataclass(frozen=True)
class Thread:
    key: str
    user: str
    seconds: int
    """How long it is kept once nobody uses it."""


class Context(BaseModel, frozen=True):
    """A conversation of one caller's user with one Agent or Swarm."""

    caller: str
    user: str
    agent: str
    id: str
    idle_seconds: int

    @property
    def key(self) -> str:
        return digest("context", self.caller, self.user, self.agent, self.id)

    def argument(self) -> dict[str, object]:
        about = json.dumps({"agent": self.agent, "contextId": self.id})
        return {
            "key": self.key,
            "user": user_key(self.caller, self.user),
            "about": about,
            "ms": self.idle_seconds * 1000,
        }


def _hash(token: str) -> str:
    return hashlib.sha256(token.encode(errors="replace")).hexdigest()


class SessionStore:
    def __init__(self, database: Database) -> None:
        self._database = database

    async def create(self, tenant: str, token: str, context: Context) -> None:
        stored = context.model_dump_json()
        await self._database.run("session", tenant, hash=_hash(token), conversation=context.argument(), body=stored)

    async def find(self, tenant: str, token: str) -> Context | None:
        stored = await self._database.redis.get(self._database.key(tenant, f"session:{_hash(token)}"))
        return Context.model_validate_json(stored) if stored else None

    async def keep(self, tenant: str, token: str, context: Context, new: str | None = None) -> bool:
        """Restarts its idle time and, with `new`, replaces its token. False when it has gone meanwhile."""
        old, kept = _hash(token), context.argument()
        return bool(await self._database.run("session", tenant, hash=old, conversation=kept, new=new and _hash(new)))

    async def end(self, tenant: str, token: str, context: Context) -> None:
        keys = (f"session:{_hash(token)}", *(f"{part}:{context.key}" for part in ("context", "thread", "long")))
        await self._database.write(tenant, "UNLINK", keys)

    async def count(self, tenant: str, conversation: str, run: str) -> int:
        """Counts the turns that came before a run's own."""
        return int(await self._database.run("count_turns", tenant, thread=conversation, run=run))

    async def count_thread(self, tenant: str, thread: Thread) -> int:
        """Counts a thread's turns, and restarts its idle time."""
        ms = thread.seconds * 1000
        return int(await self._database.run("count_turns", tenant, thread=thread.key, user=thread.user, ms=ms))

    async def turns(
        self, tenant: str, thread: str, turns: int | None = None, most: int = limits.HISTORY_BYTES
    ) -> Transcript:
        """Reads the first `turns` of a thread or a conversation. Past `most` bytes, it counts the older ones."""
        count, found = await self._database.run("turns", tenant, thread=thread, turns=turns, bytes=most)
        read = await asyncio.to_thread(lambda: [Turn.stored(turn[1:]) for turn in reversed(found)])
        return Transcript(read, count - len(found), (turns or count) - count, any(each[:1] == b"1" for each in found))

    async def save(self, tenant: str, worker: str, request: Save, agent: str, thread: Thread | None) -> None:
        messages = [each.model_copy(update={"agent": agent}).model_dump_json() for each in request.messages]
        saved = await self._database.run(
            "save",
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

    async def export(self, tenant: str, user: str) -> AsyncIterator[Json]:
        redis, key = self._database.redis, self._database.key
        for id in await redis.zrange(key(tenant, f"owned:{user}"), 0, -1):
            messages = (await self.turns(tenant, id.decode(), most=2**53)).exported()
            fields = await redis.hgetall(key(tenant, f"context:{id.decode()}"))
            values = {name.decode(): json.loads(value[1:]) for name, value in fields.items() if b" " in name}
            if fields and (messages or values):
                yield {"kind": "conversation", **json.loads(fields[b"about"]), "messages": messages, "values": values}
            elif messages:
                yield {"kind": "thread", "messages": messages}
