"""Implements the worker's end of the link to the gateway. It reconnects, and resends unanswered requests."""

import asyncio
import itertools
import json
import logging
import math
import random
import ssl
import sys
import time
import uuid
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

from websockets.asyncio.client import ClientConnection, connect
from websockets.exceptions import ConnectionClosed, WebSocketException

from hivelet import limits
from hivelet.errors import HiveletError, Reason
from hivelet.protocol.tasks import Lease
from hivelet.protocol.worker.large_requests import SMALL_BYTES, large_request_frames
from hivelet.protocol.worker.link import (
    BUSY,
    GATEWAY_MESSAGE,
    HEARTBEAT_SECONDS,
    LINK_PATH,
    LINK_VERSION,
    ZOMBIE_FINISHED,
    Abandon,
    Answered,
    ClaimedTasks,
    DemandChanged,
    GatewayMessage,
    Heartbeat,
    Hello,
    LinkReply,
    LinkRequest,
    OutcomeReply,
    Refusal,
    ReplyBody,
    RequestBody,
    Revoke,
    Waiting,
    Welcome,
)
from hivelet.protocol.worker.requests import HideSecrets, LeasedRequest, Register, Release, Upload
from hivelet.sdk.runtime.redaction import secrets_in

log = logging.getLogger(__name__)
R = TypeVar("R", bound=ReplyBody)
_REPORT_SECONDS = 600
OnWaiting = Callable[[Waiting | Answered], None]
"""Receives what the gateway says about a request before its reply."""


class Released(asyncio.CancelledError):
    """Raised when this worker no longer has the task. It is a cancellation, so `except Exception` cannot catch it."""


@dataclass
class _Pending:
    frame: bytes
    reply: asyncio.Future[ReplyBody]
    on_waiting: OnWaiting | None


