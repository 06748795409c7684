"""What an administrator's commands say to the gateway, and hear from it."""

import struct
from collections.abc import Callable, Iterator
from datetime import datetime
from enum import IntEnum
from typing import Literal

from pydantic import Field

from hivelet import limits
from hivelet.errors import HiveletError, Reason
from hivelet.link.records import Record

PATH = "/internal/states"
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


class Destination(Record):
    """The namespace that is to have a state."""

    uid: str = Field(min_length=1, max_length=64)
    cluster: str = Field(min_length=1, max_length=64)
    """The UID of `kube-system`."""
    replace: bool = False


class Restore(Destination):
    backup: str = Field(pattern=r"^[0-9a-f]{32}$")


class Switched(Record):
    replaced: str | None
    """The archive that now holds what the namespace had."""


class Kind(IntEnum):
    """Of a frame. A namespace's state is its KEYS frames, then its PART frames, then END."""

    KEYS = 1
    PART = 2
    """An object of the bucket: `RUN/DIGEST`, a line feed, and its content."""
    END = 3
    ERROR = 4
    """Why the download stops here."""


def framed(kind: Kind, content: bytes = b"") -> bytes:
    return _HEAD.pack(kind, len(content)) + content


def frames(read: Callable[[int], bytes]) -> Iterator[tuple[Kind, bytes]]:
    """All before END. `read` gives fewer bytes than it is asked for only at the end."""
    while len(head := read(_HEAD.size)) == _HEAD.size:
        kind, size = _HEAD.unpack(head)
        if kind not in list(Kind) or size > FRAME_BYTES or len(content := read(size) if size else b"") < size:
            break
        if kind == Kind.END:
            return
        if kind == Kind.ERROR:
            raise HiveletError(Reason.UNAVAILABLE, content.decode(errors="replace"))
        yield Kind(kind), content
    raise HiveletError(Reason.UNAVAILABLE, "The namespace's state breaks off before its end.")
