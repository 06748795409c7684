"""`ctx.memory`."""

import asyncio
import codecs
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from os import PathLike
from pathlib import Path
from typing import Any, Literal

from hivelet import limits
from hivelet.base.values import Json, as_json
from hivelet.errors import HiveletError, Reason
from hivelet.protocol.memory import MemoryRecord
from hivelet.protocol.worker.effects import Effect, Forget, ReadValue, Remember, SearchMemory, WriteValue
from hivelet.sdk.runtime.journal import Journal

_SHORTEST_LINE_TOKENS = 25


def _given(what: str, **fields: object) -> dict[str, Json]:
    return dict(as_json(fields, what, Reason.INVALID_INPUT))


class Values:
    """Keys with JSON values."""

    def __init__(self, journal: Journal, **where: bool) -> None:
        self._journal = journal
        self._where = where

    async def _ask(self, effect: type[Effect], name: str, /, **fields: object) -> Json:
        given = _given(f"An argument of `{name}`", **fields)
        return (await self._journal.remote(effect, name, given, **given, **self._where)).value

    async def get(self, key: str, default: Any = None) -> Any:
        value, version = await self._ask(ReadValue, str(key), name=key)
        return value if version else default

    async def set(self, key: str, value: Any) -> None:
        await self._ask(WriteValue, str(key), name=key, value=value)

    async def update(self, key: str, change: Callable[[Any], Any], default: Any = None) -> Any:
        """Stores `change(value)`, and gives it. If another task wrote meanwhile, `change` is called again."""
        async with self._journal.updating[str(key), *self._where]:
            while True:
                value, version = await self._ask(ReadValue, str(key), name=key)
                new = change(value if version else as_json(default, "The default", Reason.INVALID_INPUT))
                if await self._ask(WriteValue, str(key), name=key, value=new, version=version):
                    return new


@dataclass(frozen=True)
class Added:
    stored: list[str]
    refused: dict[str, str]
    """Why, by name."""


def _read(file: Path) -> str:
    if (size := file.stat().st_size) > 2 * limits.MEMORY_BYTES:
        raise ValueError(f"It has {limits.mib(size)}, and a memory may have {limits.mib(limits.MEMORY_BYTES)}.")
    with file.open("rb") as stream:
        wide = stream.read(2) in (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)
    try:
        text = file.read_text("utf-16" if wide else "utf-8-sig")
    except UnicodeError:
        raise ValueError("It is binary, or else not UTF-8. Save it as UTF-8 text.") from None
    if "\0" in text or text.startswith("%PDF-"):
        raise ValueError("It is binary. Save it as UTF-8 text.")
    if not text.strip():
        raise ValueError("It is empty.")
    return text


class Memory(Values):
    """Its keys are the run's, and all its tasks share them. Facts and episodes are this agent's, about this user."""

    async def remember(
        self,
        text: str,
        *,
        id: str | None = None,
        metadata: Mapping[str, Any] | None = None,
        seconds: float | None = None,
        shared: bool = False,
    ) -> str | None:
        """Stores a fact or a document, in place of one with that `id`. Gives the id, or None if memory has failed.

        It expires after `seconds`. With `shared`, every user of this agent finds it.
        """
        fields = {"id": id, "metadata": dict(metadata or {}), "seconds": seconds, "shared": shared}
        stored: str | None = await self._ask(Remember, "remember", kind="fact", text=text, **fields)
        return stored

    async def add_documents(
        self,
        path: str | PathLike[str],
        *,
        metadata: Mapping[str, Any] | None = None,
        seconds: float | None = None,
        shared: bool = False,
    ) -> Added:
        """Remembers a text file, or all below a folder. Each one's name there is its id and its metadata's `source`."""
        top = Path(path)
        root = top if top.is_dir() else top.parent

        async def names() -> list[str]:
            if not top.exists():
                raise HiveletError(Reason.NOT_FOUND, f"There is no file or folder `{top.name}`.")
            inside = (each.relative_to(root) for each in (top.rglob("*") if top.is_dir() else [top]) if each.is_file())
            return sorted(each.as_posix() for each in inside if not top.is_dir() or "/." not in f"/{each.as_posix()}")

        async def add(name: str) -> str | None:
            try:
                text = await asyncio.to_thread(_read, root / name)
                about = {**(metadata or {}), "source": name}
                stored = await self.remember(text, id=name, metadata=about, seconds=seconds, shared=shared)
            except HiveletError as error:
                return error.message
            except (OSError, ValueError) as error:
                return f"{error.strerror}." if isinstance(error, OSError) else str(error)
            return None if stored else "Memory has failed. See the gateway's log."

        listed = await self._journal.local("step", "documents", None, names)
        why = {name: await self._journal.local("step", "document", name, partial(add, name)) for name in listed}
        return Added([name for name in listed if not why[name]], {name: why[name] for name in listed if why[name]})

    async def note(self, text: str, *, who: str | None = None) -> str | None:
        """Stores an episode: what `who`, by default this agent, said or did."""
        stored: str | None = await self._ask(Remember, "note", kind="episode", text=text, who=who)
        return stored

    async def recent(self, limit: int = 10) -> list[MemoryRecord]:
        """The last episodes, the oldest of them first."""
        return [MemoryRecord.model_validate(each) for each in await self._ask(SearchMemory, "recent", limit=limit)]

    async def search(
        self,
        query: str,
        *,
        kind: Literal["fact", "episode"] | None = None,
        where: Mapping[str, Any] | None = None,
        limit: int = 10,
    ) -> list[MemoryRecord]:
        """By meaning and by exact terms, the best first. Their metadata must have all of `where`."""
        found = await self._ask(
            SearchMemory, "search", query=str(query), kind=kind, where=dict(where or {}), limit=limit
        )
        return [MemoryRecord.model_validate(each) for each in found]

    async def recall(self, query: str, *, tokens: int = 1_000) -> str:
        """What best fits the query, as one block of text for a prompt. It is empty when there is nothing."""
        limit = min(max(tokens // _SHORTEST_LINE_TOKENS, 10), 100)
        return str(await self._ask(SearchMemory, "recall", query=str(query), tokens=tokens, limit=limit))

    async def forget(self, id: str, *, shared: bool = False) -> bool:
        """Says whether there was such a memory."""
        return bool(await self._ask(Forget, "forget", id=id, shared=shared))
