"""Turns tool results into messages, and lets the model page through or search those that it does not see in full."""

import re
from collections.abc import Sequence
from typing import Any

from hivelet import limits
from hivelet.base import tokens
from hivelet.errors import HiveletError, Reason
from hivelet.protocol.tool_results import FOLDER, READ_RESULT, id_of
from hivelet.protocol.transcript import Attachment, History, Message, ToolResult
from hivelet.protocol.worker.effects import ReadThread
from hivelet.sdk.llm.attachments import attach_stored, only_pictures, text_of
from hivelet.sdk.llm.tool_specs import ERROR, ToolOutput
from hivelet.sdk.runtime.journal import Journal
from hivelet.sdk.runtime.workspace import Workspace

_FIRST_PAGE_CHARACTERS, _END_CHARACTERS, _PAGE_CHARACTERS = 8_000, 1_000, 30_000
_MATCHES, _MATCH_CONTEXT = 20, 150


class ToolResults:
    """Holds the results of one loop by their ids."""

    def __init__(self, journal: Journal, workspace: Workspace, past: Sequence[object], runs_code: bool) -> None:
        """With `runs_code`, a long result is also put in the workspace, where the model's code can read it."""
        self._journal, self._workspace, self._runs_code = journal, workspace, runs_code
        self._threads = [each.thread for each in past if isinstance(each, History)]
        self._by_id: dict[str, Message] = {}
        self._searches: set[str] = set()
        """The ids of the results of searches, which a search of all results leaves out."""
        self._offsets: dict[str, int] = {}
        """Where each page that was read starts, by the digest of its message."""
        self.is_abridged = False
        """Whether the model has seen a note that names `read_tool_result`."""

    def keep(self, message: Message) -> Message:
        self._by_id.setdefault(id_of(message), message)
        return message

    async def text(self, message: Message) -> str:
        """Returns the whole of a result, with the text of its files."""
        message = self._by_id.get(id_of(message), message) if message.tool_result else message
        if (result := message.tool_result) and result.file:
            return (await self._workspace.read(result.file)).decode()
        texts = [await text_of(self._workspace, each) for each in message.attachments]
        return "\n\n".join(filter(None, [message.text, *texts]))

    async def message(self, call: str, output: ToolOutput) -> Message:
        """Returns the message for a tool's output. A long one holds only the start, and refers to a file."""
        files = list[Attachment]()
        for name, file in output.files.items():
            try:
                files.append(await attach_stored(self._workspace, file, name, required=False))
            except HiveletError as error:
                files.append(Attachment(name=name, omitted=error.message))
        message = Message.result(call, output.text).followed_by(*files)
        if len(message.text) + sum(each.text.size for each in files if each.text) <= limits.RESULT_CHARACTERS:
            return self.keep(message)
        text = await self.text(message)
        (file,) = await self._workspace.store(text.encode())
        page = self._page(id := file.digest[:8], text, 0, text[:_FIRST_PAGE_CHARACTERS])
        page += f"\n[The result ends like this:]\n{text[-_END_CHARACTERS:]}"
        if self._runs_code:
            await self._workspace.fetch({(path := f"{FOLDER}/{id}.txt"): file})
            page += f"\n[Code can read it from {path}.]"
        return self.keep(
            message.with_parts([ToolResult(id=call, text=page, whole=id, file=file), *only_pictures(files)])
        )

    def _page(self, id: str, text: str, offset: int, shown: str) -> str:
        self.is_abridged, end = True, offset + len(shown)
        if end >= len(text):
            return f"{shown}\n[This is the end of the result.]"
        more = f"Call {READ_RESULT.name} with id {id} and offset {end} to read on, or with a search."
        return f"{shown}\n[This is characters {offset} to {end} of {len(text)}. {more}]"

    async def clipped(self, message: Message, most_tokens: int) -> Message:
        """Returns the start of a result or of a page, with a note on how to read on."""
        assert message.tool_call_id is not None
        text, offset = await self.text(message), self._offsets.get(message.digest, 0)
        shown = tokens.clipped(text[offset : offset + _PAGE_CHARACTERS], most_tokens)
        return self._paged(message.tool_call_id, message, text, offset, shown)

    def _paged(self, call: str, result: Message, text: str, offset: int, shown: str) -> Message:
        page = ToolResult(id=call, text=self._page(id_of(result), text, offset, shown), whole=id_of(result))
        message = Message(role="tool", parts=[page, *([] if offset else only_pictures(result.attachments))])
        self._offsets[message.digest] = offset
        return message

    async def _find(self, id: str) -> Message | None:
        """Returns a result of this loop, or else one of an earlier turn."""
        for thread in self._threads:
            if id not in self._by_id and re.fullmatch("[0-9a-f]{8}", id):
                stored = await self._journal.remote(ReadThread, "result", (thread, id), thread=thread, result=id)
                self._by_id |= {id: Message.model_validate(stored.value)} if stored.value else {}
        return self._by_id.get(id)

    async def _search(self, ids: list[str], phrase: str, offset: int) -> str:
        lines, count, pattern = list[str](), 0, re.compile(re.escape(phrase), re.IGNORECASE)
        for id in ids:
            text = await self.text(self._by_id[id])
            for found in pattern.finditer(text, offset):
                if (count := count + 1) <= _MATCHES:
                    start = max(found.start() - _MATCH_CONTEXT, 0)
                    lines.append(f"[id {id}, offset {start}] {text[start : found.end() + _MATCH_CONTEXT]}")
        more = f" The first {_MATCHES} follow. Search from a later offset for more." if count > _MATCHES else ""
        return "\n".join([f"There are {count} matches.{more}", *lines])

    async def read(self, call: str, arguments: dict[str, Any]) -> Message:
        """Carries out a call of `read_tool_result`. It needs no permission, because the model was given the result."""
        id, phrase, offset = str(arguments.get("id") or ""), arguments.get("search"), arguments.get("offset") or 0
        if not re.fullmatch("[0-9]{1,12}", str(offset)):
            return Message.result(call, f"{ERROR}{Reason.INVALID_INPUT}: `offset` must be a whole number from 0 on.")
        result = await self._find(id)
        if phrase and (result or not id):
            ids = [id] if id else [each for each in self._by_id if each not in self._searches]
            message = Message.result(call, await self._search(ids, str(phrase)[:1_000], int(offset)))
            self._searches.add(id_of(message))
            return self.keep(message)
        if result is None:
            return Message.result(call, f"{ERROR}{Reason.NOT_FOUND}: no result has that id. Copy it from the note.")
        text = await self.text(result)
        return self._paged(call, result, text, int(offset), text[int(offset) : int(offset) + _PAGE_CHARACTERS])
