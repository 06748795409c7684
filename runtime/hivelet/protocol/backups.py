"""Defines the messages that the backup, restore and archive commands exchange with the gateway."""

import struct
from collections.abc import Callable, Iterator
from datetime import datetime
from enum import IntEnum
from typing import Literal

from pydantic import Field

from hivelet import limits
from hivelet.errors import HiveletError, Reason
from hivelet.protocol.base import Record

STATES_PATH = "/internal/states"
RESOURCE = "states"
"""The RBAC resource name for a namespace's stored state. Access to it is checked at cluster scope."""
ADMIN_ACTIONS = ("archive", "backup", "restore", "purge")
FRAME_BYTES = 80 * limits.MIB
_HEAD = struct.Struct(">BI")


class Archive(Record):
    """Describes the stored state of a namespace that was deleted or replaced."""

    id: str
    namespace: str
    reason: Literal["deleted", "replaced"]
    since: datetime
    until: datetime | None = None


class RestoreTarget(Record):
    """Identifies the namespace into which a state is restored."""

    uid: str = Field(min_length=1, max_length=64)
    cluster: str = Field(min_length=1, max_length=64)
    """The UID of `kube-system`."""
    replace: bool = False


class Restore(RestoreTarget):
    backup: str = Field(pattern=r"^[0-9a-f]{32}$")


class RestoreResult(Record):
    replaced: str | None
    """The id of the archive that holds the namespace's previous state, if it had any."""


class FrameKind(IntEnum):
    """Says what a frame of a backup holds. A namespace's state is its KEYS frames, then its PART frames, then END."""

    KEYS = 1
    PART = 2
    """An object from the bucket: its name `RUN/DIGEST`, a line feed, and its content."""
    END = 3
    ERROR = 4
    """A message that says why the download stops here."""


def framed(kind: FrameKind, content: bytes = b"") -> bytes:
    return _HEAD.pack(kind, len(content)) + content


def frames(read: Callable[[int], bytes]) -> Iterator[tuple[FrameKind, bytes]]:
    """Yields each frame before END. `read` must return fewer bytes than requested only at the end of the stream."""
    while len(head := read(_HEAD.size)) == _HEAD.size:
        kind, size = _HEAD.unpack(head)
        if kind not in list(FrameKind) or size > FRAME_BYTES or len(content := read(size) if size else b"") < size:
            break
        if kind == FrameKind.END:
            return
        if kind == FrameKind.ERROR:
            raise HiveletError(Reason.UNAVAILABLE, content.decode(errors="replace"))
        yield FrameKind(kind), content
    raise HiveletError(Reason.UNAVAILABLE, "The namespace's state is incomplete: its data ends too early.")
