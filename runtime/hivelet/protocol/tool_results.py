"""Defines how a long tool result is kept out of the journal, and the notes that stand for a result in a prompt."""

import json
from collections.abc import Awaitable, Callable

from hivelet import limits
from hivelet.base.values import Json, as_text
from hivelet.protocol.files import File, digest_of
from hivelet.protocol.journal import Outcome
from hivelet.protocol.signatures import Signature
from hivelet.protocol.transcript import Message, ToolResult

FOLDER = "tool-results"
"""The folder of the workspace that gets the files and the long results of tools."""
_STORED = _STORED_TEXT, _STORED_JSON, _STORED_EXTRA = ".value.txt", ".value.json", ".text.txt"
_PREVIEW_CHARACTERS = 500
_SHORT_TOKENS = 80

READ_RESULT = Signature(
    name="read_tool_result",
    description="Reads or searches an earlier tool result that is not shown in full.",
    parameters={
        "type": "object",
        "properties": {
            "id": {"type": "string", "description": "The id in the result's note. A search without it covers all."},
            "offset": {"type": "integer", "description": "The character to start at. The default is 0."},
            "search": {"type": "string", "description": "A word or a phrase to look for, instead of reading on."},
        },
    },
)


def stored_apart(outcome: Outcome) -> tuple[Outcome, list[bytes]]:
    """Returns a tool's outcome as the journal keeps it, and the contents to store with the run's files.

    A long value or text moves to a file, and its start stays for the run's history.
    """
    value_path = _STORED_TEXT if isinstance(outcome.value, str) else _STORED_JSON
    contents = []
    for name, path, text in (("value", value_path, as_text(outcome.value)), ("text", _STORED_EXTRA, outcome.text)):
        if text and len(text) > limits.RESULT_CHARACTERS:
            contents.append(text.encode())
            files = {**outcome.files, path: File.of(contents[-1])}
            outcome = outcome.model_copy(update={name: f"{text[:_PREVIEW_CHARACTERS]}...", "files": files})
    return outcome, contents


async def whole(outcome: Outcome, read: Callable[[File], Awaitable[bytes]]) -> Outcome:
    """Reverses `stored_apart`."""
    update: dict[str, Json] = {"files": {path: file for path, file in outcome.files.items() if path not in _STORED}}
    for path in outcome.files.keys() & _STORED:
        text = (await read(outcome.files[path])).decode()
        update["text" if path == _STORED_EXTRA else "value"] = json.loads(text) if path == _STORED_JSON else text
    return outcome.model_copy(update=update)


def id_of(message: Message) -> str:
    """Returns the id by which a model reads the whole of a tool's message."""
    assert message.tool_result
    names = "".join(each.name for each in message.attachments)
    return message.tool_result.whole or digest_of((message.text + names).encode())[:8]


def cleared(message: Message) -> Message:
    """Replaces a tool's result and its files with a note. A short result, or any other message, stays as it is."""
    if message.tool_result is None or message.tokens <= _SHORT_TOKENS:
        return message
    note = f"[Removed to save room. {READ_RESULT.name} has it, with id {(id := id_of(message))}.]"
    return message.with_parts([ToolResult(id=message.tool_result.id, text=note, whole=id)])
