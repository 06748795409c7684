"""Decides how the model of an agent without code, or of a zombie, learns of the task's files."""

from collections.abc import Iterable, Sequence

from hivelet import limits
from hivelet.errors import HiveletError
from hivelet.protocol.transcript import Attachment, Message
from hivelet.resources.spec.tools import BUILT_IN, CODE_TOOLS
from hivelet.sdk.llm.attachments import attach_stored
from hivelet.sdk.runtime.attempt import Attempt

_LISTED_FILES = 50
_OPTIONAL_FILES = 10
_OPTIONAL_BYTES = 32 * limits.MIB


def listed(label: str, paths: Iterable[str]) -> list[str]:
    """Returns a paragraph that names some paths, or none if there are none."""
    found = list(paths)
    more = [f"and {len(found) - _LISTED_FILES} more"] if len(found) > _LISTED_FILES else []
    return [f"{label}: " + ", ".join([*found[:_LISTED_FILES], *more])] if found else []


def file_list(attempt: Attempt) -> list[str]:
    """Returns the paragraphs that list the task's files. There are none if the task has no files or no tools."""
    if not attempt.task_config.grant.tools:
        return []
    new = [f"inputs/{path}" for path in attempt.new_inputs]
    known = {*attempt.earlier_files, *(f"inputs/{path}" for path in attempt.inputs)}
    earlier = sorted(path for path in known - set(new) if not path.startswith("."))
    return [*listed("Files", new), *listed("Files from earlier turns", earlier)]


def is_image(path: str) -> bool:
    return path.lower().endswith((".png", ".jpg", ".jpeg", ".webp", ".gif", ".bmp", ".tif", ".tiff", ".avif", ".heic"))


async def _optional(attempt: Attempt, paths: list[str]) -> list[Attachment]:
    """Attaches a few small files. The model and the run's record get a note on each of the others."""
    if len(paths) > _OPTIONAL_FILES:
        return [Attachment(name="inputs/", omitted=f"It has {len(paths)} files. `read_file` would read them.")]
    found, room = [], limits.RESULT_CHARACTERS
    for path in paths:
        file, name = attempt.inputs[path], f"inputs/{path}"
        attachment = Attachment(name=name, omitted="It is long. `read_file` would read it in pages.")
        try:
            read = file.size <= _OPTIONAL_BYTES and await attach_stored(attempt.workspace, file, name, required=False)
            if read and (size := read.text.size if read.text else 0) <= room:
                attachment, room = read, room - size
        except HiveletError as error:
            attachment = Attachment(name=name, omitted=error.message)
        found.append(attachment)
    return found


async def _whole(attempt: Attempt, path: str) -> Attachment:
    """Attaches a file of any length. One that a chat only sends again must not fail every later turn of that chat."""
    name, is_new = f"inputs/{path}", path not in attempt.task_config.resent_files
    try:
        return await attach_stored(attempt.workspace, attempt.inputs[path], name, required=is_new)
    except HiveletError as error:
        if is_new:
            raise
        return Attachment(name=name, omitted=error.message)


async def with_attachments(attempt: Attempt, text: str, tools: Sequence[str]) -> Message:
    """Returns the request, with the files that the model could not read otherwise.

    A model that can open files gets only the pictures, and opens the rest. One that has no other use for a file that
    was sent to it gets that file whole, and the task fails if it cannot be read. Any other file may be meant for a
    tool or for another task of the run, so a note takes its place if need be.
    """
    paths, config, required = list(attempt.inputs), attempt.task_config, list[str]()
    if any(tool in tools for tool in ("read_file", *CODE_TOOLS)):
        images = list(filter(is_image, paths))
        paths = images if len(images) <= _OPTIONAL_FILES else []
    elif all(tool in BUILT_IN for tool in tools) and config.grant.models is None:
        required = paths if config.chat or not config.origin.chain else list(attempt.task_input.files)
    whole = [await _whole(attempt, path) for path in required]
    return Message.of("user", text).followed_by(
        *whole, *await _optional(attempt, [p for p in paths if p not in required])
    )