class Link:
    """Holds a worker's WebSocket connection to the gateway, and matches replies to requests."""

    def __init__(self, url: str, token_file: Path, ca: str | None = None, **hello: object) -> None:
        """`hello` has the fields of the `Hello` message that describe the worker's code."""
        self._ca = ca
        self._url = url.replace("http", "ws", 1).rstrip("/") + LINK_PATH
        self._token_file = token_file
        self._tls = ssl.create_default_context(cadata=ca) if url.startswith("https") else None
        self._hello = Hello(version=LINK_VERSION, instance=uuid.uuid4().hex, **hello)
        self._ids = itertools.count()
        self._pending: dict[int, _Pending] = {}
        self._outbox: asyncio.Queue[bytes] = asyncio.Queue()
        self.welcome: asyncio.Future[Welcome] = asyncio.get_running_loop().create_future()
        self.connected = False
        self._connected_at = time.monotonic()
        self._reporting = asyncio.Lock()
        self._reported: dict[str, float] = {}
        self.registration: Register | None = None
        """The registration to resend on each new connection, because the gateway may use another Redis by then."""
        self.demand_changed = asyncio.Event()
        """An event that is set when the demand for zombies may have changed, to wake the builder."""
        self.leases: dict[Lease, Callable[[], object]] = {}
        """The leases to keep alive, each with the function to call when its task must stop."""

    @property
    def code(self) -> str | None:
        return self._hello.code

    @property
    def unlinked_seconds(self) -> float:
        return 0 if self.connected else time.monotonic() - self._connected_at

    def heartbeat_settings(self) -> bytes:
        """Returns the settings with which the heartbeat process connects to the gateway."""
        hello = self._hello.model_copy(update={"blocked": True}).model_dump_json()
        return json.dumps([self._url, str(self._token_file), self._ca, hello, sys.path]).encode()

    def _token(self) -> str:
        """Reads the token from its file each time, because the kubelet replaces it before it expires."""
        return self._token_file.read_text().strip()

    async def request(self, body: RequestBody, expect: type[R], on_waiting: OnWaiting | None = None) -> R:
        """Sends a request and returns its reply, retrying for as long as the gateway is busy."""
        pause = 0.05
        while True:
            try:
                return await self._request(body, expect, on_waiting)
            except HiveletError as error:
                if error.reason != BUSY:
                    raise
            await asyncio.sleep((pause := min(2 * pause, 2)) * random.uniform(0.5, 1))

    async def _report_secrets(self, *contents: bytes) -> None:
        """Tells the gateway which values of Secrets it is about to store, so that a run's history hides them."""
        if not (self._reporting.locked() or secrets_in(*contents)):
            return
        # Other requests wait behind a report, so that they all keep their order.
        async with self._reporting:
            now, found = time.monotonic(), secrets_in(*contents)
            if new := [each for each in found if now > self._reported.get(each, -math.inf) + _REPORT_SECONDS]:
                await self.request(HideSecrets(values=new[: limits.HIDDEN_SECRETS]), OutcomeReply)
                self._reported |= dict.fromkeys(new, now)

    async def _request(self, body: RequestBody, expect: type[R], on_waiting: OnWaiting | None) -> R:
        id = next(self._ids)
        frame = LinkRequest(id=id, body=body).model_dump_json().encode()
        if len(frame) > limits.LINK_REQUEST_BYTES:
            message = f"A `{body.op}` request has {limits.mib(len(frame))}. Pass large data as files."
            raise HiveletError(Reason.TOO_LARGE, message)
        if isinstance(body, LeasedRequest):
            await self._report_secrets(frame, *(body.contents if isinstance(body, Upload) else ()))
        self._pending[id] = pending = _Pending(frame, asyncio.get_running_loop().create_future(), on_waiting)
        self._outbox.put_nowait(frame)
        try:
            result = await pending.reply
        except asyncio.CancelledError:
            self._outbox.put_nowait(Abandon(id=id).model_dump_json().encode())
            raise
        finally:
            del self._pending[id]
        if isinstance(result, expect):
            return result
        if isinstance(result, Refusal):
            raise HiveletError(result.error.reason, result.error.message)
        if isinstance(body, LeasedRequest):
            self._revoke(body.lease)
        raise Released

    async def maintain(self) -> None:
        """Keeps the link connected. It returns only when the gateway reports that this zombie's work is finished."""
        failures, finished, links = 0, False, itertools.count()
        while not finished:
            try:
                headers = {"Authorization": f"Bearer {(token := self._token())}"}
                async with connect(
                    self._url,
                    ssl=self._tls,
                    additional_headers=headers,
                    max_size=None,
                    compression=None,
                    proxy=None,
                    close_timeout=1,
                ) as socket:
                    await socket.send(self._hello.model_copy(update={"link": next(links)}).model_dump_json())
                    welcome = Welcome.model_validate_json(await socket.recv())
                    if not self.welcome.done():
                        self.welcome.set_result(welcome)
                    failures = 0
                    await self._serve_connection(socket, token)
            except* (OSError, WebSocketException) as errors:
                error = errors.exceptions[0]
                finished = (
                    isinstance(error, ConnectionClosed)
                    and error.rcvd is not None
                    and error.rcvd.code == ZOMBIE_FINISHED
                )
                if failures % 60 == 3:
                    log.warning("No link to the gateway at %s: %s", self._url, error)
            finally:
                if self.connected:
                    self.connected, self._connected_at = False, time.monotonic()
            failures += 1
            await asyncio.sleep(min(failures * 0.1, 1) * random.uniform(0.5, 1))

    async def _serve_connection(self, socket: ClientConnection, token: str) -> None:
        self._outbox = asyncio.Queue()
        outbox = self._outbox
        if self.registration:
            outbox.put_nowait(LinkRequest(id=-1, body=self.registration).model_dump_json().encode())
        for pending in self._pending.values():
            outbox.put_nowait(pending.frame)
        self.connected = True

        async def write() -> None:
            while True:
                if len(message := await outbox.get()) <= SMALL_BYTES:
                    await socket.send(message, text=True)
                    continue
                for frame in large_request_frames(message):
                    await socket.send(frame)

        async def send_heartbeats() -> None:
            known = token
            while True:
                known, renewed = (now := self._token()), None if now == known else now
                if self.leases or renewed:
                    await socket.send(Heartbeat(leases=list(self.leases), token=renewed).model_dump_json())
                await asyncio.sleep(HEARTBEAT_SECONDS)

        async with asyncio.TaskGroup() as group:
            group.create_task(send_heartbeats())
            group.create_task(write())
            # The validator is built in advance, so that a warm zombie loses no time on it when its task arrives.
            GATEWAY_MESSAGE.rebuild()
            while True:
                self._receive(GATEWAY_MESSAGE.validate_json(await socket.recv(decode=False)))

    def _receive(self, message: GatewayMessage) -> None:
        match message:
            case LinkReply() if (pending := self._pending.get(message.id)) and not pending.reply.done():
                pending.reply.set_result(message.body)
            case LinkReply(body=ClaimedTasks() as taken):
                # The worker stopped taking tasks while these were on their way.
                for each in taken.assignments:
                    release = LinkRequest(id=next(self._ids), body=Release(lease=each.lease))
                    self._outbox.put_nowait(release.model_dump_json().encode())
            case Waiting() | Answered() if (pending := self._pending.get(message.id)) and pending.on_waiting:
                pending.on_waiting(message)
            case Revoke():
                for lease in message.leases:
                    self._revoke(lease)
            case DemandChanged():
                self.demand_changed.set()

    def _revoke(self, lease: Lease) -> None:
        if stop := self.leases.get(lease):
            stop()
