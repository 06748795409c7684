"""Keeps a task's folder in sync with the files that the gateway stores, by comparing digests."""

import asyncio
import os
import re
import shutil
import stat
import tempfile
import time
import uuid
from collections.abc import AsyncIterator, Container, Generator, Iterable, Iterator, Mapping
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path

from hivelet import limits
from hivelet.base.values import digest
from hivelet.errors import HiveletError, Reason
from hivelet.protocol.files import (
    File,
    FileHasher,
    FilePart,
    batches,
    check_file_count,
    check_file_size,
    check_path,
    split,
)
from hivelet.protocol.tasks import Lease
from hivelet.protocol.worker.link import FileContents, OutcomeReply
from hivelet.protocol.worker.requests import Download, Upload
from hivelet.sdk.runtime.connection import Link

# A file that is rewritten within one tick of the file system's clock keeps its timestamps, so it is hashed again.
_CLOCK_TICK_NS = 50_000_000
_PREFIX = "hivelet-task-"
_FOLDER = re.compile(f"{_PREFIX}[0-9a-f]{{32}}")


def _folder_name(task: str) -> str:
    return _PREFIX + (task if _FOLDER.fullmatch(_PREFIX + task) else digest(task))


def with_folder_of(task: str, text: str) -> str:
    """Rewrites every path to any task's folder in `text`, so that it points to this task's folder."""
    return _FOLDER.sub(_folder_name(task), text)


def _discard(folder: Path) -> None:
    """Deletes a folder. It is renamed first, so that its name is free at once."""
    with suppress(FileNotFoundError):
        shutil.rmtree(folder.rename(folder.with_name(f"hivelet-old-{uuid.uuid4().hex}")), ignore_errors=True)


_Stamp = tuple[int, int, int, int]


@dataclass
class _Scan:
    """Holds what one pass over the folder has found. It counts only once all its parts are uploaded."""

    changed: dict[str, File | None] = field(default_factory=dict)
    stamps: dict[str, _Stamp] = field(default_factory=dict)
    unsettled: set[str] = field(default_factory=set)
    parts: set[str] = field(default_factory=set)


