"""Limits how many calls a namespace has open at a model, for a server that would only queue them."""

import asyncio
from collections import Counter, deque
from collections.abc import Iterator
from contextlib import contextmanager

from hivelet.resources.kinds.profile import ProfileSpec

_OLLAMA_CALLS = 32
_RECHECK_SECONDS = 5
Key = tuple[str, str]
"""A tenant, and the name of a profile."""


class CallSlots:
    def __init__(self) -> None:
        self._open = Counter[Key]()
        self._waiting: dict[Key, deque[asyncio.Future[None]]] = {}

    def is_full(self, key: Key, profile: ProfileSpec) -> bool:
        most = profile.max_calls or (_OLLAMA_CALLS if profile.model.name.startswith("ollama") else None)
        return most is not None and self._open[key] >= most

    @contextmanager
    def taken(self, key: Key) -> Iterator[None]:
        self._open[key] += 1
        try:
            yield
        finally:
            self._open[key] -= 1
            if not self._open[key]:
                del self._open[key]
            if waiting := self._waiting.get(key):
                waiting.popleft().set_result(None)

    async def wait(self, key: Key) -> None:
        """Returns when a slot may be free. It takes none, because the rules must be checked again after a wait."""
        waiting = self._waiting.setdefault(key, deque())
        waiting.append(turn := asyncio.get_running_loop().create_future())
        try:
            await asyncio.wait([turn], timeout=_RECHECK_SECONDS)
        finally:
            if not turn.done():
                waiting.remove(turn)
            if not waiting and self._waiting.get(key) is waiting:
                del self._waiting[key]
