"""The bounds on every HTTP request: its share of the loop's time, the memory that it holds, and its body."""

import asyncio
import sys
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Literal

from starlette.datastructures import Headers
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from hivelet import limits
from hivelet.base import heap, pacing
from hivelet.base.allowance import MemoryReservation
from hivelet.base.json_size import JsonSize
from hivelet.errors import HiveletError, Reason
from hivelet.protocol.operator import OPERATOR_PATH

_CURRENT: ContextVar["RequestLimits"] = ContextVar("intake")
_FREE_BYTES = 16 * 1024
"""A body or a reply of this size never waits, so cancels and approvals get through in a namespace that is busy."""
_STRANGER_BYTES = 64 * 1024
_GROWTH = 12
"""The memory that a byte of JSON is taken to need, until it has been measured."""
_SILENCE_SECONDS = 60
TRANSFER_BYTES = 2 * limits.PART_BYTES
"""What a file holds on its way up or down."""


class RequestLimits:
    """One request's. A body is taken for ordinary JSON, unless its route says otherwise."""

    def __init__(self, scope: Scope, receive: Receive) -> None:
        self._receive = receive
        declared = Headers(scope=scope).get("content-length", "")
        self._declared = int(declared) if declared.isdecimal() else None
        self._share = ""
        self._in_namespace = False
        self._claims: dict[str, MemoryReservation] = {}
        self._size, self._received, self._ended = JsonSize(), 0, False
        self.kind: Literal["json", "measured", "file"] = "json"
        """The reader of a body that is `measured` checks it, and calls `holds`."""

    @staticmethod
    def present() -> "RequestLimits":
        """That of the request which is being served."""
        return _CURRENT.get()

    async def from_caller(self, name: str) -> None:
        """A caller has its own share until it shows a right in a namespace, so no stranger uses up another's."""
        if not self._in_namespace:
            # A chat UI has one key for many namespaces, and its small requests should not wait behind its large ones.
            self._share = f"caller {name} {'large' if (self._declared or 0) > _FREE_BYTES else 'small'}"
            await pacing.charge_to(self._share)

    async def for_namespace(self, namespace: str) -> None:
        if not self._in_namespace:
            self._in_namespace, self._share = True, namespace
            await pacing.charge_to(namespace)

    def _claim(self, use: Literal["bodies", "replies"]) -> MemoryReservation:
        return self._claims.get(use) or self._claims.setdefault(use, MemoryReservation(self._share, use))

    def holds(self, size: int) -> None:
        """Says what the body needs from now on."""
        if claim := self._claims.get("bodies"):
            claim.resize(size)

    async def will_reply(self, size: int) -> None:
        """Waits for room, before something is read that may be large."""
        if size > _FREE_BYTES:
            await self._claim("replies").take(size)

    def replies(self, size: int) -> None:
        """Says what the reply holds from now on."""
        if size > _FREE_BYTES or "replies" in self._claims:
            self._claim("replies").resize(size)

    async def _make_room(self) -> None:
        expected = self._declared or self._received
        if not self._share and expected > _STRANGER_BYTES:
            raise HiveletError(Reason.TOO_LARGE, f"A request without a token may have {limits.mib(_STRANGER_BYTES)}.")
        if self.kind == "json" and expected > limits.JSON_BODY_BYTES:
            raise HiveletError(Reason.TOO_LARGE, f"This request may have {limits.mib(limits.JSON_BODY_BYTES)}.")
        if expected <= _FREE_BYTES or not self._share:
            return
        if self.kind == "file":
            # An upload may last for minutes, and no message should wait for that.
            if "replies" not in self._claims:
                await self.will_reply(min(2 * (self._declared or TRANSFER_BYTES), TRANSFER_BYTES))
        elif "bodies" not in self._claims:
            await self._claim("bodies").take(min(_GROWTH * (self._declared or limits.HELD_BYTES), limits.HELD_BYTES))

    async def receive(self) -> Message:
        if self._ended:
            return await self._receive()
        await self._make_room()
        try:
            async with asyncio.timeout(_SILENCE_SECONDS):
                message = await self._receive()
        except TimeoutError:
            raise HTTPException(408, f"No more of the body came for {_SILENCE_SECONDS} seconds.") from None
        self._received += len(chunk := message.get("body", b""))
        self._ended = not message.get("more_body")
        await self._make_room()
        if self.kind == "json":
            self._size.add(chunk)
            self._size.check("The request", limits.ENVELOPE_VALUES)
            if self._ended:
                self.holds(self._size.memory)
        await pacing.give_way()
        return message

    def close(self) -> None:
        for claim in self._claims.values():
            claim.resize(0)


@dataclass(frozen=True)
class LimitsMiddleware:
    """The middleware. The operator is no tenant, and never waits behind one."""

    app: ASGIApp

    def __post_init__(self) -> None:
        heap.tune()
        # After each system call, the loop waits this long for a thread that runs Python. The default is 5 ms.
        sys.setswitchinterval(0.0005)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http" or scope["path"].startswith(OPERATOR_PATH):
            return await self.app(scope, receive, send)
        outer = _CURRENT.set(intake := RequestLimits(scope, receive))
        try:
            await pacing.paced(self.app(scope, intake.receive, send))
        except ClientDisconnect:
            pass
        finally:
            intake.close()
            _CURRENT.reset(outer)
