"""Writes a file atomically, and reports a full disk."""

import errno
import uuid
from collections.abc import Iterable
from pathlib import Path

from hivelet.errors import HiveletError, Reason

NO_ROOM = (errno.ENOSPC, errno.EDQUOT)


def full_disk(path: Path) -> HiveletError:
    mount = next(each for each in (path.absolute(), *path.absolute().parents) if each.is_mount())
    return HiveletError(Reason.UNAVAILABLE, f"The disk at {mount}, which holds {path}, is full. Free some space.")


def replace_file(target: Path, chunks: Iterable[bytes]) -> None:
    """Writes a file under a temporary name and then renames it, so that an interruption leaves the old file intact."""
    target.parent.mkdir(parents=True, exist_ok=True)
    draft = target.with_name(f".{uuid.uuid4().hex}.part")
    try:
        with draft.open("wb") as stream:
            stream.writelines(chunks)
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)