class Workspace:
    """Manages the folder of one attempt, which the task's code sees as `ctx.files`."""

    def __init__(self, link: Link, lease: Lease, file_bytes: int, parent: Path | None) -> None:
        self._parent = parent
        self._name = _folder_name(lease.task)
        self._handle = -1
        """A descriptor of this attempt's folder, to tell it apart from a later folder of the same name."""
        self._file_bytes = file_bytes
        self._link = link
        self._lease = lease
        self._root: Path | None = None
        self._stored: dict[str, File] = {}
        """The files of the folder, as the gateway has them."""
        self._stamps: dict[str, _Stamp] = {}
        self._unsettled: set[str] = set()
        """The files that were read so soon after a write that another write may have kept their stamps."""
        self._unjournaled: dict[str, File | None] = {}
        """The changes that no journal entry has yet."""
        self._inherited: set[str] = set()
        """The files of earlier turns that the task has not written since."""
        self._sent: set[str] = set()
        """The digests of the parts that this attempt has uploaded."""
        self._lock = asyncio.Lock()

    @property
    def root(self) -> Path:
        """The folder, which is created on first use because most tasks have no files.

        Every attempt at a task uses the same path, because steps may return it and pass it on.
        """
        if self._root is None:
            root = Path(self._parent or tempfile.gettempdir(), self._name).resolve()
            _discard(root)
            root.mkdir(mode=0o700, parents=True)
            self._root, self._handle = root, os.open(root, os.O_RDONLY)
            (self._root / "inputs").mkdir()
            (self._root / "outputs").mkdir()
        return self._root

    def lasting(self, before: "Workspace | None", name: str) -> "Workspace":
        """Returns a workspace whose folder outlasts this attempt, and which goes on from `before`, if there is one."""
        workspace = before or Workspace(self._link, self._lease, self._file_bytes, self._parent)
        workspace._name, workspace._lease, workspace._sent = name, self._lease, set()
        return workspace

    async def _upload(self, parts: Iterator[bytes]) -> None:
        groups = _grouped(parts)
        while contents := await asyncio.to_thread(next, groups, None):
            await self._link.request(Upload(lease=self._lease, contents=contents), OutcomeReply)

    async def store(self, *contents: bytes) -> list[File]:
        """Stores contents with the run's files, without putting them in the folder."""
        files = [File.of(content) for content in contents]
        new = {file.digest: each for file, each in zip(files, contents, strict=True) if file.digest not in self._sent}
        if new:
            await self._upload(part for content in new.values() for part in split(content))
        self._sent.update(new)
        return files

    async def read(self, file: File) -> bytes:
        """Returns the content of one of the run's files."""
        requests = (Download(lease=self._lease, digests=[digest]) for digest in file.parts or [file.digest])
        return b"".join([(await self._link.request(each, FileContents)).contents[0] for each in requests])

    async def restore(self, files: Mapping[str, File | None], inherited: Iterable[str] = ()) -> None:
        """Downloads the files that an attempt starts with. Those in `inherited` are from earlier turns."""
        await self.fetch(files)
        self._unjournaled, self._inherited = {}, set(inherited)

    async def fetch(self, files: Mapping[str, File | None]) -> None:
        """Downloads files from the gateway to these paths in the folder, and deletes those that map to None."""
        if not files:
            return
        async with self._lock:
            for path in (path for path, file in files.items() if file is None):
                await asyncio.to_thread(_delete, self.root / path)
                self._note({path: None})
        wanted = {path: file for path, file in files.items() if file}
        # Each file is assembled outside the workspace, so that a commit never sees half a file.
        with tempfile.TemporaryDirectory(
            prefix="hivelet-fetch-", dir=self.root.parent, ignore_cleanup_errors=True
        ) as scratch:
            for batch in batches(wanted):
                digests = list({part.digest for part in batch})
                reply = await self._link.request(Download(lease=self._lease, digests=digests), FileContents)
                contents = dict(zip(digests, reply.contents, strict=True))
                async with self._lock:
                    stamps = await asyncio.to_thread(_write, self.root, Path(scratch, "growing"), batch, contents)
                    self._stamps |= stamps
                    self._note({path: wanted[path] for path in stamps})

    def _note(self, changes: Mapping[str, File | None]) -> None:
        self._unjournaled |= changes
        self._inherited -= changes.keys()
        for path, file in changes.items():
            if file:
                self._stored[path] = file
            else:
                self._stored.pop(path, None)

    async def _upload_changes(self, refusals: list[str] | None = None) -> None:
        if self._root is None:
            return
        scan = _Scan()
        await self._upload(self._scan(scan, refusals))
        self._note(scan.changed)
        self._stamps |= scan.stamps
        self._unsettled = scan.unsettled
        self._sent |= scan.parts

    @asynccontextmanager
    async def committing(self, refusals: list[str] | None = None) -> AsyncIterator[dict[str, File | None]]:
        """Uploads the files that have changed, and yields them for a journal entry. A deleted file maps to None.

        With `refusals`, links are not followed, and a file that cannot be stored is named there and fails nothing.
        """
        if self._root is not None:
            async with self._lock:
                await self._upload_changes(refusals)
                if self._unjournaled:
                    yield dict(self._unjournaled)
                    self._unjournaled = {}
                    return
        yield {}

    def mark_changed(self, before: Mapping[str, File | None]) -> None:
        """Takes these as the stored versions of their paths, so that the next commit finds the files changed."""
        self._note(before)
        for path in before:
            del self._unjournaled[path]
            self._stamps.pop(path, None)

    async def snapshot(self) -> dict[str, File]:
        """Uploads the files that have changed, and returns all the files by their paths."""
        async with self._lock:
            await self._upload_changes()
            return dict(self._stored)

    @property
    def stored(self) -> Mapping[str, File]:
        """The files as they were at the last upload or download."""
        return self._stored

    @property
    def unjournaled(self) -> dict[str, File | None]:
        return dict(self._unjournaled)

    def outputs(self) -> dict[str, File]:
        """Returns the stored files that the task has written to `outputs/`."""
        own = (path for path in self._stored if path.startswith("outputs/") and path not in self._inherited)
        found = {path.removeprefix("outputs/"): self._stored[path] for path in own}
        check_file_count(len(found))
        return found

    def _scan(self, scan: "_Scan", refusals: list[str] | None) -> Iterator[bytes]:
        """Adds the changed files to `scan`, and yields their new parts.

        Each part is read only once, for both its digest and its upload, because the file may be written in the
        meantime.
        """
        missing = set(self._stored)
        for path, status in _walk(self.root, follow_links=refusals is None):
            stamp, stored = _stamp(status), self._stored.get(path)
            try:
                if stored is None or stamp != self._stamps.get(path) or path in self._unsettled:
                    others = len(self._stored) if refusals is not None and stored is None else 0
                    _check(path, status.st_size, self._file_bytes, others, scan)
                    if time.time_ns() - status.st_ctime_ns <= _CLOCK_TICK_NS:
                        scan.unsettled.add(path)
                    file = yield from _read(self.root / path, status.st_size, self._sent, scan.parts)
                    scan.stamps[path] = stamp
                    # An output that is written again goes back to the caller again, even if it is the same.
                    if file != stored or (path.startswith("outputs/") and stamp != self._stamps.get(path)):
                        scan.changed[path] = file
            except FileNotFoundError:
                continue
            except (HiveletError, PermissionError) as error:
                if refusals is None:
                    raise
                refusals.append(error.message if isinstance(error, HiveletError) else f"`{path}` cannot be read.")
            missing.discard(path)
        scan.changed |= dict.fromkeys(missing)

    async def remove(self) -> None:
        if self._root:
            await asyncio.to_thread(self._remove, self._root)

    def _remove(self, root: Path) -> None:
        with suppress(FileNotFoundError):
            if os.path.samestat(os.fstat(self._handle), root.stat()):
                _discard(root)
        os.close(self._handle)


