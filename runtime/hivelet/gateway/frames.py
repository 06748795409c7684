"""The bounds on what a worker sends over its link. A zombie runs a model's code, so any frame may be hostile.

The link is never left unread for long, since heartbeats come the same way. A request for which the namespace has no
room is refused with `BUSY`, and the worker sends it again.
"""

import asyncio
import re
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager

from hivelet import json_pieces, limits
from hivelet.allowance import Claim
from hivelet.errors import HiveletError, Reason
from hivelet.gateway.identity import WorkerIdentity
from hivelet.json_size import JsonSize
from hivelet.link import messages as m
from hivelet.link.records import Failure
from hivelet.pacing import give_way
from hivelet.resources.seats import Role
from hivelet.values import Json, check_json, has_more_values
from hivelet.verbatim import joined

_REQUEST = re.compile(r'\{"op":\s?"request",\s?"id":\s?(-?[0-9]{1,18}),')
_VALUES = (("outcome", "value"), ("job", "input"), ("args",), ("value",), ("data",))
"""Where a request has a user's value, which is checked as a whole and not field by field."""
_SMALL_BYTES = 16 * 1024
_FREE_REQUESTS = 64
"""So many small requests always pass, so that a worker can end its tasks while its namespace is busy."""
_REQUEST_BYTES = 12 * 1024
"""What an open request holds besides its frame."""
_CHUNK_CHARACTERS = 256 * 1024
_HEARTBEATS_A_SECOND = 20
_ZOMBIE_LINKS = 4
_links = Counter[WorkerIdentity]()


class Misbehaves(Exception):
    """No worker that keeps the protocol does this, so the link is closed."""


@contextmanager
def counted(identity: WorkerIdentity) -> Iterator[None]:
    """Each link can hold a whole frame before anything has been read from it."""
    if identity.seat.role is Role.ZOMBIE and _links[identity] >= _ZOMBIE_LINKS:
        raise Misbehaves(f"A zombie may have {_ZOMBIE_LINKS} links.")
    _links[identity] += 1
    try:
        yield
    finally:
        _links[identity] -= 1
        if not _links[identity]:
            del _links[identity]


def _refusal(id: int, reason: str, message: str) -> m.Reply:
    return m.Reply(id=id, body=m.Refusal(error=Failure.of(reason, message)))


def busy(id: int) -> m.Reply:
    return _refusal(id, m.BUSY, "The namespace's workers have too much open at this gateway. Send the request again.")


async def _measured(frame: str) -> JsonSize:
    size = JsonSize()
    for start in range(0, len(frame), _CHUNK_CHARACTERS):
        size.add(frame[start : start + _CHUNK_CHARACTERS].encode())
        # A prompt may be longer than a value, since it is text.
        if size.values > limits.ENVELOPE_VALUES:
            size.check("A request to the gateway")
        await give_way()
    return size


async def _parsed(frame: str) -> m.Upward:
    """Parses a large frame in steps."""
    try:
        given = await json_pieces.parse(frame.encode())
    except ValueError:
        raise Misbehaves("A frame is not JSON.") from None
    await give_way()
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
        await give_way()
    return m.UPWARD.validate_python(given)


class Frames:
    """One link's."""

    def __init__(self, namespace: str) -> None:
        self._namespace = namespace
        self._open: dict[int, Claim] = {}
        self._waiting: set[int] = set()
        self._second, self._heartbeats = 0, 0

    async def read(self, frame: str) -> m.Upward | m.Reply:
        """Gives the message, or the reply that refuses it. Call `close` for each request that it gives."""
        await give_way()
        if len(frame) <= _SMALL_BYTES:
            return await self._admitted(m.UPWARD.validate_json(frame), len(frame))
        if not (found := _REQUEST.match(frame)):
            if len(frame) > limits.ENVELOPE_BYTES // 16:
                raise Misbehaves("Only a request may be large.")
            return await self._admitted(m.UPWARD.validate_json(frame), len(frame))
        id, claim = int(found[1]), Claim(self._namespace, "frames")
        # Once before it is measured, so that a refusal costs nothing.
        if id in self._open or not claim.take_now(3 * len(frame)):
            return busy(id)
        try:
            size = await _measured(frame)
            if not claim.take_now(size.memory):
                return busy(id)
            message = await _parsed(frame)
            await give_way()
            if not (isinstance(message, m.Request) and message.id == id):
                raise Misbehaves("A frame has two ids.")
            self._open[id] = claim
            return message
        except HiveletError as error:
            return _refusal(id, error.reason, error.message)
        finally:
            if id not in self._open:
                claim.resize(0)

    async def _admitted(self, message: m.Upward, length: int) -> m.Upward | m.Reply:
        if isinstance(message, m.Heartbeat):
            second = int(time.monotonic())
            self._second, self._heartbeats = second, self._heartbeats + 1 if second == self._second else 1
            if self._heartbeats > _HEARTBEATS_A_SECOND:
                await asyncio.sleep(1 / _HEARTBEATS_A_SECOND)
        elif isinstance(message, m.Request):
            claim, large = Claim(self._namespace, "frames"), isinstance(message.body, m.Download)
            size = 3 * limits.PART_BYTES if large else _REQUEST_BYTES + 8 * length
            free = len(self._open) - len(self._waiting) < _FREE_REQUESTS and not large
            if message.id in self._open or not (free or claim.take_now(size)):
                return busy(message.id)
            self._open[message.id] = claim
        return message

    def waits(self, id: int) -> None:
        """Raises `BUSY` if there is no room to keep a request that waits for a child, a person, an event or a timer."""
        if id in self._open and id not in self._waiting:
            held, claim = self._open[id], Claim(self._namespace, "waits")
            if not claim.take_now(held.size or _REQUEST_BYTES + _SMALL_BYTES):
                raise HiveletError(m.BUSY, "The namespace's workers wait for too much at this gateway. Ask again.")
            held.resize(0)
            self._open[id] = claim
            self._waiting.add(id)

    async def written(self, reply: m.Reply) -> bytes:
        """A large reply is held until the worker has read it, so it needs room too."""
        await give_way()
        frame = joined(reply.__pydantic_serializer__.to_json(reply))
        if len(frame) > _SMALL_BYTES and (held := self._open.get(reply.id)):
            held.resize(0)
            self._open[reply.id] = claim = Claim(self._namespace, "frames")
            if isinstance(reply.body, m.Taken):
                # The tasks are the worker's already, and asking again would give it others.
                claim.resize(3 * len(frame))
            elif not claim.take_now(3 * len(frame)):
                return busy(reply.id).model_dump_json().encode()
        await give_way()
        return frame

    def close(self, id: int) -> None:
        self._waiting.discard(id)
        if claim := self._open.pop(id, None):
            claim.resize(0)
