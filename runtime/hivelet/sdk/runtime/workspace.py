"""Keeps a task's folder in sync with the files that the gateway stores, by comparing digests."""

import asyncio
import os
import re
import shutil
import tempfile
import time
import uuid
from collections.abc import AsyncIterator, Generator, Iterator, Mapping
from contextlib import asynccontextmanager, suppress
from pathlib import Path

from hivelet import limits
from hivelet.base.values import digest
from hivelet.errors import HiveletError, Reason
from hivelet.protocol.files import File, FileHasher, FilePart, batches, check_file_count, check_file_size, check_path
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


class Workspace:
    """Manages the folder of one attempt, which the task's code sees as `ctx.files`."""

    def __init__(self, link: Link, lease: Lease, file_bytes: int, parent: Path | None) -> None:
        self._parent = parent
        self._handle = -1
        """A descriptor of this attempt's folder, to tell it apart from a later folder of the same name."""
        self._file_bytes = file_bytes
        self._link = link
        self._lease = lease
        self._root: Path | None = None
        self._stored: dict[str, File] = {}
        self._hashed: dict[str, tuple[tuple[int, int, int], File]] = {}
        self._lock = asyncio.Lock()

    @property
    def root(self) -> Path:
        """The folder, which is created on first use because most tasks have no files.

        Every attempt at a task uses the same path, because steps may return it and pass it on.
        """
        if self._root is None:
            root = Path(self._parent or tempfile.gettempdir(), _folder_name(self._lease.task)).resolve()
            _discard(root)
            root.mkdir(mode=0o700, parents=True)
            self._root, self._handle = root, os.open(root, os.O_RDONLY)
            (self._root / "inputs").mkdir()
            (self._root / "outputs").mkdir()
        return self._root

    async def fetch(self, files: Mapping[str, File]) -> None:
        """Downloads files from the gateway to these paths in the folder."""
        if not files:
            return
        # Each file is assembled outside the workspace, so that a commit never sees half a file.
        with tempfile.TemporaryDirectory(
            prefix="hivelet-fetch-", dir=self.root.parent, ignore_cleanup_errors=True
        ) as scratch:
            for batch in batches(files):
                digests = list({part.digest for part in batch})
                reply = await self._link.request(Download(lease=self._lease, digests=digests), FileContents)
                contents = dict(zip(digests, reply.contents, strict=True))
                async with self._lock:
                    await asyncio.to_thread(_write, self.root, Path(scratch, "growing"), batch, contents)
                    self._stored |= {part.path: files[part.path] for part in batch if part.last}

    @asynccontextmanager
    async def committing(self) -> AsyncIterator[dict[str, File | None]]:
        """Uploads the files that have changed, and yields them for a journal entry. A deleted file maps to None."""
        if self._root is not None:
            async with self._lock:
                changed: dict[str, File | None] = {}
                messages = _grouped(self._scan(changed))
                while contents := await asyncio.to_thread(next, messages, None):
                    await self._link.request(Upload(lease=self._lease, contents=contents), OutcomeReply)
                if changed:
                    yield changed
                    self._stored = {path: file for path, file in {**self._stored, **changed}.items() if file}
                    return
        yield {}

    async def outputs(self) -> dict[str, File]:
        """Uploads any remaining changes, and returns the files in `outputs/`."""
        async with self.committing():
            pass
        found = {
            path.removeprefix("outputs/"): file for path, file in self._stored.items() if path.startswith("outputs/")
        }
        check_file_count(len(found))
        return found

    def _scan(self, changed: dict[str, File | None]) -> Iterator[bytes]:
        """Adds the changed files to `changed`, and yields their new parts.

        Each part is read only once, for both its digest and its upload, because the file may be written in the
        meantime.
        """
        missing = set(self._stored)
        for path, status in _walk(self.root):
            stamp = (status.st_ino, status.st_size, status.st_ctime_ns)
            stored = self._stored.get(path)
            if self._hashed.get(path) != (stamp, stored):
                check_file_size(path, status.st_size, self._file_bytes)
                settled = time.time_ns() - status.st_ctime_ns > _CLOCK_TICK_NS
                try:
                    file = yield from _read(self.root / path, status.st_size, stored)
                except FileNotFoundError:
                    continue
                if settled:
                    self._hashed[path] = (stamp, file)
                if file != stored:
                    changed[path] = file
                    check_file_count(len(changed))
            missing.discard(path)
        changed |= dict.fromkeys(missing)

    async def remove(self) -> None:
        if self._root:
            await asyncio.to_thread(self._remove, self._root)

    def _remove(self, root: Path) -> None:
        with suppress(FileNotFoundError):
            if os.path.samestat(os.fstat(self._handle), root.stat()):
                _discard(root)
        os.close(self._handle)


def _read(path: Path, size: int, stored: File | None) -> Generator[bytes, None, File]:
    hasher, known = FileHasher(), {stored.digest, *stored.parts} if stored else set()
    with path.open("rb") as opened:
        while True:
            if hasher.add(part := opened.read(min(limits.PART_BYTES, size - hasher.size))) not in known:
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


def _write(root: Path, partial_file: Path, batch: list[FilePart], contents: Mapping[str, bytes]) -> None:
    for part in batch:
        with partial_file.open("ab") as opened:
            opened.write(contents[part.digest])
        if part.last:
            (root / part.path).parent.mkdir(parents=True, exist_ok=True)
            partial_file.replace(root / part.path)


def _walk(root: Path) -> Iterator[tuple[str, os.stat_result]]:
    for folder, _, names in os.walk(root):
        for name in names:
            if (file := Path(folder, name)).is_file():
                try:
                    yield check_path(file.relative_to(root).as_posix()), file.stat()
                except ValueError as error:
                    raise HiveletError(Reason.INVALID_OUTPUT, f"Rename a file: {error}.") from None
                except FileNotFoundError:
                    continue
