"""Stores a run's files. Redis lists each part by its digest, and holds the parts that are not in the bucket."""

import asyncio
import uuid
from collections.abc import AsyncIterable, AsyncIterator, Iterable, Mapping, Sequence

from hivelet import limits
from hivelet.errors import HiveletError, Reason
from hivelet.gateway.storage.bucket import Bucket
from hivelet.gateway.storage.database import Database
from hivelet.gateway.storage.scripts import Script
from hivelet.protocol.files import File, FileHasher, FilePart, batches, check_file_size, digest_of

_SMALL_BYTES = 64 * 1024
_STAGED_MS = 600_000
_AT_ONCE = 8
_CLAIM_MS = 60_000
_EMPTY = digest_of(b"")
_ABSENT = "A file was never stored with this run, or the run has expired."


class FileStore:
    def __init__(self, database: Database, bucket: Bucket | None) -> None:
        self._database = database
        self._bucket = bucket
        self.file_bytes = limits.LARGE_FILE_BYTES if bucket else limits.FILE_BYTES
        self.run_bytes = limits.LARGE_RUN_FILES_BYTES if bucket else limits.RUN_FILES_BYTES

    def run_limit_error(self) -> HiveletError:
        """Returns the error for a run whose files exceed the total limit."""
        message = f"A run's files may have {limits.mib(self.run_bytes)} in all, every version counted."
        return HiveletError(Reason.TOO_LARGE, message)

    async def _write(self, script: Script, tenant: str, run: str, contents: Iterable[bytes], **arguments: int) -> bytes:
        """Writes files about one part at a time, so that they are never copied whole, and Redis can serve others."""
        batch, size = dict[str, bytes](), 0
        for content in contents:
            for start in range(0, len(content) or 1, limits.PART_BYTES):
                part = content[start : start + limits.PART_BYTES]
                if size + len(part) > limits.PART_BYTES:
                    if (status := await self._write_parts(script, tenant, run, batch, **arguments)) != b"ok":
                        return status
                    batch, size = {}, 0
                batch[digest_of(part)], size = part, size + len(part)
        return await self._write_parts(script, tenant, run, batch, **arguments)

    async def _write_parts(
        self, script: Script, tenant: str, run: str, parts: dict[str, bytes], **arguments: int
    ) -> bytes:
        large = {digest: part for digest, part in parts.items() if self._bucket and len(part) > _SMALL_BYTES}
        # Redis is written first, because it enforces the limit and lists the runs to clear from the bucket.
        status: bytes = await self._database.run(
            script,
            tenant,
            *(b"" if digest in large else part for digest, part in parts.items()),
            audit=None,
            run=run,
            parts=[(digest, len(part)) for digest, part in parts.items()],
            bucketed=bool(large),
            **arguments,
        )
        if self._bucket and status == b"ok":
            await asyncio.gather(*(self._bucket.put(f"{tenant}/{run}/{name}", part) for name, part in large.items()))
        return status

    async def stage(self, tenant: str, run: str, contents: Iterable[bytes]) -> bool:
        """Stores files for a run that is about to be submitted. It returns False if the run already exists."""
        return (
            await self._write(
                Script("core/lua/files/stage.lua", admits_work=True), tenant, run, contents, ttl=_STAGED_MS
            )
            == b"ok"
        )

    async def add(self, tenant: str, run: str, contents: Iterable[bytes]) -> None:
        """Stores files with an unfinished run, and raises `TooLarge` if the run's files would exceed their limit."""
        if (
            await self._write(Script("core/lua/files/upload.lua"), tenant, run, contents, limit=self.run_bytes)
            == b"full"
        ):
            raise self.run_limit_error()

    async def parts(self, tenant: str, run: str, digests: Sequence[str]) -> list[bytes]:
        """Reads parts of a run's files, or of those that its conversation and its threads have kept."""

        async def content_of(digest: str, found: list[bytes] | None) -> bytes:
            if found is None:
                raise HiveletError(Reason.NOT_FOUND, _ABSENT)
            stored, source = found
            if stored or digest == _EMPTY:
                return stored
            if self._bucket is None:
                raise HiveletError(Reason.NOT_FOUND, "A file is in a bucket, and the gateway has none. Set `s3` again.")
            return await self._bucket.get(f"{tenant}/{source.decode()}/{digest}")

        # The batch was formed from sizes that a worker reported, so the real sizes are checked while reading.
        wanted, found, size = list(set(digests)), dict[str, bytes](), 0
        stored = (
            await self._database.run(
                Script("core/lua/files/read_parts.lua", max_concurrent=2),
                tenant,
                run=run,
                digests=wanted,
                most=limits.PART_BYTES,
            )
            if wanted
            else []
        )
        if stored == b"large":
            raise HiveletError(Reason.INVALID_OUTPUT, "Some files are larger than their task said.")
        for start in range(0, len(wanted), _AT_ONCE):
            some = slice(start, start + _AT_ONCE)
            contents = await asyncio.gather(*map(content_of, wanted[some], stored[some]))
            if (size := size + sum(map(len, contents))) > limits.PART_BYTES:
                raise HiveletError(Reason.INVALID_OUTPUT, "Some files are larger than their task said.")
            found.update(zip(wanted[some], contents, strict=True))
        return [found[digest] for digest in digests]

    async def read(self, tenant: str, run: str, files: Mapping[str, File]) -> AsyncIterator[tuple[FilePart, bytes]]:
        for batch in batches(files):
            for part, content in zip(
                batch, await self.parts(tenant, run, [each.digest for each in batch]), strict=True
            ):
                if len(content) != part.size:
                    raise HiveletError(Reason.INVALID_OUTPUT, f"`{part.path}` is not the size that its task said.")
                yield part, content

    async def contents(self, tenant: str, run: str, files: Mapping[str, File]) -> dict[str, bytes]:
        found: dict[str, list[bytes]] = {}
        async for part, content in self.read(tenant, run, files):
            found.setdefault(part.path, []).append(content)
        return {path: b"".join(found.pop(path)) for path in list(found)}

    async def receive(self, tenant: str, stream: AsyncIterable[bytes]) -> str:
        """Stores a caller's upload for a future run, and returns the upload's id."""
        staged, hasher, buffer = f"upload-{uuid.uuid4().hex}", FileHasher(), bytearray()

        async def store_part() -> None:
            hasher.add(part := bytes(buffer[: limits.PART_BYTES]))
            del buffer[: limits.PART_BYTES]
            await self.stage(tenant, staged, [part])

        async for chunk in stream:
            buffer += chunk
            check_file_size("The file", hasher.size + len(buffer), self.file_bytes)
            while len(buffer) > limits.PART_BYTES:
                await store_part()
        await store_part()
        id = staged + (file := hasher.file()).digest
        await self._database.write(tenant, "SET", [id], file.model_dump_json(), "PX", _STAGED_MS)
        return id

    async def uploaded(self, tenant: str, upload: str) -> File:
        if stored := await self._database.redis.get(self._database.key(tenant, upload)):
            return File.model_validate_json(stored)
        raise HiveletError(Reason.INVALID_INPUT, "An upload is unknown, or older than ten minutes. Upload it again.")

    async def copy_to_run(self, tenant: str, source: str, files: Iterable[File], run: str) -> None:
        """Copies files from an upload, or from another run, to a run that is about to be submitted."""
        async for _, content in self.read(tenant, source, {file.digest: file for file in files}):
            if not await self.stage(tenant, run, [content]):
                return

    async def claim_expired(self, tenant: str) -> list[str]:
        """Claims and returns expired runs that still have parts in the bucket."""
        found = (
            await self._database.run(Script("core/lua/files/claim_expired.lua"), tenant, claim_ms=_CLAIM_MS)
            if self._bucket
            else []
        )
        return [run.decode() for run in found]

    async def clear(self, tenant: str, run: str = "") -> None:
        """Deletes an expired run's parts from the bucket or, with no `run`, all of a tenant's parts."""
        if self._bucket:
            await self._bucket.clear(f"{tenant}/{run}")
            if run:
                await self._database.write(tenant, "ZREM", ["bucketed"], run)

    async def objects(self, tenant: str) -> AsyncIterator[tuple[str, bytes]]:
        """Yields each object that the tenant has in the bucket, with its name `RUN/DIGEST`."""
        if self._bucket is None:
            return
        async for name in self._bucket.names(tenant):
            try:
                content = await self._bucket.get(name)
            except HiveletError as error:
                # An object is missing if its run has expired since the listing.
                if error.reason != Reason.NOT_FOUND:
                    raise
            else:
                yield name.removeprefix(f"{tenant}/"), content

    async def restore_object(self, tenant: str, name: str, content: bytes) -> None:
        """Restores an object to the bucket, or to Redis if there is none. It skips an object that no run refers to."""
        run, _, digest = name.rpartition("/")
        if not await self._database.redis.hexists(key := self._database.key(tenant, f"files:{run}"), digest):
            return
        if self._bucket:
            await self._bucket.put(f"{tenant}/{name}", content)
        else:
            await self._database.redis.hset(key, digest, content)
