"""What is both sent over the link and stored."""

import hashlib
import math
import re
from collections.abc import Collection
from itertools import pairwise
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, model_validator

from hivelet import json_pieces, limits
from hivelet.errors import HiveletError, Reason
from hivelet.guardian.grants import Grant, Origin
from hivelet.link.events import Event
from hivelet.resources.plan import Plan
from hivelet.values import digest

_MESSAGE_CHARACTERS = 4_000


class Record(BaseModel):
    """Unknown fields are ignored, so that what an earlier release stored still opens."""

    # Cached values would lie scattered among those of a large one, and keep all its memory from being given back.
    model_config = ConfigDict(
        frozen=True, defer_build=True, cache_strings="keys", ser_json_bytes="base64", val_json_bytes="base64"
    )


class _LargeRecord(Record):
    @classmethod
    async def from_stored(cls, text: bytes) -> Self:
        """It may hold a large value, which `model_validate_json` would parse in one long step."""
        if len(text) <= json_pieces.PIECE_BYTES:
            return cls.model_validate_json(text)
        return cls.model_validate(await json_pieces.parse(text))


def check_path(path: str) -> str:
    parts = path.split("/")
    if re.search(r"[\x00-\x1f\ud800-\udfff]", path) or {"", ".", ".."} & set(parts):
        raise ValueError(f"{path!r} is not a plain relative path, such as `data/sales.csv`")
    if len(path) > 1024 or any(len(part.encode()) > 255 for part in parts):
        raise ValueError(f"the path {path[:60]!r}... is too long")
    return path


FilePath = Annotated[str, AfterValidator(check_path)]


UPLOAD_ID = r"(upload-[0-9a-f]{32})([0-9a-f]{0,64})"


def split_upload(id: str) -> tuple[str, str]:
    """Where its parts are staged, and its digest. The id has both, so they outlast the upload itself."""
    found = re.fullmatch(UPLOAD_ID, id)
    assert found
    return found[1], found[2]


