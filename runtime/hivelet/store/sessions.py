"""Conversations, the tokens that stand for them, and threads."""

import hashlib
import json
from collections.abc import AsyncIterator

from pydantic import BaseModel

from hivelet import limits
from hivelet.store.connection import Database
from hivelet.values import Json, as_text, digest


def user_key(caller: str, user: str) -> str:
    return digest("user", caller, user)


def said(role: str, value: Json) -> str:
    text = as_text(value)
    cut = text if len(text) <= limits.TURN_CHARACTERS else f"{text[: limits.TURN_CHARACTERS]} [cut]"
    return json.dumps({"role": role, "content": cut or "(nothing)"}, ensure_ascii=False)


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


def _messages(turns: list[bytes]) -> list[Json]:
    return [message for turn in turns for message in json.loads(turn[1:])]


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
        keys = (f"session:{_hash(token)}", f"context:{context.key}", f"thread:{context.key}")
        await self._database.redis.unlink(*(self._database.key(tenant, key) for key in keys))

    async def turns(self, tenant: str, thread: str) -> tuple[list[Json], bool]:
        """The newest messages of a thread or a conversation, and whether a tainted task wrote some."""
        turns = await self._database.run("turns", tenant, thread=thread, bytes=limits.THREAD_BYTES)
        return _messages(turns[::-1]), any(turn.startswith(b"1") for turn in turns)

    async def export(self, tenant: str, user: str) -> AsyncIterator[Json]:
        redis, key = self._database.redis, self._database.key
        for id in await redis.zrange(key(tenant, f"owned:{user}"), 0, -1):
            messages = _messages(await redis.lrange(key(tenant, f"thread:{id.decode()}"), 0, -1))
            fields = await redis.hgetall(key(tenant, f"context:{id.decode()}"))
            values = {name.decode(): json.loads(value[1:]) for name, value in fields.items() if b" " in name}
            if fields and (messages or values):
                yield {"kind": "conversation", **json.loads(fields[b"about"]), "messages": messages, "values": values}
            elif messages:
                yield {"kind": "thread", "messages": messages}
