"""Limits what a worker may send over its link. A zombie runs a model's code, so any frame may be hostile.

The link is never left unread for long, because heartbeats arrive on it too. So a request for which the namespace has no
memory left does not wait. It is refused with `BUSY`, and the worker sends it again.
"""

import asyncio
import re
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

from hivelet import limits
from hivelet.base.allowance import MemoryReservation
from hivelet.base.json import pieces as json_pieces
from hivelet.base.json.verbatim import joined
from hivelet.base.json_size import JsonSize
from hivelet.base.pacing import yield_if_slow
from hivelet.base.values import Json, check_json, has_more_values
from hivelet.errors import HiveletError, Reason
from hivelet.gateway.auth.identity import WorkerIdentity
from hivelet.protocol.journal import Failure
from hivelet.protocol.worker.large_requests import FIRST_FRAME, SMALL_BYTES
from hivelet.protocol.worker.link import (
    BUSY,
    WORKER_MESSAGE,
    ClaimedTasks,
    Heartbeat,
    LinkReply,
    LinkRequest,
    Refusal,
    WorkerMessage,
)
from hivelet.protocol.worker.requests import Download
from hivelet.resources.pools import Role

_HEARTBEAT = re.compile(r'\{"op":\s?"heartbeat"')
_VALUES = (("outcome", "value"), ("task_input", "input"), ("args",), ("value",), ("data",))
"""The paths at which a request holds a user's value, which is checked as a whole and not field by field."""
_FREE_REQUESTS = 64
"""How many small requests always pass, so that a worker can end its tasks while its namespace is busy."""
_REQUEST_BYTES, _WAIT_BYTES = 32 * 1024, 12 * 1024
"""The overhead that is charged for an active and for a waiting request. An active one also costs CPU time."""
_NO_ROOM = "The namespace's workers have too much open at this gateway. Send the request again."
_HEARTBEATS_A_SECOND = 20
_ZOMBIE_LINKS, _WORKER_LINKS = 4, 64
_links = Counter[WorkerIdentity]()


class ProtocolViolation(Exception):
    """Signals something that no correct worker does, so the link is closed."""


@contextmanager
def counted(identity: WorkerIdentity) -> Iterator[None]:
    """Limits how many links a worker has open, because each can buffer a whole frame before any of it is read."""
    if _links[identity] >= (most := _ZOMBIE_LINKS if identity.pool.role is Role.ZOMBIE else _WORKER_LINKS):
        raise ProtocolViolation(f"This worker may have {most} links.")
    _links[identity] += 1
    try:
        yield
    finally:
        _links[identity] -= 1
        if not _links[identity]:
            del _links[identity]


def _refusal(id: int, reason: str, message: str) -> LinkReply:
    return LinkReply(id=id, body=Refusal(error=Failure.of(reason, message)))


def busy(id: int) -> LinkReply:
    return _refusal(id, BUSY, _NO_ROOM)


@dataclass
class _Arriving:
    """Collects the frames of a large request, and measures the request as they arrive."""

    id: int
    missing: int
    reservation: MemoryReservation
    pieces: list[bytes] | None = field(default_factory=list)
    """The frames so far, or None once the request has been refused."""
    size: JsonSize = field(default_factory=JsonSize)

    def drop(self) -> None:
        self.pieces = None
        self.reservation.resize(0)


async def _parsed(text: bytes) -> WorkerMessage:
    """Parses a large request in steps."""
    try:
        given = await json_pieces.parse(text)
    except ValueError:
        raise ProtocolViolation("A request is not JSON.") from None
    await yield_if_slow()
    taken: list[tuple[Json, str, Json]] = []
    for *path, name in _VALUES:
        holder = given
        for key in ("body", *path):
            holder = holder.get(key) if isinstance(holder, dict) else None
        if isinstance(holder, dict) and name in holder:
            taken.append((holder, name, holder.pop(name)))
    if has_more_values(given, limits.ENVELOPE_VALUES):
        message = f"A plan, a prompt or a list of tools may have {limits.ENVELOPE_VALUES:,} JSON values."
        raise HiveletError(Reason.TOO_LARGE, f"{message} Pass large data as an input or a file.")
    for holder, name, value in taken:
        holder[name] = check_json(value, "A value")
        await yield_if_slow()
    return WORKER_MESSAGE.validate_python(given)


