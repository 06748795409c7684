"""Computes the digests of a caller's files."""

import asyncio
from collections.abc import Mapping

from hivelet import limits
from hivelet.protocol.files import File


async def files_of(contents: Mapping[str, bytes]) -> dict[str, File]:
    def files() -> dict[str, File]:
        return {path: File.of(content) for path, content in contents.items()}

    # Hashing releases the GIL, so hashing in a thread does not block the event loop.
    return await asyncio.to_thread(files) if sum(map(len, contents.values())) > limits.MIB else files()


def digests_of(files: Mapping[str, File]) -> dict[str, str]:
    return {path: file.digest for path, file in files.items()}
