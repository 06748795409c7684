"""Files travel and are stored in parts, so that no process ever holds a large one."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from hivelet import limits
from hivelet.link.records import File


@dataclass(frozen=True)
class Part:
    path: str
    digest: str
    size: int
    last: bool


def batches(files: Mapping[str, File]) -> Iterator[list[Part]]:
    """The files' parts, in order, in groups that fit one message."""
    batch: list[Part] = []
    room = limits.PART_BYTES
    for path, file in files.items():
        left = file.size
        for digest in file.parts or [file.digest]:
            if (size := min(left, limits.PART_BYTES)) > room:
                yield batch
                batch, room = [], limits.PART_BYTES
            left, room = left - size, room - size
            batch.append(Part(path, digest, size, last=not left))
    if batch:
        yield batch