class Frames:
    """Reads and writes the frames of one link, and accounts for the memory of its open requests."""

    def __init__(self, namespace: str) -> None:
        self._namespace = namespace
        self._open: dict[int, MemoryReservation] = {}
        self._waiting: set[int] = set()
        self._arriving: _Arriving | None = None
        self._second, self._heartbeats = 0, 0

    async def read(self, frame: str | bytes) -> WorkerMessage | LinkReply | None:
        """Returns the frame's message, a reply that refuses it, or None while a large request is incomplete.

        Call `close` for each request that it returns.
        """
        await yield_if_slow()
        if isinstance(frame, str):
            if len(frame) > SMALL_BYTES and not _HEARTBEAT.match(frame):
                raise ProtocolViolation("A large request comes in binary frames.")
            return await self._admitted(WORKER_MESSAGE.validate_json(frame), len(frame))
        first = self._arriving is None
        if self._arriving is None:
            if not (found := FIRST_FRAME.match(frame)):
                raise ProtocolViolation("A binary frame belongs to no request.")
            self._arriving = _Arriving(
                int(found["id"]), int(found["length"]), MemoryReservation(self._namespace, "frames")
            )
            frame = found["start"]
        arriving = self._arriving
        try:
            return await self._add(arriving, frame, first=first)
        except HiveletError as error:
            arriving.drop()
            return _refusal(arriving.id, error.reason, error.message)
        finally:
            if arriving.missing == 0:
                self._arriving = None

    async def _add(self, arriving: _Arriving, frame: bytes, *, first: bool) -> LinkRequest | None:
        length, arriving.missing = arriving.missing, arriving.missing - len(frame)
        if arriving.missing < 0:
            raise ProtocolViolation("A request is longer than it said.")
        if first and length > limits.LINK_REQUEST_BYTES:
            raise HiveletError(Reason.TOO_LARGE, f"A request may have {limits.mib(limits.LINK_REQUEST_BYTES)}.")
        if first and not arriving.reservation.take_now(3 * length):
            raise HiveletError(BUSY, _NO_ROOM)
        if arriving.pieces is None:
            return None
        arriving.pieces.append(frame)
        arriving.size.add(frame)
        # A prompt may be longer than a value, since it is text.
        if arriving.size.values > limits.ENVELOPE_VALUES:
            arriving.size.check("A request to the gateway")
        if arriving.missing:
            return None
        if arriving.id in self._open or not arriving.reservation.take_now(arriving.size.memory):
            raise HiveletError(BUSY, _NO_ROOM)
        text, arriving.pieces = b"".join(arriving.pieces), None
        try:
            message = await _parsed(text)
            await yield_if_slow()
            if not (isinstance(message, LinkRequest) and message.id == arriving.id):
                raise ProtocolViolation("A request has two ids.")
        except BaseException:
            arriving.drop()
            raise
        self._open[message.id] = arriving.reservation
        return message

    def end(self) -> None:
        """Releases the memory of an incomplete request. Call it when the link has closed."""
        if self._arriving:
            self._arriving.drop()

    async def _admitted(self, message: WorkerMessage, length: int) -> WorkerMessage | LinkReply:
        if isinstance(message, Heartbeat):
            second = int(time.monotonic())
            self._second, self._heartbeats = second, self._heartbeats + 1 if second == self._second else 1
            if self._heartbeats > _HEARTBEATS_A_SECOND:
                await asyncio.sleep(1 / _HEARTBEATS_A_SECOND)
        elif isinstance(message, LinkRequest):
            reservation, large = MemoryReservation(self._namespace, "frames"), isinstance(message.body, Download)
            size = 3 * limits.PART_BYTES if large else _REQUEST_BYTES + 8 * length
            free = len(self._open) - len(self._waiting) < _FREE_REQUESTS and not large
            if message.id in self._open or not (free or reservation.take_now(size)):
                return busy(message.id)
            self._open[message.id] = reservation
        return message

    def mark_waiting(self, id: int) -> None:
        """Marks a request as waiting for a child, a person, an event or a timer.

        It raises `BUSY` if there is no room.
        """
        if id in self._open and id not in self._waiting:
            held, reservation = self._open[id], MemoryReservation(self._namespace, "waits")
            if not reservation.take_now(
                _WAIT_BYTES + (max(held.size - _REQUEST_BYTES, 0) if held.size else SMALL_BYTES)
            ):
                raise HiveletError(BUSY, "The namespace's workers wait for too much at this gateway. Ask again.")
            held.resize(0)
            self._open[id] = reservation
            self._waiting.add(id)

    async def encode_reply(self, reply: LinkReply) -> bytes:
        """Returns a reply's frame.

        A large frame is held until the worker has read it, so it needs a reservation too.
        """
        await yield_if_slow()
        frame = joined(reply.__pydantic_serializer__.to_json(reply))
        if len(frame) > SMALL_BYTES and (held := self._open.get(reply.id)):
            held.resize(0)
            self._open[reply.id] = reservation = MemoryReservation(self._namespace, "frames")
            if isinstance(reply.body, ClaimedTasks):
                # This reply is never refused: the worker has the leases already, and a new request would claim others.
                reservation.resize(3 * len(frame))
            elif not reservation.take_now(3 * len(frame)):
                return busy(reply.id).model_dump_json().encode()
        await yield_if_slow()
        return frame

    def close(self, id: int) -> None:
        """Releases the memory of a request that has been answered or abandoned."""
        self._waiting.discard(id)
        if reservation := self._open.pop(id, None):
            reservation.resize(0)
