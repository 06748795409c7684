"""Lists and deletes conversations, and reads what their turns keep beside their messages."""

import json
from collections.abc import Sequence
from dataclasses import dataclass

from pydantic import Json

from hivelet.gateway.core.records.tasks import TaskState
from hivelet.gateway.storage.database import Database, text
from hivelet.gateway.storage.scripts import Script
from hivelet.protocol.api import DecidedQuestion
from hivelet.protocol.base import Record
from hivelet.protocol.files import File

_SCANNED = 2_000


@dataclass(frozen=True)
class StoredChat:
    key: str
    agent: str
    id: str
    title: str | None
    updated_ms: int


class TurnFacts(Record):
    """Holds what `end_chat_turn` writes. A turn that is in progress has only its run."""

    run: str
    state: TaskState | None = None
    born_us: int = 0
    ended_ms: int | None = None
    tool_calls: int = 0
    retry_of: str | None = None
    tokens: int = 0
    nanos: int = 0
    unconfirmed_tokens: int = 0
    unconfirmed_nanos: int = 0
    inputs: dict[str, File] = {}
    changes: dict[str, Json[File | None]] = {}
    left_files: dict[str, File] = {}
    decided: list[DecidedQuestion] = []

    @property
    def outputs(self) -> dict[str, File]:
        changed = {path: file for path, file in self.changes.items() if file and path.startswith("outputs/")}
        return self.left_files or {path.removeprefix("outputs/"): file for path, file in changed.items()}


class ChatStore:
    def __init__(self, database: Database) -> None:
        self._database = database

    async def page(self, tenant: str, user: str, offset: int, most: int) -> tuple[list[StoredChat], int | None]:
        script = Script("features/chats/lua/list_chats.lua")
        rows, next = await self._database.run(script, tenant, user=user, offset=offset, count=_SCANNED, most=most)
        found = []
        for key, stored, title, updated in rows:
            about = json.loads(stored)
            found.append(StoredChat(key.decode(), about["agent"], about["contextId"], text(title), int(updated)))
        return found, next

    async def facts(self, tenant: str, key: str, numbers: Sequence[int]) -> list[TurnFacts | None]:
        fields = [f"turn {number}" for number in numbers]
        stored = await self._database.redis.hmget(self._database.key(tenant, f"long:{key}"), fields) if fields else []
        return [TurnFacts.model_validate_json(each) if each else None for each in stored]

    async def delete(self, tenant: str, key: str, user: str) -> list[str] | None:
        """Deletes a conversation, and returns the runs of its unfinished turns. Returns None if it does not exist."""
        found = await self._database.run(Script("features/chats/lua/delete_chat.lua"), tenant, id=key, user=user)
        return None if found is None else [run.decode() for run in found]
