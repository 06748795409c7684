"""Takes the attachments out of a chat request at `/v1`, and names a run's files in the answer."""

import mimetypes
import re
from collections import Counter
from dataclasses import dataclass
from itertools import groupby
from pathlib import PurePosixPath

from starlette.exceptions import HTTPException
from starlette.requests import Request

from hivelet import limits
from hivelet.base.pacing import yield_if_slow
from hivelet.base.values import Json
from hivelet.gateway.api.files import path_of
from hivelet.gateway.core.records.runs import RunView
from hivelet.gateway.http.bodies import Body
from hivelet.protocol.files import check_file_count

_DATA_URL = re.compile(r"data:([^,;]{0,200})[^,]{0,200};base64,")
_DATA_FIELD = re.compile(rb'"(?:url|image_url|file_data)" ?: ?"data:[^",]{0,200};base64,')
_CONTENT = "hivelet_base64"
_OVERLAP = 300
_UNSAFE = re.compile(r"[\x00-\x1f\x7f\ud800-\udfff]")
_LISTED_FILES = 20


class _ChatBody(Body):
    """Moves the base64 of each `data:` URL into a field of its own while the body arrives.

    `Body` keeps a string away from the JSON parser only if the string is base64 from its start.
    """

    _held = b""

    def add(self, chunk: bytes) -> None:
        text, start = self._held + chunk, 0
        pieces = []
        for found in _DATA_FIELD.finditer(text):
            pieces += [text[start : found.end()], b'","%b":"' % _CONTENT.encode()]
            start = found.end()
        # The end is read again with the next chunk, because a match may begin in it.
        end = max(len(text) - _OVERLAP, start)
        self._held = text[end:]
        super().add(b"".join([*pieces, text[start:end]]))
        self.size.check("The request", limits.ENVELOPE_VALUES)

    async def parse(self) -> None:
        super().add(self._held)
        await super().parse()


@dataclass(frozen=True)
class _ChatAttachment:
    """Holds what an `image_url` part or a `file` part says."""

    kind: str
    filename: str
    media_type: str
    base64: str


def _attachment(part: Json) -> _ChatAttachment | None:
    """Returns the file in a message's part, or None for a part of another type."""
    kind = part.get("type") if isinstance(part, dict) else None
    if kind == "input_audio":
        raise HTTPException(400, "Audio is not supported. Send a transcript as text.")
    if kind not in ("image_url", "file"):
        return None
    # Some clients give an image's URL directly, and not in an object.
    holder = part[kind] if isinstance(part.get(kind), dict) else part
    given = holder.get("file_data") if kind == "file" else holder.get("url", holder.get("image_url"))
    name, content = holder.get("filename") or "", holder.get(_CONTENT, "")
    if given is None and holder.get("file_id"):
        raise HTTPException(400, "The gateway has no `file_id`s. Send the file's content in `file_data`.")
    if not (isinstance(given, str) and isinstance(name, str) and isinstance(content, str)):
        raise HTTPException(400, "An `image_url` part needs `image_url.url`, and a `file` part needs `file.file_data`.")
    if found := _DATA_URL.match(given):
        media_type = found[1].lower()
        return _ChatAttachment(kind.removesuffix("_url"), name, media_type, content or given[found.end() :])
    if kind == "file" and ":" not in given[:20]:
        return _ChatAttachment(kind, name, "", given)
    raise HTTPException(400, "The gateway fetches no URL. Send the file itself, as `data:MEDIA/TYPE;base64,CONTENT`.")


class _FileNames:
    """Gives files safe and unique names. A name depends only on earlier files, so it stays the same in later turns."""

    def __init__(self) -> None:
        self._counts = Counter[str]()
        self._taken: set[str] = set()

    def take(self, attachment: _ChatAttachment) -> str:
        given = PurePosixPath(_UNSAFE.sub("", attachment.filename[-1_000:].replace("\\", "/")))
        given = PurePosixPath(given.name.strip(". "))
        stem = given.stem.encode()[:180].decode(errors="ignore")
        suffix = given.suffix[:12] or mimetypes.guess_extension(attachment.media_type) or ""
        # Names are compared without case, because they become files on macOS too.
        key = f"{stem}{suffix}".casefold() if stem else attachment.kind
        while True:
            self._counts[key] += 1
            number = self._counts[key]
            name = f"{stem}{suffix}" if stem and number == 1 else f"{stem or attachment.kind}-{number}{suffix}"
            if name.casefold() not in self._taken:
                self._taken.add(name.casefold())
                return name


@dataclass(frozen=True)
class ChatWithFiles:
    """Holds a chat request whose attachments have been taken out of its messages."""

    value: Json
    files: dict[str, bytes]
    newest: list[str]
    """The names of the last message's files."""


async def read_chat(request: Request) -> ChatWithFiles:
    """Reads a request's body, and puts a mention of each file in that file's place.

    The last message gets mentions only if it has text between its files, which then says which file is which.
    """
    body = await _ChatBody.read(request)
    if body.error:
        raise HTTPException(400, f"The body is not JSON: {body.error}.")
    chat, names = ChatWithFiles(body.value, {}, []), _FileNames()
    messages = body.value.get("messages") if isinstance(body.value, dict) else None
    for message in messages if isinstance(messages, list) else ():
        if not (isinstance(message, dict) and isinstance(parts := message.get("content"), list)):
            continue
        kept, without_files, kinds = [], [], list[bool]()
        is_last = bool(messages and message is messages[-1])
        for part in parts:
            await yield_if_slow()
            kinds.append((attachment := _attachment(part)) is not None)
            if attachment is None:
                kept.append(part)
                without_files.append(part)
                continue
            check_file_count(len(chat.files) + 1)
            chat.files[name := names.take(attachment)] = await body.file(attachment.base64)
            kept.append({"type": "text", "text": f"[File: inputs/{name}]"})
            if is_last:
                chat.newest.append(name)
        has_text_between = sum(is_file for is_file, _ in groupby(kinds)) > 1
        message["content"] = without_files if is_last and not has_text_between else kept
    await body.restore()
    return chat


class ChatDownloads:
    """Names the files that a run has returned, with the URLs from which the caller can download them."""

    def __init__(self, request: Request, namespace: str, view: RunView) -> None:
        base_url = str(request.base_url).rstrip("/")
        self._files = [
            {"name": name, "size": file.size, "url": base_url + path_of(namespace, view, name)}
            for name, file in view.files.items()
        ]

    def field(self) -> dict[str, Json]:
        """Returns the answer's field `files`, which is for programs, or nothing if there are no files."""
        return {"files": self._files} if self._files else {}

    def markdown(self) -> str:
        """Returns a list of links, which is for people, or an empty string if there are no files."""
        lines = [
            "- [{}]({})".format(re.sub(r"[][\\<`*]", r"\\\g<0>", str(each["name"])), each["url"])
            for each in self._files[:_LISTED_FILES]
        ]
        if more := len(self._files) - len(lines):
            lines.append(f"- {more:,} more")
        return "\n".join(["Files:", *lines]) if lines else ""
