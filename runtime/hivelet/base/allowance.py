"""The memory that a namespace's requests may hold in this gateway at one time."""

import asyncio
import math
from collections import deque
from typing import ClassVar, Literal
from weakref import WeakValueDictionary

from hivelet import limits
from hivelet.base import heap
from hivelet.base.pacing import present_share
from hivelet.errors import HiveletError, Reason

Use = Literal["bodies", "replies", "frames", "waits", "outside", "files"]
"""Each has its own allowance, since a request that holds one may wait for a request that needs another."""
_SMALL_REPLY_BYTES, _COPIES = 256 * 1024, 8
_SECONDS_A_BYTE = 0.02 / limits.MIB
_WAIT_SECONDS = 30
_WAITING = {"bodies": 100, "replies": 2_000}
"""A request that waits with its body unread still fills the server's buffer."""


class _Allowance:
    known: ClassVar[WeakValueDictionary[tuple[int, str, Use], "_Allowance"]] = WeakValueDictionary()

    def __init__(self) -> None:
        self.held = 0
        self.waiting: deque[tuple[MemoryReservation, int, asyncio.Future[None]]] = deque()

    def fits(self, size: int) -> bool:
        """A request that needs all of it does not wait for the last small ones to end."""
        return self.held + size <= limits.HELD_BYTES or self.held <= limits.HELD_BYTES // 4

    def wake(self) -> None:
        while self.waiting and (self.waiting[0][2].done() or self.fits(self.waiting[0][1])):
            claim, size, turn = self.waiting.popleft()
            if not turn.done():
                self.held, claim.size = self.held + size, size
                turn.set_result(None)


class MemoryReservation:
    """What one request holds."""

    def __init__(self, share: str, use: Use) -> None:
        self._loop = asyncio.get_running_loop()
        key = (id(self._loop), share, use)
        self._allowance = _Allowance.known.get(key) or _Allowance.known.setdefault(key, _Allowance())
        self._use = use
        self.size = 0

    def resize(self, size: int) -> None:
        """For memory that is in use already, or no longer."""
        if self.size - size > limits.VALUE_BYTES:
            self._loop.call_soon(heap.collect)
        self._allowance.held += size - self.size
        self.size = size
        self._allowance.wake()

    def take_now(self, size: int) -> bool:
        """Holds `size` in place of what it held, if there is room."""
        self.resize(0)
        if fits := not self._allowance.waiting and self._allowance.fits(size):
            self.resize(size)
        return fits

    async def take(self, size: int) -> None:
        """Waits its turn. For a caller's request it raises `RateLimited` after a while."""
        if self.take_now(size):
            return
        waiting = self._allowance.waiting
        if len(waiting) < _WAITING.get(self._use, math.inf):
            waiting.append((self, size, turn := asyncio.get_running_loop().create_future()))
            try:
                await asyncio.wait([turn], timeout=_WAIT_SECONDS if self._use in _WAITING else None)
            finally:
                turn.cancel()
                self._allowance.wake()
            if not turn.cancelled():
                return
        raise HiveletError(
            Reason.RATE_LIMITED, "Too many large requests are open in this namespace. Try again shortly."
        )


class ExternalReply:
    """Makes a namespace's large replies from models and servers take turns. Their libraries copy each several times."""

    def __init__(self, declared: int | None) -> None:
        self._declared, self._size = declared, 0
        self._claim = MemoryReservation(present_share(), "outside")

    async def add(self, piece: bytes) -> None:
        self._size += len(piece)
        if self._size > _SMALL_REPLY_BYTES and not self._claim.size:
            await self._claim.take(min(_COPIES * (self._declared or limits.HELD_BYTES), limits.HELD_BYTES))

    def close(self) -> None:
        """At its end, or at that of an event in a stream."""
        if self._claim.size:
            # The reply is parsed only now, which takes about this long.
            asyncio.get_running_loop().call_later(self._size * _SECONDS_A_BYTE, self._claim.resize, 0)
            self._claim = MemoryReservation(present_share(), "outside")
        self._size = 0
