"""Reads a file for a model, and stores it in each form that a model may take."""

import tempfile
from pathlib import Path

from hivelet import limits
from hivelet.base import tokens
from hivelet.documents.limits import DOCUMENT_BYTES
from hivelet.documents.reading import read_document
from hivelet.errors import HiveletError, Reason
from hivelet.protocol.files import File, check_file_size
from hivelet.protocol.transcript import AttachedPicture, Attachment
from hivelet.sdk.runtime.workspace import Workspace

_NATIVE_PDF_BYTES = 20 * limits.MIB


async def attach(workspace: Workspace, path: Path, name: str, *, required: bool) -> Attachment:
    """Parses a file, and stores its forms with the run. Raises an error that names the file if no model can read it."""
    document = await read_document(path, name)
    if not (document.kind == "text" or document.text or document.pictures):
        message = " ".join([f"`{name}` has no text and no pictures.", *document.notes])
        raise HiveletError(Reason.INVALID_INPUT, message)
    notes = [f"[{' '.join(document.notes)}]"] if document.notes else []
    text = "\n".join([*notes, document.text]) if document.text or not document.pictures else None
    stored = await workspace.store(*(each.content for each in document.pictures))
    pictures = [
        AttachedPicture(file=file, media_type=each.media_type, pixels=each.width * each.height, page=each.page)
        for each, file in zip(document.pictures, stored, strict=True)
    ]
    fits = len(document.pages) <= limits.NATIVE_PDF_PAGES and path.stat().st_size <= _NATIVE_PDF_BYTES
    is_native = document.kind == "pdf" and fits
    return Attachment(
        name=name,
        text=None if text is None else (await workspace.store(text.encode()))[0],
        text_tokens=tokens.estimate(text or ""),
        pdf=(await workspace.store(path.read_bytes()))[0] if is_native else None,
        pages=len(document.pages) if is_native else 0,
        pictures=pictures,
        omitted=" ".join(document.notes),
        required=required,
    )


async def attach_content(workspace: Workspace, content: bytes, name: str, *, required: bool) -> Attachment:
    with tempfile.TemporaryDirectory(prefix="hivelet-attach-") as folder:
        (path := Path(folder, f"file{Path(name).suffix[:16]}")).write_bytes(content)
        return await attach(workspace, path, name, required=required)


async def attach_stored(workspace: Workspace, file: File, name: str, *, required: bool) -> Attachment:
    """Attaches a file by its digest, so that a replay gets the same content even if the workspace has changed since."""
    check_file_size(name, file.size, DOCUMENT_BYTES)
    return await attach_content(workspace, await workspace.read(file), name, required=required)


def files_of(attachment: Attachment) -> list[File]:
    return [*filter(None, [attachment.text, attachment.pdf]), *(each.file for each in attachment.pictures)]


async def text_of(workspace: Workspace, attachment: Attachment) -> str:
    """Returns an attachment's text under its name, or nothing if it has only pictures."""
    return f"[File: {attachment.name}]\n{(await workspace.read(attachment.text)).decode()}" if attachment.text else ""


def only_pictures(attachments: list[Attachment]) -> list[Attachment]:
    """Returns what is left of attachments once their text has been put into a message."""
    return [
        Attachment(
            name=each.name,
            pictures=each.pictures,
            omitted="" if each.text else each.omitted,
            required=each.required and not each.text,
        )
        for each in attachments
        if each.pictures or (each.omitted and not each.text)
    ]
