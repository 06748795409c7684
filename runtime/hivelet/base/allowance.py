"""Limits the memory that one namespace's requests may hold in this gateway at a time."""

import asyncio
import math
from collections import deque
from typing import ClassVar, Literal
from weakref import WeakValueDictionary

from hivelet import limits
from hivelet.base import heap
from hivelet.base.pacing import current_share
from hivelet.errors import HiveletError, Reason

Use = Literal["bodies", "replies", "frames", "waits", "outside", "files", "prompts"]
"""What the memory is used for. `outside` is for replies from external models, servers and agents, and
`prompts` for the files in model calls.

Each use has its own allowance, because a request that holds one may wait for a request that needs another.
"""
_SMALL_REPLY_BYTES, _COPIES = 256 * 1024, 8
_SECONDS_A_BYTE = 0.02 / limits.MIB
_WAIT_SECONDS = 30
_MOST_WAITING = {"bodies": 100, "replies": 2_000}
"""How many requests may wait, by use. A waiting request with an unread body still fills the server's buffer."""


class _Allowance:
    known: ClassVar[WeakValueDictionary[tuple[int, str, Use], "_Allowance"]] = WeakValueDictionary()

    def __init__(self) -> None:
        self.held = 0
        self.waiting: deque[tuple[MemoryReservation, int, asyncio.Future[None]]] = deque()

    def fits(self, size: int) -> bool:
        """Returns whether there is room.

        A request that needs the whole allowance need not wait for a few small ones.
        """
        return self.held + size <= limits.HELD_BYTES or self.held <= limits.HELD_BYTES // 4

    def wake(self) -> None:
        while self.waiting and (self.waiting[0][2].done() or self.fits(self.waiting[0][1])):
            reservation, size, turn = self.waiting.popleft()
            if not turn.done():
                self.held, reservation.size = self.held + size, size
                turn.set_result(None)


class MemoryReservation:
    """Tracks the memory that one request holds, out of its namespace's allowance."""

    def __init__(self, share: str, use: Use) -> None:
        self._loop = asyncio.get_running_loop()
        key = (id(self._loop), share, use)
        self._allowance = _Allowance.known.get(key) or _Allowance.known.setdefault(key, _Allowance())
        self._use = use
        self.size = 0

    def resize(self, size: int) -> None:
        """Sets the size without waiting. Use it for memory that is already in use, or that has been freed."""
        if self.size - size > limits.VALUE_BYTES:
            self._loop.call_soon(heap.collect)
        self._allowance.held += size - self.size
        self.size = size
        self._allowance.wake()

    def take_now(self, size: int) -> bool:
        """Releases what was held, and reserves `size` if there is room. Returns whether there was."""
        self.resize(0)
        if fits := not self._allowance.waiting and self._allowance.fits(size):
            self.resize(size)
        return fits

    async def take(self, size: int) -> None:
        """Waits until there is room, and reserves `size`. A caller's request gets `RateLimited` if it cannot wait."""
        if self.take_now(size):
            return
        waiting = self._allowance.waiting
        if len(waiting) < _MOST_WAITING.get(self._use, math.inf):
            waiting.append((self, size, turn := asyncio.get_running_loop().create_future()))
            try:
                await asyncio.wait([turn], timeout=_WAIT_SECONDS if self._use in _MOST_WAITING else None)
            finally:
                turn.cancel()
                self._allowance.wake()
            if not turn.cancelled():
                return
        raise HiveletError(
            Reason.RATE_LIMITED, "Too many large requests are open in this namespace. Try again shortly."
        )


class ExternalReply:
    """Makes a namespace's large replies from models and servers take turns.

    The libraries that parse such a reply copy it several times.
    """

    def __init__(self, declared: int | None) -> None:
        self._declared, self._size = declared, 0
        self._reservation = MemoryReservation(current_share(), "outside")

    async def add(self, piece: bytes) -> None:
        self._size += len(piece)
        if self._size > _SMALL_REPLY_BYTES and not self._reservation.size:
            await self._reservation.take(min(_COPIES * (self._declared or limits.HELD_BYTES), limits.HELD_BYTES))

    def close(self) -> None:
        """Releases the memory. Call it at the end of the reply, or at the end of each event in a stream."""
        if self._reservation.size:
            # The reply has yet to be parsed, so the memory stays reserved for about as long as parsing takes.
            asyncio.get_running_loop().call_later(self._size * _SECONDS_A_BYTE, self._reservation.resize, 0)
            self._reservation = MemoryReservation(current_share(), "outside")
        self._size = 0
