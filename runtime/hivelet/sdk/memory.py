"""Implements `ctx.memory`: a run's working memory, and an agent's facts and episodes."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from os import PathLike
from pathlib import Path
from typing import Any, Literal

from hivelet import limits
from hivelet.base.folders import is_hidden
from hivelet.base.values import Json, as_json
from hivelet.documents.reading import read_document
from hivelet.documents.types import ParsedDocument
from hivelet.errors import HiveletError, Reason
from hivelet.protocol.memory import PART_PAGES, MemoryRecord
from hivelet.protocol.worker.effects import Effect, Forget, ReadValue, Remember, SearchMemory, WriteValue
from hivelet.sdk.runtime.journal import Journal

_SHORTEST_LINE_TOKENS = 25
_PIECE_CHARACTERS = limits.MEMORY_BYTES // 16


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
    notes: dict[str, list[str]] = field(default_factory=dict)
    """What was left out of a stored file, such as its scanned pages, by file name."""


def _pieces(text: str) -> Iterator[str]:
    """Yields pieces that add up to the text. Each is far smaller than a memory, and ends with a line where it can."""
    start = 0
    while start < len(text):
        end = start + _PIECE_CHARACTERS
        if end < len(text):
            end = text.rfind("\n", start, end) + 1 or text.rfind(" ", start, end) + 1 or end
        yield text[start:end]
        start = end


@dataclass
class _DocumentPart:
    """Holds as much of a document as one memory may have."""

    text: str = ""
    size: int = 0
    pages: list[dict[str, Json]] = field(default_factory=list)


def _parts(document: ParsedDocument) -> list[_DocumentPart]:
    """Splits a document's text into parts, and refuses a document that has no text."""
    pages, parts = [page for page in document.pages if page.text.strip()], [part := _DocumentPart()]
    if document.pictures and not pages:
        kind = "a picture" if document.kind == "image" else "a scan"
        raise HiveletError(Reason.INVALID_INPUT, f"It is {kind}, and has no text. Have a model transcribe it first.")
    if not pages:
        raise HiveletError(Reason.INVALID_INPUT, " ".join(["It is empty.", *document.notes]))
    for page in pages:
        for index, piece in enumerate(_pieces(page.text if page is pages[-1] else f"{page.text}\n\n")):
            if part.size + (size := len(piece.encode())) > limits.MEMORY_BYTES or len(part.pages) == PART_PAGES:
                parts.append(part := _DocumentPart())
            if (page.number or page.sheet) and not (index and part.text):
                place = {"page": page.number, "sheet": page.sheet and page.sheet[:256]}
                part.pages.append({"offset": len(part.text), **place})
            part.text, part.size = part.text + piece, part.size + size
    return parts


def _notes(document: ParsedDocument) -> list[str]:
    """Returns the sentences on what a document has that memory does not keep."""
    numbers = ", ".join(dict.fromkeys(str(picture.page) for picture in document.pictures if picture.page))
    scans = f"The pictures of these pages are left out: {numbers}." if numbers else "Its pictures are left out."
    return [scans, *document.notes] if document.pictures else document.notes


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
        encoding: str | None = None,
    ) -> Added:
        """Stores the text of a file, or of all the files in a folder and its subfolders, as documents.

        A file may be text, HTML, PDF, Word, Excel or PowerPoint. Its path relative to the folder becomes its id, and
        the `source` in its metadata, which also names each chunk's `page` or `sheet`. Hidden files in a folder are
        skipped. `encoding` applies to text files that are not Unicode. The other options are those of `remember`. The
        result lists the files that were stored, and why others were refused.
        """
        top = Path(path)
        root = top if top.is_dir() else top.parent

        async def names() -> list[str]:
            if not top.exists():
                raise HiveletError(Reason.NOT_FOUND, f"There is no file or folder `{top.name}`.")
            inside = (each.relative_to(root) for each in (top.rglob("*") if top.is_dir() else [top]) if each.is_file())
            return sorted(each.as_posix() for each in inside if not (top.is_dir() and any(map(is_hidden, each.parts))))

        async def add(name: str) -> str | list[str]:
            """Returns the cause of a refusal, or else the notes on the stored file."""
            try:
                document = await read_document(root / name, name, encoding=encoding)
                options = {"metadata": {**(metadata or {}), "source": name}, "seconds": seconds}
                await self._store_parts(name, _parts(document), shared, options)
            except HiveletError as error:
                return error.message.removeprefix(f"Cannot read `{name}`. ")
            return _notes(document)

        added = Added([], {})
        for name in await self._journal.local("step", "documents", None, names):
            arguments = name if encoding is None else [name, encoding]
            # A journal of an earlier release has None for a stored file.
            outcome = await self._journal.local("step", "document", arguments, partial(add, name))
            if isinstance(outcome, str):
                added.refused[name] = outcome
                continue
            added.stored.append(name)
            if outcome:
                added.notes[name] = outcome
        return added

    async def _store_parts(self, id: str, parts: list[_DocumentPart], shared: bool, options: dict[str, Json]) -> None:
        """Stores all the parts of a document. If a later part is refused, the earlier ones are deleted again."""
        for index, part in enumerate(parts):
            # A short text is requested exactly as `remember` does it, down to the order of the fields, because
            # journals hold that signature.
            fields = {"kind": "fact", "text": part.text, "id": id, **options, "shared": shared}
            fields |= {"pages": part.pages} if part.pages else {}
            fields |= {"part": index, "parts": len(parts)} if len(parts) > 1 else {}
            try:
                # The file, or the release that parses it, may have changed since an attempt that was interrupted.
                self._journal.skip_other_calls(Remember, "remember", _json_fields("The document", **fields))
                if not await self._request(Remember, "remember", **fields):
                    raise HiveletError(Reason.UNAVAILABLE, "Memory has failed. See the gateway's log.")
            except HiveletError:
                if index:
                    with suppress(HiveletError):
                        await self.forget(id, shared=shared)
                raise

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
