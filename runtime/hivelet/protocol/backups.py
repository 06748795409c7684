"""What an administrator's commands say to the gateway, and hear from it."""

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
"""RBAC's name for a namespace's stored state. It is checked at the cluster's scope."""
ADMIN_ACTIONS = ("archive", "backup", "restore", "purge")
FRAME_BYTES = 80 * limits.MIB
_HEAD = struct.Struct(">BI")


class Archive(Record):
    id: str
    namespace: str
    reason: Literal["deleted", "replaced"]
    since: datetime
    until: datetime | None = None


class RestoreTarget(Record):
    """The namespace that is to have a state."""

    uid: str = Field(min_length=1, max_length=64)
    cluster: str = Field(min_length=1, max_length=64)
    """The UID of `kube-system`."""
    replace: bool = False


class Restore(RestoreTarget):
    backup: str = Field(pattern=r"^[0-9a-f]{32}$")


class RestoreResult(Record):
    replaced: str | None
    """The archive that now holds what the namespace had."""


class FrameKind(IntEnum):
    """Of a frame. A namespace's state is its KEYS frames, then its PART frames, then END."""

    KEYS = 1
    PART = 2
    """An object of the bucket: `RUN/DIGEST`, a line feed, and its content."""
    END = 3
    ERROR = 4
    """Why the download stops here."""


def framed(kind: FrameKind, content: bytes = b"") -> bytes:
    return _HEAD.pack(kind, len(content)) + content


def frames(read: Callable[[int], bytes]) -> Iterator[tuple[FrameKind, bytes]]:
    """All before END. `read` gives fewer bytes than it is asked for only at the end."""
    while len(head := read(_HEAD.size)) == _HEAD.size:
        kind, size = _HEAD.unpack(head)
        if kind not in list(FrameKind) or size > FRAME_BYTES or len(content := read(size) if size else b"") < size:
            break
        if kind == FrameKind.END:
            return
        if kind == FrameKind.ERROR:
            raise HiveletError(Reason.UNAVAILABLE, content.decode(errors="replace"))
        yield FrameKind(kind), content
    raise HiveletError(Reason.UNAVAILABLE, "The namespace's state breaks off before its end.")
