"""Puts the files of a prompt into the forms that its model takes.

The worker has parsed each file already, so the gateway only reads the stored forms, and opens no document.
"""

from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass, field, replace

from hivelet import limits
from hivelet.errors import HiveletError, Reason
from hivelet.gateway.features.models.ports import ModelInputs, Prompt
from hivelet.protocol.files import File
from hivelet.protocol.transcript import Attachment, Message, Part, Text

_USE_VISION = "Use a model that can or, if this one can, add `image` to its profile's `inputs`."
ReadFiles = Callable[[Mapping[str, File]], Awaitable[dict[str, bytes]]]


def has_pictures(prompt: Prompt) -> bool:
    return any(each.pictures for message in prompt.messages for each in message.attachments)


def bytes_to_load(prompt: Prompt) -> int:
    """Returns the most that `with_files` reads for a prompt."""
    files = [each for message in prompt.messages for each in message.attachments]
    if len(files) > limits.FILES:
        raise HiveletError(Reason.TOO_LARGE, f"One model call may have {limits.FILES:,} files.")
    media = sum(max(each.pdf.size if each.pdf else 0, sum(one.file.size for one in each.pictures)) for each in files)
    texts = sum(each.text.size for each in files if each.text)
    return min(media, limits.PROMPT_MEDIA_BYTES) + min(texts, limits.PROMPT_TEXT_BYTES)


@dataclass
class _Conversion:
    model: str
    inputs: ModelInputs
    read: ReadFiles
    contents: dict[str, bytes] = field(default_factory=dict)
    pdf_texts: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    text_room: int = limits.PROMPT_TEXT_BYTES
    media_room: int = limits.PROMPT_MEDIA_BYTES
    picture_room: int = limits.PROMPT_PICTURES

    async def _text(self, file: Attachment) -> str:
        if file.text is None:
            return ""
        if file.text.size > self.text_room:
            message = f"The files of one model call may have {limits.mib(limits.PROMPT_TEXT_BYTES)} of text."
            raise HiveletError(Reason.TOO_LARGE, message)
        self.text_room -= file.text.size
        return (await self.read({file.name: file.text}))[file.name].decode(errors="replace")

    async def _load(self, files: list[File], pictures: int) -> bool:
        """Reads pictures or a PDF, and returns False if the call has no room for them."""
        if (size := sum(each.size for each in files)) > self.media_room or pictures > self.picture_room:
            return False
        self.media_room, self.picture_room = self.media_room - size, self.picture_room - pictures
        self.contents |= await self.read({each.digest: each for each in files})
        return True

    async def _forms(self, file: Attachment) -> list[Part]:
        if file.omitted and not (file.text or file.pictures):
            raise HiveletError(Reason.INVALID_INPUT, file.omitted)
        text = await self._text(file)
        if file.pdf and self.inputs.pdfs and await self._load([file.pdf], file.pages):
            self.pdf_texts.append(text)
            return [Attachment(name=file.name, pdf=file.pdf, pages=file.pages, text_tokens=file.text_tokens)]
        parts: list[Part] = [Text(text=f"[File: {file.name}]\n{text}\n[End of {file.name}]")] if file.text else []
        if file.omitted:
            self.notes.append(f"`{file.name}`: {file.omitted}")
            parts += [] if file.text else [Text(text=f"[{file.name}: {file.omitted}]")]
        if not file.pictures:
            return parts
        if self.inputs.images is False:
            problem = HiveletError(Reason.INVALID_INPUT, f"The model `{self.model}` cannot see pictures. {_USE_VISION}")
        elif await self._load([each.file for each in file.pictures], len(file.pictures)):
            return [*parts, Attachment(name=file.name, pictures=file.pictures)]
        else:
            most = f"{limits.PROMPT_PICTURES} pictures, of {limits.mib(limits.PROMPT_MEDIA_BYTES)} in all"
            problem = HiveletError(Reason.TOO_LARGE, f"One model call may have {most}.")
        if not file.text:
            raise problem
        pages = ", ".join(str(each.page) for each in file.pictures if each.page)
        return [*parts, self._left_out(f"The pictures in `{file.name}`{pages and f' (page {pages})'} are", problem)]

    def _left_out(self, what: str, problem: HiveletError) -> Text:
        self.notes.append(note := f"{what} left out. {problem.message}")
        return Text(text=f"[{note.removesuffix(_USE_VISION).strip()}]")

    async def _parts(self, file: Attachment, is_current: bool) -> list[Part]:
        try:
            return await self._forms(file)
        except HiveletError as error:
            if error.reason == Reason.UNAVAILABLE:
                raise
            if file.required and is_current:
                raise HiveletError(error.reason, f"`{file.name}` cannot be read. {error.message}") from None
            return [self._left_out(f"`{file.name}` is", error)]

    async def message(self, message: Message, is_current: bool) -> Message:
        if not message.attachments:
            return message
        parts: list[Part] = []
        for part in message.parts:
            parts += await self._parts(part, is_current) if isinstance(part, Attachment) else [part]
        return message.with_parts(parts)


async def with_files(prompt: Prompt, model: str, inputs: ModelInputs, read: ReadFiles) -> tuple[Prompt, list[str]]:
    """Returns the prompt for one model, and notes for the task's record on what that model goes without.

    Each file becomes text, pictures or a PDF. If the model can read nothing of a file that the current request
    requires, it raises an error that names the file.
    """
    conversion, messages = _Conversion(model, inputs, read), list(prompt.messages)
    # The request is served first and then the newest messages, so that it is old files that find no room.
    for index in sorted(range(len(messages)), key=lambda index: (index != prompt.past, -index)):
        messages[index] = await conversion.message(messages[index], index >= prompt.past)
    shown = replace(prompt, messages=messages, contents=conversion.contents, pdf_texts=conversion.pdf_texts)
    return shown, conversion.notes
