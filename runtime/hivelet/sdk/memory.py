"""Implements `ctx.memory`: a run's working memory, and an agent's facts and episodes."""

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


def _json_fields(what: str, **fields: object) -> dict[str, Json]:
    return dict(as_json(fields, what, Reason.INVALID_INPUT))


class Values:
    """Stores JSON values by key, either for a run or for a conversation."""

    def __init__(self, journal: Journal, **flags: bool) -> None:
        self._journal = journal
        self._flags = flags

    async def _request(self, effect: type[Effect], name: str, /, **fields: object) -> Json:
        given = _json_fields(f"An argument of `{name}`", **fields)
        return (await self._journal.remote(effect, name, given, **given, **self._flags)).value

    async def get(self, key: str, default: Any = None) -> Any:
        """Returns the value that is stored under `key`, or `default` if there is none."""
        value, version = await self._request(ReadValue, str(key), name=key)
        return value if version else default

    async def set(self, key: str, value: Any) -> None:
        """Stores a JSON value under `key`, replacing any earlier value."""
        await self._request(WriteValue, str(key), name=key, value=value)

    async def update(self, key: str, change: Callable[[Any], Any], default: Any = None) -> Any:
        """Replaces the value under `key` with `change(value)` atomically, and returns the new value.

        If the key has no value, `change` receives `default`. If another task writes the key in the meantime, `change`
        is called again with the newer value.
        """
        async with self._journal.updating[str(key), *self._flags]:
            while True:
                value, version = await self._request(ReadValue, str(key), name=key)
                new = change(value if version else as_json(default, "The default", Reason.INVALID_INPUT))
                if await self._request(WriteValue, str(key), name=key, value=new, version=version):
                    return new


@dataclass(frozen=True)
class Added:
    """Reports which files `add_documents` stored, and which it refused."""

    stored: list[str]
    """The names of the files that were stored."""
    refused: dict[str, str]
    """The cause of each refusal, by file name."""


def _read(file: Path) -> str:
    if (size := file.stat().st_size) > 2 * limits.MEMORY_BYTES:
        raise ValueError(f"It has {limits.mib(size)}, and a memory may have {limits.mib(limits.MEMORY_BYTES)}.")
    with file.open("rb") as stream:
        is_utf16 = stream.read(2) in (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)
    try:
        text = file.read_text("utf-16" if is_utf16 else "utf-8-sig")
    except UnicodeError:
        raise ValueError("It is binary, or else not UTF-8. Save it as UTF-8 text.") from None
    if "\0" in text or text.startswith("%PDF-"):
        raise ValueError("It is binary. Save it as UTF-8 text.")
    if not text.strip():
        raise ValueError("It is empty.")
    return text


class Memory(Values):
    """Stores and searches what an agent remembers.

    `get`, `set` and `update` use the run's working memory, which all the run's tasks share. The other methods use this
    agent's facts and episodes about the current user, which outlast the run.
    """

    async def remember(
        self,
        text: str,
        *,
        id: str | None = None,
        metadata: Mapping[str, Any] | None = None,
        seconds: float | None = None,
        shared: bool = False,
    ) -> str | None:
        """Stores a fact or a document, and returns its id. Returns None if the memory store has failed.

        It replaces any memory that has the same `id`, and expires after `seconds`. `search` can filter on its
        `metadata`. With `shared=True`, every user of this agent can find it.
        """
        fields = {"id": id, "metadata": dict(metadata or {}), "seconds": seconds, "shared": shared}
        stored: str | None = await self._request(Remember, "remember", kind="fact", text=text, **fields)
        return stored

    async def add_documents(
        self,
        path: str | PathLike[str],
        *,
        metadata: Mapping[str, Any] | None = None,
        seconds: float | None = None,
        shared: bool = False,
    ) -> Added:
        """Stores a text file, or all the files in a folder and its subfolders, as documents.

        A file's path relative to the folder becomes its id, and the `source` in its metadata. Hidden files in a folder
        are skipped. The options are those of `remember`. The result lists the files that were stored, and why others
        were refused.
        """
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
                file_metadata = {**(metadata or {}), "source": name}
                stored = await self.remember(text, id=name, metadata=file_metadata, seconds=seconds, shared=shared)
            except HiveletError as error:
                return error.message
            except (OSError, ValueError) as error:
                return f"{error.strerror}." if isinstance(error, OSError) else str(error)
            return None if stored else "Memory has failed. See the gateway's log."

        listed = await self._journal.local("step", "documents", None, names)
        refusals = {name: await self._journal.local("step", "document", name, partial(add, name)) for name in listed}
        return Added(
            [name for name in listed if not refusals[name]], {name: refusals[name] for name in listed if refusals[name]}
        )

    async def note(self, text: str, *, who: str | None = None) -> str | None:
        """Stores an episode, which is something that `who` said or did, and returns its id.

        `who` defaults to this agent. Returns None if the memory store has failed.
        """
        stored: str | None = await self._request(Remember, "note", kind="episode", text=text, who=who)
        return stored

    async def recent(self, limit: int = 10) -> list[MemoryRecord]:
        """Returns the latest `limit` episodes, the oldest of them first."""
        return [MemoryRecord.model_validate(each) for each in await self._request(SearchMemory, "recent", limit=limit)]

    async def search(
        self,
        query: str,
        *,
        kind: Literal["fact", "episode"] | None = None,
        where: Mapping[str, Any] | None = None,
        limit: int = 10,
    ) -> list[MemoryRecord]:
        """Searches by meaning and by exact terms, and returns up to `limit` memories, the best match first.

        `kind` keeps only facts or only episodes. A memory's metadata must contain every entry of `where`.
        """
        found = await self._request(
            SearchMemory, "search", query=str(query), kind=kind, where=dict(where or {}), limit=limit
        )
        return [MemoryRecord.model_validate(each) for each in found]

    async def recall(self, query: str, *, tokens: int = 1_000) -> str:
        """Returns the best matches for `query` as one block of text for a prompt, of about `tokens` tokens at most.

        The text is empty if nothing matches.
        """
        limit = min(max(tokens // _SHORTEST_LINE_TOKENS, 10), 100)
        return str(await self._request(SearchMemory, "recall", query=str(query), tokens=tokens, limit=limit))

    async def forget(self, id: str, *, shared: bool = False) -> bool:
        """Deletes a memory, and returns whether it existed. Pass `shared=True` if it was stored as shared."""
        return bool(await self._request(Forget, "forget", id=id, shared=shared))
