"""A task's folder, kept in step with the gateway by digest."""

import asyncio
import os
import shutil
import tempfile
import time
from collections.abc import AsyncIterator, Iterator, Mapping
from contextlib import asynccontextmanager
from pathlib import Path

from hivelet import limits
from hivelet.errors import HiveletError, Reason
from hivelet.link import messages as m
from hivelet.link.records import File, Lease, check_file_count, check_file_size, check_path
from hivelet.sdk.connection import Link

# A file that is rewritten within one tick of the file system's clock keeps its times.
_CLOCK_TICK_NS = 50_000_000


def _batches(files: Mapping[str, File]) -> Iterator[dict[str, list[str]]]:
    """Groups of contents that fit one message, each digest with its paths."""
    paths: dict[str, list[str]] = {}
    for path, file in files.items():
        paths.setdefault(file.digest, []).append(path)
    batch: dict[str, list[str]] = {}
    size = 0
    for digest, same in paths.items():
        if batch and size + files[same[0]].size > limits.FILE_BATCH_BYTES:
            yield batch
            batch, size = {}, 0
        batch[digest] = same
        size += files[same[0]].size
    if batch:
        yield batch


class Workspace:
    def __init__(self, link: Link, lease: Lease) -> None:
        self._link = link
        self._lease = lease
        self._root: Path | None = None
        self._stored: dict[str, File] = {}
        self._hashed: dict[str, tuple[tuple[int, int, int], File]] = {}
        self._lock = asyncio.Lock()

    @property
    def root(self) -> Path:
        """Made on first use: most tasks have no files."""
        if self._root is None:
            self._root = Path(tempfile.mkdtemp(prefix="hivelet-task-")).resolve()
            (self._root / "inputs").mkdir()
            (self._root / "outputs").mkdir()
        return self._root

    def paths(self) -> list[str]:
        return sorted(self._stored)

    async def fetch(self, files: Mapping[str, File]) -> None:
        for batch in _batches(files):
            reply = await self._link.request(m.Download(lease=self._lease, digests=list(batch)), m.Contents)
            async with self._lock:
                for paths, content in zip(batch.values(), reply.contents, strict=True):
                    for path in paths:
                        await asyncio.to_thread(_write, self.root / path, content)
                        self._stored[path] = files[path]

    @asynccontextmanager
    async def committing(self) -> AsyncIterator[dict[str, File | None]]:
        """Uploads what has changed, and yields it for the journal."""
        if self._root is not None:
            async with self._lock:
                changed, contents = await asyncio.to_thread(self._scan)
                if changed:
                    for batch in _batches({path: file for path, file in changed.items() if file}):
                        upload = m.Upload(lease=self._lease, contents=[contents[digest] for digest in batch])
                        await self._link.request(upload, m.Answer)
                    yield changed
                    self._stored = {path: file for path, file in {**self._stored, **changed}.items() if file}
                    return
        yield {}

    async def outputs(self) -> dict[str, File]:
        async with self.committing():
            pass
        found = {
            path.removeprefix("outputs/"): file for path, file in self._stored.items() if path.startswith("outputs/")
        }
        check_file_count(len(found))
        return found

    def _scan(self) -> tuple[dict[str, File | None], dict[str, bytes]]:
        changed: dict[str, File | None] = dict.fromkeys(self._stored)
        contents: dict[str, bytes] = {}
        pending = 0
        for path, status in _walk(self.root):
            stamp = (status.st_ino, status.st_size, status.st_ctime_ns)
            known, stored = self._hashed.get(path), self._stored.get(path)
            if known == (stamp, stored):
                del changed[path]
                continue
            check_file_size(path, status.st_size)
            settled = time.time_ns() - status.st_ctime_ns > _CLOCK_TICK_NS
            try:
                content = (self.root / path).read_bytes()
            except FileNotFoundError:
                continue
            file = File.of(content)
            if settled:
                self._hashed[path] = (stamp, file)
            if file == stored:
                del changed[path]
                continue
            changed[path], contents[file.digest] = file, content
            check_file_count(len(contents))
            if (pending := pending + file.size) > limits.RUN_FILES_BYTES:
                raise HiveletError(Reason.TOO_LARGE, f"A run's files may have {limits.mib(limits.RUN_FILES_BYTES)}.")
        return changed, contents

    async def remove(self) -> None:
        if self._root:
            await asyncio.to_thread(shutil.rmtree, self._root, ignore_errors=True)


def _write(path: Path, content: bytes) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content)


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