def _stamp(status: os.stat_result) -> _Stamp:
    return status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns


def _check(path: str, size: int, most: int, others: int, scan: _Scan) -> None:
    """Raises an error if a file cannot be stored. `others` is the number of stored files that count for the limit."""
    try:
        check_path(path)
    except ValueError as error:
        raise HiveletError(Reason.INVALID_OUTPUT, f"Rename a file: {error}.") from None
    check_file_size(path, size, most)
    check_file_count(others + len(scan.changed) + 1)


def _read(path: Path, size: int, sent: Container[str], parts: set[str]) -> Generator[bytes, None, File]:
    """Yields the parts of a file that are neither in `sent` nor in `parts`, and adds their digests to `parts`."""
    hasher = FileHasher()
    with path.open("rb") as opened:
        while True:
            digest = hasher.add(part := opened.read(min(limits.PART_BYTES, size - hasher.size)))
            if digest not in sent and digest not in parts:
                parts.add(digest)
                yield part
            if len(part) < limits.PART_BYTES or hasher.size == size:
                return hasher.file()


def _grouped(parts: Iterator[bytes]) -> Iterator[list[bytes]]:
    group: list[bytes] = []
    size = 0
    for part in parts:
        group.append(part)
        if (size := size + len(part)) >= limits.PART_BYTES:
            yield group
            group, size = [], 0
    if group:
        yield group


def _delete(path: Path) -> None:
    with suppress(FileNotFoundError, NotADirectoryError):
        shutil.rmtree(path) if path.is_dir() and not path.is_symlink() else path.unlink()


def _write(root: Path, partial_file: Path, batch: list[FilePart], contents: Mapping[str, bytes]) -> dict[str, _Stamp]:
    """Appends parts to their files, and returns the stamp of each file that is then complete."""
    stamps = {}
    for part in batch:
        with partial_file.open("ab") as opened:
            opened.write(contents[part.digest])
        if part.last:
            # Whatever stands in the way was a file where there is now a folder, or the other way round.
            target = root / part.path
            for folder in reversed(Path(part.path).parents[:-1]):
                if not (root / folder).is_dir():
                    _delete(root / folder)
                    (root / folder).mkdir()
            with suppress(FileNotFoundError):
                _delete(target) if target.is_dir() else shutil.copymode(target, partial_file)
            # The file is dated back, so that even a write within the same tick of the clock changes its stamp.
            os.utime(partial_file, ns=(time.time_ns() - _CLOCK_TICK_NS,) * 2)
            stamps[part.path] = _stamp(partial_file.replace(target).stat())
    return stamps


def _walk(root: Path, *, follow_links: bool) -> Iterator[tuple[str, os.stat_result]]:
    """Yields the regular files below a folder. A link in `outputs/` always counts as the file that it points to."""
    for folder, _, names in os.walk(root):
        inside = Path(folder).relative_to(root).as_posix()
        for name in names:
            path = name if inside == "." else f"{inside}/{name}"
            with suppress(OSError):
                status = os.stat(f"{folder}/{name}", follow_symlinks=follow_links or path.startswith("outputs/"))
                if stat.S_ISREG(status.st_mode):
                    yield path, status
