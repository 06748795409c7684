"""Converts inputs, results and files to A2A parts and back. The gateway and the client both use it."""

import mimetypes
from collections.abc import Callable, Collection, Iterable, Mapping
from typing import Any

from a2a.types import a2a_pb2 as a2a
from google.protobuf.json_format import MessageToDict, ParseDict

from hivelet.base.values import Json, whole_numbers
from hivelet.errors import Reason
from hivelet.protocol.a2a.numbers import unwrapped, wrapped

DRAFT = "draft"
"""The id of the artifact in which a model's text is streamed."""
OUTPUTS = "outputs/"
"""The prefix of the id of each artifact that holds a file."""


def part(value: Json) -> a2a.Part:
    """Returns a text part for a string, and a data part for any other value."""
    return a2a.Part(text=value) if isinstance(value, str) else ParseDict({"data": wrapped(value)}, a2a.Part())


def media_type_of(path: str) -> str:
    return mimetypes.guess_type(path)[0] or "application/octet-stream"


def file_part(path: str, content: bytes | str) -> a2a.Part:
    """Returns a part that holds the file's bytes or, if `content` is a string, its URL."""
    found = a2a.Part(url=content) if isinstance(content, str) else a2a.Part(raw=content)
    found.filename, found.media_type = path, media_type_of(path)
    return found


def file_name(filename: str, media_type: str, taken: Collection[str]) -> str:
    """Returns a name that is not in `taken`. A file part may have no name, or the same name as another part."""
    name = filename or f"file{mimetypes.guess_extension(media_type) or ''}"
    return f"{len(taken)}/{name}" if name in taken else name


def parts_of(
    input: Mapping[str, Any], files: Mapping[str, bytes | str], part: Callable[[Json], a2a.Part] = part
) -> list[a2a.Part]:
    """Converts a task's input and files to parts: the input's `text`, then its other fields, then the files."""
    data = dict(input)
    texts = [part(data.pop("text"))] if isinstance(data.get("text"), str) else []
    return [*texts, *([part(data)] if data or not texts else []), *(file_part(*each) for each in files.items())]


def data_of(part: a2a.Part, reason: Reason = Reason.INVALID_OUTPUT) -> Json:
    return whole_numbers(unwrapped(MessageToDict(part.data), reason))


def state_of(task: a2a.Task) -> str:
    """Returns the task's state in the form that users see, such as `input-required`."""
    return str(a2a.TaskState.Name(task.status.state)).removeprefix("TASK_STATE_").lower().replace("_", "-")


def text_of(message: a2a.Message) -> str:
    return "\n".join(each.text for each in message.parts if each.HasField("text"))


def read_result(groups: Iterable[Iterable[a2a.Part]]) -> tuple[Json, dict[str, bytes]]:
    """Returns the result and the files in a task's artifacts. Several values are returned as a list."""
    values: list[Json] = []
    files: dict[str, bytes] = {}
    for group in groups:
        parts = list(group)
        # An artifact that was streamed has a part for each piece.
        if texts := [each.text for each in parts if each.HasField("text")]:
            values.append("".join(texts))
        for each in parts:
            if each.HasField("raw"):
                files[file_name(each.filename, each.media_type, files)] = each.raw
            elif each.HasField("data"):
                values.append(data_of(each))
            elif each.HasField("url"):
                values.append({"url": each.url, "filename": each.filename})
    return values[0] if len(values) == 1 else values or None, files
