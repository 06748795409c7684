"""Runs the built-in embedding model off the event loop."""

import asyncio
import time
from typing import Any

from hivelet.errors import HiveletError, Reason
from hivelet.gateway.features.embeddings import minilm

_BROKEN_SECONDS = 30


class BuiltInEmbedder:
    """After a failure it fails at once for a while, so that no task waits for another download that will not work."""

    def __init__(self) -> None:
        self._bulk, self._queries = asyncio.Semaphore(1), asyncio.Semaphore(2)
        self._broken, self._broken_until = "", 0.0

    async def embed(self, texts: list[str]) -> Any:
        if time.monotonic() < self._broken_until:
            raise HiveletError(Reason.UNAVAILABLE, self._broken)
        try:
            # One batch at a time, and beside it the queries, which a person waits for.
            async with self._bulk if len(texts) > 1 else self._queries:
                return await asyncio.to_thread(minilm.embed, texts)
        except Exception as error:
            self._broken = f"The built-in embedder cannot be fetched or run: {error}"
            self._broken_until = time.monotonic() + _BROKEN_SECONDS
            raise HiveletError(Reason.UNAVAILABLE, self._broken) from None