def digest_of(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def split(content: bytes) -> list[bytes]:
    return [content[start : start + limits.PART_BYTES] for start in range(0, len(content) or 1, limits.PART_BYTES)]


class File(Record):
    digest: str
    size: int = Field(ge=0)
    parts: list[str] = Field(
        [], max_length=limits.LARGE_FILE_BYTES // limits.PART_BYTES, exclude_if=lambda parts: not parts
    )
    """The digest of each part, where it has more than one."""

    @model_validator(mode="after")
    def _parts_fit(self) -> Self:
        if (len(self.parts) or 1) != (math.ceil(self.size / limits.PART_BYTES) or 1):
            raise ValueError("its parts do not make up its size")
        return self

    @classmethod
    def of(cls, content: bytes) -> "File":
        tally = Tally()
        for part in split(content):
            tally.add(part)
        return tally.file()


class Tally:
    """Makes a `File` of its parts, as they pass."""

    def __init__(self) -> None:
        self._whole = hashlib.sha256()
        self._parts: list[str] = []
        self.size = 0

    def add(self, part: bytes) -> str:
        self._whole.update(part)
        self._parts.append(digest_of(part) if self._parts else self._whole.hexdigest())
        self.size += len(part)
        return self._parts[-1]

    def file(self) -> File:
        return File(digest=self._whole.hexdigest(), size=self.size, parts=self._parts if self._parts[1:] else [])


Files = Annotated[dict[FilePath, File], Field(max_length=limits.FILES)]


def check_file_size(path: str, size: int, most: int = limits.FILE_BYTES) -> None:
    if size > most:
        message = f"`{path}` has {limits.mib(size)}, and a file may have {limits.mib(most)}."
        raise HiveletError(Reason.TOO_LARGE, message)


def check_file_count(count: int) -> None:
    if count > limits.FILES:
        raise HiveletError(Reason.TOO_LARGE, f"A task may have {limits.FILES} files. Pack them in an archive.")


def clash(first: Collection[str], second: Collection[str] = ()) -> str | None:
    """A path that both have, or that would have to be a file and a folder at once."""
    # In this order, what is inside a folder comes right after the folder's own name.
    paths = sorted({*first, *second}, key=lambda path: path.replace("/", "\0"))
    folders = {path for path, following in pairwise(paths) if following.startswith(f"{path}/")}
    return min((set(first) & set(second)) | folders, default=None)


class Failure(Record):
    reason: str = Field(pattern=r"^[A-Za-z][A-Za-z0-9]{0,63}$")
    message: str
    raised: dict[str, Any] | None = None
    """What a step raised, so that a replay raises the same."""

    @classmethod
    def of(cls, reason: str, message: str) -> Self:
        if len(message) > _MESSAGE_CHARACTERS:
            message = f"{message[: _MESSAGE_CHARACTERS // 2]} ... {message[-_MESSAGE_CHARACTERS // 2 :]}"
        word = "".join(re.findall(r"[A-Za-z][A-Za-z0-9]*", reason))[:64] or Reason.AGENT_ERROR.value
        return cls(reason=word, message=message.encode(errors="backslashreplace").decode())


class Outcome(_LargeRecord):
    """How a task or an effect ended."""

    value: Any = None
    error: Failure | None = None
    files: Files = {}
    text: str | None = Field(None, exclude_if=lambda text: text is None)
    """What a remote tool said in words, where its value does not say the same."""

    @classmethod
    def failed(cls, reason: str, message: str) -> Self:
        return cls(error=Failure.of(reason, message))


class Header(Record):
    """What was asked at a journal key. A replay must ask the same."""

    kind: str = Field(max_length=32)
    name: str = Field(max_length=200)
    digest: str = Field(max_length=64)

    def allows(self, found: "Header", *, upgraded: bool) -> bool:
        """On another version of the code, a model call keeps its answer, whatever its prompt now says."""
        reworded = upgraded and self.kind in ("complete", "extend")
        return self == found or (reworded and (found.kind, found.name) == (self.kind, self.name))

    def mismatch(self, found: "Header") -> HiveletError:
        other = "with other arguments" if (found.kind, found.name) == (self.kind, self.name) else "instead"
        return HiveletError(
            Reason.JOURNAL_MISMATCH,
            f"The journal has {self.kind} `{self.name}` here, and the replay asked for {found.kind} "
            f"`{found.name}` {other}. "
            "Either the code has changed, or a clock, randomness or a race needs a step of its own.",
        )


def key_order(key: str) -> list[str | int]:
    return [int(part) if index % 2 else part for index, part in enumerate(re.split(r"(\d+)", key))]


class Entry(Record):
    header: Header
    outcome: Outcome | None = None
    """None while the answer is awaited."""

    @property
    def is_finished(self) -> bool:
        """Whether it did what was asked. A sleep does so by timing out."""
        slept = (self.header.kind, self.header.name) == ("wait", "sleep")
        return self.outcome is not None and (slept or not self.outcome.error)


class Lease(Record):
    task: str = Field(pattern=r"^[-\w]{1,64}$")
    fence: int


class Job(_LargeRecord):
    """What a task was asked."""

    input: dict[str, Any] = {}
    entry: str | None = None
    """The name of one of the agent's tasks."""
    plan: Plan | None = None
    files: Files = {}
    """Files for `inputs/`, besides the run's."""
    event: Event | None = None
    reply: bool = False
    """Whether the event's publisher waits for this task's result."""
    measure: int | None = None
    """For a swarm: the input is a measurement, which is to go on for so many batches at most."""


class Earlier(_LargeRecord):
    """What a task had finished in the run that this one retries."""

    task: str
    """Its `identity`. It is of use only to a task that has the same."""
    journal: dict[str, Entry] = {}
    workspace: dict[FilePath, File | None] = {}

    @staticmethod
    def identity(seat: str, job: Job) -> str:
        return digest(seat, job.model_dump(mode="json", exclude_defaults=True))


class Conversation(Record):
    context: str
    """A2A's `contextId`."""
    key: str
    """Where it is stored. No other caller, user or target has the same."""
    follows: bool = False
    """Whether it may have earlier turns."""


class Route(Record):
    """Where a swarm sent a request, and why."""

    by: Literal["request", "session", "examples", "only", "model", "planner", "tool", "nobody"]
    to: str | None = Field(None, max_length=63)
    why: str = Field(max_length=1_000)


class Brief(Record):
    """What a task knows of its agent's manifest, fixed when the task is created so that replays agree."""

    grant: Grant
    origin: Origin
    name: str = ""
    """Of its Agent or Swarm."""
    instructions: str = ""
    has_model: bool = False
    peers: dict[str, str] = {}
    """The description of each agent that it may call."""
    conversation: Conversation | None = None
    chat: bool = False
    """Whether its request is a turn of a chat, which it got from the caller or had handed over."""
