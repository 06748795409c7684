"""Puts a transcript into the form that strict providers and chat templates accept.

That form has one system message, after which the user and the assistant alternate. Each tool call has a unique id, has
a JSON object for arguments, and is followed by its result.
"""

import base64
import json
import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass

from hivelet.base.values import Json, digest
from hivelet.gateway.features.models.chat.providers import Provider
from hivelet.gateway.features.models.chat.schemas import as_text_arguments
from hivelet.protocol.files import File
from hivelet.protocol.transcript import Attachment, Message, Text, ToolCall

_NOTHING = "(nothing)"
_NO_RESULT = "[No result was recorded. The call may or may not have had its effect.]"
_RESULTS_FILES = "[These files are part of the tool results above. They are not from the user.]"
_ID = re.compile(r"[A-Za-z0-9_-]{1,40}")
_KIMI_ID = re.compile(r"functions\.[-\w]{1,64}:\d{1,6}", re.ASCII)
_MISTRAL_ID = re.compile(r"[A-Za-z0-9]{9}")
_MISTRAL = re.compile(r"(mi[sx]|magis|minis|devs|codes|pix)tral", re.IGNORECASE)


def unique_id(id: str, model: str, taken: Collection[str]) -> str:
    """Returns a tool call id that is not in `taken`, and that the model's provider accepts.

    An acceptable id is kept. Any other is replaced by nine letters and digits, which every provider accepts.
    """
    forms = [_MISTRAL_ID] if _MISTRAL.search(model) else [_ID, _KIMI_ID] if "kimi" in model.lower() else [_ID]
    while id in taken or not any(form.fullmatch(id) for form in forms):
        id = digest(id, len(taken))[:9]
    return id


def _object(arguments: str) -> str:
    def refuse(constant: str) -> None:
        raise ValueError(constant)

    with suppress(ValueError, RecursionError):
        if isinstance(json.loads(arguments, parse_constant=refuse), dict):
            return arguments
    return "{}"


def _paired(messages: Sequence[Message], model: str, results_take_files: bool) -> Iterator[Message]:
    """Yields the messages so that each tool call has a valid id, name and arguments, and exactly one result.

    Unless `results_take_files`, the pictures and PDFs of the results follow them in a message of the user's.
    """
    taken: set[str] = set()
    remaining = list(reversed(messages))
    while remaining:
        message, results = remaining.pop(), []
        while message.calls and remaining and remaining[-1].role == "tool":
            results.append(remaining.pop())
        calls, answers, files = [], [], list[Attachment]()
        for call in message.calls:
            taken.add(id := unique_id(call.id, model, taken))
            name = re.sub(r"[^A-Za-z0-9_-]", "_", call.name)[:64] or "unnamed"
            calls.append(ToolCall(id=id, name=name, arguments=_object(call.arguments), signature=call.signature))
            index = next((index for index, each in enumerate(results) if each.tool_call_id == call.id), None)
            result = Message.result(id, _NO_RESULT) if index is None else results.pop(index)
            kept = result.attachments if results_take_files else []
            answers.append(Message.result(id, result.text or _NOTHING).followed_by(*kept))
            files += [] if kept else result.attachments
        if message.role == "tool":
            results = [message]
        elif calls:
            yield message.with_parts([*(part for part in message.parts if not isinstance(part, ToolCall)), *calls])
        else:
            yield message
        yield from answers
        if files:
            yield Message.of("user", _RESULTS_FILES).followed_by(*files)
        for each in results:
            yield Message.of("user", f"[A tool's result: {each.text}]").followed_by(*each.attachments)


def _without_tools(message: Message) -> Message:
    """Rewrites a tool call or a tool result as plain text.

    Anthropic and Bedrock refuse a tool call in a request that offers no tools.
    """
    if message.role == "tool":
        return Message.of("user", f"[The tool's result: {message.text}]").followed_by(*message.attachments)
    calls = [f"[I called the tool {call.name} with {call.arguments}]" for call in message.calls]
    return Message.of(message.role, "\n".join([message.text, *calls]).strip()) if calls else message


