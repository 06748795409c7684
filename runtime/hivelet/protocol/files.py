"""Defines file paths, digests and parts.

A file is sent and stored in parts, so that no process has to hold all of a large one.
"""

import hashlib
import math
import re
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass
from itertools import pairwise
from typing import Annotated, Self

from pydantic import AfterValidator, Field, model_validator

from hivelet import limits
from hivelet.errors import HiveletError, Reason
from hivelet.protocol.base import Record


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
    """Splits an upload's id into the name under which its parts are staged, and the file's digest.

    The id contains both, so that they are still known after the upload has expired.
    """
    found = re.fullmatch(UPLOAD_ID, id)
    assert found
    return found[1], found[2]


def digest_of(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def split(content: bytes) -> list[bytes]:
    return [content[start : start + limits.PART_BYTES] for start in range(0, len(content) or 1, limits.PART_BYTES)]


class File(Record):
    """Identifies a file's content by its digest and size. It does not hold the content."""

    digest: str
    size: int = Field(ge=0)
    parts: list[str] = Field(
        [], max_length=limits.LARGE_FILE_BYTES // limits.PART_BYTES, exclude_if=lambda parts: not parts
    )
    """The digest of each part. The list is empty if the file has only one part."""

    @model_validator(mode="after")
    def _parts_fit(self) -> Self:
        if (len(self.parts) or 1) != (math.ceil(self.size / limits.PART_BYTES) or 1):
            raise ValueError("its parts do not make up its size")
        return self

    @classmethod
    def of(cls, content: bytes) -> "File":
        hasher = FileHasher()
        for part in split(content):
            hasher.add(part)
        return hasher.file()


class FileHasher:
    """Builds a `File` from parts that arrive one at a time."""

    def __init__(self) -> None:
        self._whole = hashlib.sha256()
        self._parts: list[str] = []
        self.size = 0

    def add(self, part: bytes) -> str:
        """Adds the next part, and returns that part's digest."""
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
    """Returns a path that is in both collections, or that would have to be both a file and a folder."""
    # This sort key puts a folder's contents right after the folder's own name.
    paths = sorted({*first, *second}, key=lambda path: path.replace("/", "\0"))
    folders = {path for path, following in pairwise(paths) if following.startswith(f"{path}/")}
    return min((set(first) & set(second)) | folders, default=None)


@dataclass(frozen=True)
class FilePart:
    path: str
    digest: str
    size: int
    last: bool


def batches(files: Mapping[str, File]) -> Iterator[list[FilePart]]:
    """Yields the files' parts in order, in groups that each fit into one message."""
    batch: list[FilePart] = []
    room = limits.PART_BYTES
    for path, file in files.items():
        left = file.size
        for digest in file.parts or [file.digest]:
            if (size := min(left, limits.PART_BYTES)) > room:
                yield batch
                batch, room = [], limits.PART_BYTES
            left, room = left - size, room - size
            batch.append(FilePart(path, digest, size, last=not left))
    if batch:
        yield batch
