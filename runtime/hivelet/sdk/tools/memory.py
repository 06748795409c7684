"""Defines the built-in memory tools, which the gateway carries out.

The docstrings and field descriptions of the tool classes are sent to models.
"""

from abc import abstractmethod
from typing import Any

from pydantic import BaseModel, ConfigDict, Field

from hivelet.base.values import Json
from hivelet.protocol.worker.effects import WriteValue
from hivelet.sdk.memory import Memory

_RECALL_LIMIT = 5


class MemoryTool(BaseModel):
    model_config = ConfigDict(extra="forbid", defer_build=True)

    @abstractmethod
    async def run(self, memory: Memory) -> Json: ...


class RememberTool(MemoryTool):
    """Keeps a fact about this user, such as a preference, for later conversations."""

    text: str = Field(description="The fact, as a sentence that makes sense alone.")

    async def run(self, memory: Memory) -> Json:
        id = await memory.remember(self.text)
        return {"stored": id is not None, "id": id}


class RecallTool(MemoryTool):
    """Looks in memory for facts, documents and earlier conversations."""

    query: str = Field(description="What to look for.")

    async def run(self, memory: Memory) -> Json:
        shown = {"id", "text", "who", "time", "metadata"}
        return [
            each.model_dump(mode="json", include=shown) for each in await memory.search(self.query, limit=_RECALL_LIMIT)
        ]


class ForgetTool(MemoryTool):
    """Removes one of this user's memories."""

    id: str = Field(description="As `recall` gave it.")

    async def run(self, memory: Memory) -> Json:
        return {"forgotten": await memory.forget(self.id)}


class MemoryGetTool(MemoryTool):
    """Reads a value that the tasks of this run share. The key `plan` has the state and result of each task."""

    key: str

    async def run(self, memory: Memory) -> Json:
        return await memory.get(self.key)


class MemorySetTool(MemoryTool):
    """Writes a value that the tasks of this run share."""

    key: str
    value: Any
    append: bool = Field(False, description="Adds it to the key's list, and loses nothing that others add.")

    async def run(self, memory: Memory) -> Json:
        await memory._request(WriteValue, self.key, name=self.key, value=self.value, append=self.append)
        return {"stored": True}


MEMORY_TOOLS: dict[str, type[MemoryTool]] = {
    "remember": RememberTool,
    "recall": RecallTool,
    "forget": ForgetTool,
    "memory_get": MemoryGetTool,
    "memory_set": MemorySetTool,
}
