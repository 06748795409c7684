"""Puts a recorded prompt together again, and converts messages into the form in which people see them."""

import asyncio
import mimetypes
from base64 import b64encode
from typing import Any

from hivelet import limits
from hivelet.base.pacing import yield_if_slow
from hivelet.base.redaction import redacted, redacted_json
from hivelet.errors import HiveletError, Reason
from hivelet.gateway.core.records.traces import AttemptStart
from hivelet.gateway.core.stores.files import FileStore
from hivelet.gateway.features.history.store import HistoryStore
from hivelet.gateway.features.models.chat.tracing import TurnsReference
from hivelet.gateway.features.models.prompts import messages_of
from hivelet.gateway.features.sessions.store import SessionStore
from hivelet.protocol.files import File
from hivelet.protocol.history import ModelOffer, ShownMessage, ShownPart
from hivelet.protocol.transcript import Attachment, Message, Part, Reasoning, ToolCall, ToolResult

_PICTURES = ("image/png", "image/jpeg", "image/gif", "image/webp")
_NOT_RECORDED = "The prompt of this call is not recorded."
_PAST_LIMIT = f"Parts of the prompt are not recorded, because a task's record holds {limits.mib(limits.TRACE_BYTES)}."


class ShownMessages:
    """Converts the messages and files of one step. `missing` collects what could not be shown."""

    def __init__(
        self,
        store: HistoryStore,
        sessions: SessionStore,
        files: FileStore,
        tenant: str,
        run: str,
        secrets: list[str],
        *,
        pictures: bool,
    ) -> None:
        self._store, self._sessions, self._files = store, sessions, files
        self._tenant, self._run, self._secrets, self._has_pictures = tenant, run, secrets, pictures
        self._room = limits.PROMPT_TEXT_BYTES + limits.PROMPT_MEDIA_BYTES
        self._tool_names: dict[str, str] = {}
        self.missing: list[str] = []

    async def read(self, name: str, file: File) -> bytes:
        """Returns a file's content. One that is gone, or is too large to show, reads as empty."""
        if file.size > self._room:
            self.missing.append(f"The content of {name} is too large to show.")
            return b""
        self._room -= file.size
        try:
            return (await self._files.contents(self._tenant, self._run, {"": file}))[""]
        except HiveletError as error:
            if error.reason != Reason.NOT_FOUND:
                raise
            self.missing.append(f"The content of {name} is no longer stored.")
            return b""

    async def _picture(self, name: str, file: File, media_type: str) -> list[str]:
        content = await self.read(f"`{name}`", file) if self._has_pictures else b""
        return [f"data:{media_type};base64,{b64encode(content).decode()}"] if content else []

    async def file(self, name: str, file: File) -> ShownPart:
        """Describes a file that a tool returned."""
        media_type = mimetypes.guess_type(name)[0]
        pictures = await self._picture(name, file, media_type) if media_type in _PICTURES else []
        return ShownPart(type="file", name=name, text=f"{file.size:,} bytes", pictures=pictures)

    async def _attachment(self, part: Attachment) -> ShownPart:
        text = (await self.read(f"`{part.name}`", part.text)).decode(errors="replace") if part.text else part.omitted
        pictures = [url for each in part.pictures for url in await self._picture(part.name, each.file, each.media_type)]
        return ShownPart(type="file", name=part.name, text=redacted(text, self._secrets), pictures=pictures)

    async def _part(self, part: Part) -> ShownPart:
        if isinstance(part, Attachment):
            return await self._attachment(part)
        text, name = part.arguments if isinstance(part, ToolCall) else part.text, ""
        if isinstance(part, ToolCall):
            name = self._tool_names[part.id] = part.name
        elif isinstance(part, ToolResult):
            name = self._tool_names.get(part.id, "")
        elif isinstance(part, Reasoning) and not text:
            text = "[The provider does not reveal this reasoning.]"
        return ShownPart(type=part.type, name=name, text=redacted(text, self._secrets))

    async def message(self, message: Message) -> ShownMessage:
        await yield_if_slow()
        return ShownMessage(role=message.role, parts=[await self._part(part) for part in message.parts])

    async def _messages_of(self, item: bytes, attempt: AttemptStart) -> list[Message]:
        if not item.startswith(b'{"history":'):
            return [Message.model_validate_json(item)]
        reference = TurnsReference.model_validate_json(item)
        if reference.thread is None:
            return []
        history = reference.history
        transcript = await self._sessions.turns(self._tenant, reference.thread, history.turns, first=history.first)
        self.missing += [transcript.gap] if transcript.gone and transcript.gap else []
        return await asyncio.to_thread(messages_of, transcript, history, reference.agent, withhold=attempt.is_withheld)

    async def prompt(self, task: str, attempt: AttemptStart | None) -> dict[str, Any]:
        """Returns the fields of a `StepDetail` that say what a model was given."""
        if attempt is None:
            self.missing.append(_NOT_RECORDED)
            return {}
        items, offer = await self._store.prompt(self._tenant, task, attempt)
        self.missing += [] if offer and all(items) else [_PAST_LIMIT]
        messages = [
            await self.message(each) for item in items if item for each in await self._messages_of(item, attempt)
        ]
        offered = ModelOffer.model_validate_json(offer or b"{}").model_dump()
        return {"messages": messages, "offer": redacted_json(offered, self._secrets)}
