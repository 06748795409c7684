"""Runs the built-in embedding model off the event loop."""

import asyncio
import time
from typing import Any

from hivelet.errors import HiveletError, Reason
from hivelet.gateway.features.embeddings import minilm

_COOLDOWN_SECONDS = 30


class BuiltInEmbedder:
    """Embeds texts with the built-in model, in a thread.

    After a failure, every call fails immediately for 30 seconds, so that no task waits for another download that will
    not work.
    """

    def __init__(self) -> None:
        self._bulk, self._queries = asyncio.Semaphore(1), asyncio.Semaphore(2)
        self._failure, self._cooldown_until = "", 0.0

    async def embed(self, texts: list[str]) -> Any:
        if time.monotonic() < self._cooldown_until:
            raise HiveletError(Reason.UNAVAILABLE, self._failure)
        try:
            # Only one batch runs at a time. Single queries have their own slots, because a person waits for them.
            async with self._bulk if len(texts) > 1 else self._queries:
                return await asyncio.to_thread(minilm.embed, texts)
        except Exception as error:
            self._failure = f"The built-in embedder cannot be fetched or run: {error}"
            self._cooldown_until = time.monotonic() + _COOLDOWN_SECONDS
            raise HiveletError(Reason.UNAVAILABLE, self._failure) from None