def _alternating(messages: Iterator[Message]) -> list[Message]:
    """Merges and inserts messages so that the user and the assistant alternate, and no message is empty."""
    found: list[Message] = []
    for message in messages:
        last = found[-1].role if found else None
        if not (message.calls or message.text.strip() or message.attachments):
            message = message.with_text(_NOTHING)
        if message.role == last == "user" and (message.attachments or found[-1].attachments):
            message = found.pop().followed_by(*message.parts)
        elif message.role == last != "tool":
            message = message.with_text(f"{found.pop().text}\n\n{message.text}".strip())
        elif (last, message.role) in ((None, "assistant"), ("tool", "user")):
            found.append(Message.of("user" if last is None else "assistant", _NOTHING))
        found.append(message)
    return found


def _reasoning_fields(message: Message) -> dict[str, Json]:
    fields: dict[str, Json] = {}
    for part in message.reasoning:
        if part.form == "plain":
            fields["reasoning_content"] = part.text
        elif part.form == "item":
            summary = [{"type": "summary_text", "text": part.text}] if part.text else []
            item = {"type": "reasoning", "id": part.id, "encrypted_content": part.opaque, "summary": summary}
            fields.setdefault("reasoning_items", []).append(item)
        else:
            block = {"type": "thinking", "thinking": part.text, "signature": part.opaque}
            redacted = {"type": "redacted_thinking", "data": part.opaque}
            fields.setdefault("thinking_blocks", []).append(block if part.form == "signed" else redacted)
    return fields


@dataclass(frozen=True)
class TranscriptFormatter:
    """Formats a transcript for the model that it is sent to."""

    model: str
    provider: Provider
    has_tools: bool
    text_tools: Collection[str]
    """The tools whose arguments the model writes as one JSON string, because it cannot take their schemas."""
    gets_reasoning: bool
    """Whether the model's own earlier reasoning is sent back to it."""
    contents: Mapping[str, bytes]
    """The content of each picture and PDF, by digest."""

    def _data_url(self, file: File, media_type: str) -> str:
        return f"data:{media_type};base64,{base64.b64encode(self.contents[file.digest]).decode()}"

    def _content_parts(self, message: Message) -> Iterator[Json]:
        for part in message.parts:
            if isinstance(part, Attachment):
                if part.pdf:
                    # Bedrock takes only letters, digits and a few signs in a name, so the text before has the real one.
                    file = {"filename": "document.pdf", "file_data": self._data_url(part.pdf, "application/pdf")}
                    yield from ({"type": "text", "text": f"[File: {part.name}]"}, {"type": "file", "file": file})
                for each in part.pictures:
                    yield {"type": "text", "text": f"[File: {part.name}{f', page {each.page}' if each.page else ''}]"}
                    yield {"type": "image_url", "image_url": {"url": self._data_url(each.file, each.media_type)}}
            elif (isinstance(part, Text) or part is message.tool_result) and part.text.strip():
                yield {"type": "text", "text": part.text}

    def _chat(self, message: Message) -> Json:
        chat, sends_reasoning = message.to_chat(), self.gets_reasoning and message.model == self.model
        if self.contents and message.attachments:
            chat["content"] = list(self._content_parts(message))
        for call, sent in zip(message.calls, chat.get("tool_calls", []), strict=True):
            if call.name in self.text_tools:
                sent["function"]["arguments"] = as_text_arguments(call.arguments)
            if sends_reasoning and call.signature:
                sent["provider_specific_fields"] = {"thought_signature": call.signature}
                if self.provider.name != "gemini":
                    # Google's OpenAI-compatible server looks for the signature here.
                    sent["extra_content"] = {"google": {"thought_signature": call.signature}}
        fields = _reasoning_fields(message) if sends_reasoning else {}
        if self.provider.table_entry.get("litellm_provider") in ("openai", "azure"):
            # OpenAI has no such field. An OpenAI model's stored reasoning was taken from its reply's text.
            fields.pop("reasoning_content", None)
        return chat | fields

    def messages(self, transcript: Sequence[Message]) -> list[Json]:
        """Returns the transcript as LiteLLM's `messages` argument."""
        system = "\n\n".join(each.text for each in transcript if each.role == "system" and each.text.strip())
        results_take_files = self.provider.family == "claude" and self.provider.name in ("anthropic", "bedrock")
        paired = _paired([each for each in transcript if each.role != "system"], self.model, results_take_files)
        turns = _alternating(paired if self.has_tools else map(_without_tools, paired))
        return [*([{"role": "system", "content": system}] if system else []), *map(self._chat, turns)]
