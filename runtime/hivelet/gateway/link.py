"""The gateway's end of the worker link."""

import asyncio
import logging
from contextlib import suppress
from functools import partial
from http import HTTPStatus

from pydantic import ValidationError
from starlette.exceptions import HTTPException
from starlette.websockets import WebSocket, WebSocketDisconnect

from hivelet import limits, metrics
from hivelet.engine import versions
from hivelet.engine.core import OUTAGES, Engine
from hivelet.engine.effects import Effects
from hivelet.engine.work import LeaseLost, Work, Worker
from hivelet.errors import HiveletError, Reason
from hivelet.gateway import frames
from hivelet.gateway.identity import Access, Identity, WorkerIdentity, identify
from hivelet.link import messages as m
from hivelet.link.records import Failure, Lease, Outcome, Record
from hivelet.pacing import paced
from hivelet.process import ABOUT
from hivelet.resources.catalog import Catalog
from hivelet.resources.seats import Role

log = logging.getLogger(__name__)
_NORMAL, _POLICY, _RESTARTING, _TRY_LATER = 1000, 1008, 1012, 1013
_RECHECK_SECONDS = 15
_HELLO_CHARACTERS = 16_384
_OUTDATED = "This worker's Hivelet is older than the gateway's: rebuild this image with the gateway's version."


class _Closed(Exception):
    def __init__(self, code: int, reason: str) -> None:
        self.code, self.reason = code, reason


class LinkEndpoint:
    def __init__(self, engine: Engine, effects: Effects, access: Access) -> None:
        self._engine = engine
        self._effects = effects
        self._access = access

    async def serve(self, socket: WebSocket) -> None:
        try:
            identity = await identify(socket, self._access)
        except HTTPException as error:
            self._engine.presence.turned_away |= error.status_code == HTTPStatus.SERVICE_UNAVAILABLE
            identity = None
        if not isinstance(identity, WorkerIdentity):
            await socket.close()
            return
        await socket.accept()
        closed = None
        try:
            with frames.counted(identity):
                await self._converse(socket, identity)
        except* WebSocketDisconnect:
            pass
        except* (*OUTAGES, TimeoutError):
            closed = _Closed(_TRY_LATER, "Redis does not answer.")
        except* (ValidationError, frames.Misbehaves):
            closed = _Closed(_POLICY, "A message does not fit the link's protocol.")
        except* _Closed as errors:
            closed = next(error for error in errors.exceptions if isinstance(error, _Closed))
        if closed:
            with suppress(WebSocketDisconnect, RuntimeError):
                await socket.close(closed.code, closed.reason)

    async def _converse(self, socket: WebSocket, identity: WorkerIdentity) -> None:
        async with asyncio.timeout(30):
            hello = m.Hello.model_validate_json((await _receive(socket))[:_HELLO_CHARACTERS])
        worker, catalog = await self._admit(hello, identity)
        work = Work(self._engine, worker)
        if hello.blocked:
            await socket.send_text(m.Holding(tasks=await work.is_blocked()).model_dump_json())
            raise _Closed(_NORMAL, "")
        await work.link_opened(hello.link)
        await socket.send_text((await self._welcome(hello, worker, catalog)).model_dump_json())
        credential = _Credential(self._access, identity, socket)
        with metrics.WORKERS.labels(worker.seat.role).track_inprogress(), self._engine.presence.linked(worker):
            await _Session(socket, worker, work, self._effects, credential, hello.link).serve()

    async def _report_outdated(self, identity: WorkerIdentity) -> None:
        """Shows the cause on the runs that wait for this worker."""
        if catalog := await self._engine.catalogs.get(identity.namespace):
            why = Failure.of(Reason.INVALID_CODE, _OUTDATED)
            await self._engine.demand.block(catalog.tenant, {str(identity.seat): why})

    async def _admit(self, hello: m.Hello, identity: WorkerIdentity) -> tuple[Worker, Catalog]:
        seat = identity.seat
        if hello.version > m.VERSION:
            raise _Closed(_POLICY, "This worker's Hivelet is newer than the gateway's. Upgrade the gateway.")
        if hello.version < m.VERSION:
            await self._report_outdated(identity)
            raise _Closed(_POLICY, _OUTDATED)
        catalog = await self._engine.catalogs.get(identity.namespace)
        if catalog is None or not catalog.needs_worker(seat):
            raise _Closed(_TRY_LATER, f"The catalog has no `{seat}`.")
        # A zombie cannot name itself, or a new name would get it a second task.
        instance = identity.instance if seat.role is Role.ZOMBIE else hello.instance
        worker = Worker(identity.namespace, catalog.tenant, seat, instance, identity.instance, hello.code, hello.old)
        if seat.role is Role.ZOMBIE and await self._engine.tasks.zombie_is_spent(worker):
            raise _Closed(m.SPENT, "This zombie has had its task.")
        return worker, catalog

    async def _welcome(self, hello: m.Hello, worker: Worker, catalog: Catalog) -> m.Welcome:
        """The code is that of the version which the worker was started for, whatever the manifest says by now."""
        seat, files = str(worker.seat), {}
        spec = catalog.agents.get(seat)
        if spec and hello.code:
            version = await versions.get(self._engine, worker.tenant, seat, hello.code)
            if version is None:
                raise _Closed(_TRY_LATER, f"The gateway does not have version {hello.code} of the code yet.")
            spec, files = version.applied_to(spec), version.files
        if not (spec and spec.code):
            return m.Welcome(seat=seat)
        return m.Welcome(
            seat=seat,
            inline=spec.code.inline,
            module=spec.code.module,
            files=files,
            code_version=spec.code_version,
            subscribe=spec.events.subscribe,
            secrets=[each.name for each in spec.env if each.value_from and each.value_from.secret_key_ref],
        )


async def _receive(socket: WebSocket) -> str | bytes:
    message = await socket.receive()
    if message["type"] == "websocket.disconnect":
        raise WebSocketDisconnect(message["code"])
    frame: str | bytes = message.get("text") or message.get("bytes") or ""
    return frame


class _Credential:
    """A link lasts only as long as its worker has a valid token."""

    def __init__(self, access: Access, identity: WorkerIdentity, socket: WebSocket) -> None:
        self._access, self._identity, self._socket = access, identity, socket
        self.renewed: str | None = None

    async def watch(self) -> None:
        while True:
            await asyncio.sleep(_RECHECK_SECONDS)
            found: Identity | None
            try:
                found = await (
                    self._access.identify(self.renewed) if self.renewed else identify(self._socket, self._access)
                )
            except HTTPException as error:
                # Nothing is revoked while the API server is down, and no worker could link again.
                found = self._identity if error.status_code == HTTPStatus.SERVICE_UNAVAILABLE else None
            if found != self._identity:
                raise _Closed(_POLICY, "This worker's token has expired, or was revoked.")


class _Session:
    def __init__(
        self, socket: WebSocket, worker: Worker, work: Work, effects: Effects, credential: _Credential, link: int
    ) -> None:
        self._credential = credential
        self._link = link
        self._socket = socket
        self._worker = worker
        self._work = work
        self._effects = effects
        self._leases: set[Lease] = set()
        self._requests: dict[int, asyncio.Task[None]] = {}
        self._frames = frames.Frames(worker.namespace)

    async def serve(self) -> None:
        async with asyncio.TaskGroup() as group:
            group.create_task(self._watch())
            group.create_task(self._credential.watch())
            try:
                await paced(self._read(group), self._worker.namespace)
            except WebSocketDisconnect as closed:
                for request in self._requests.values():
                    request.cancel()
                if closed.code != _RESTARTING:
                    await self._work.link_closed(list(self._leases), self._link)
                raise
            finally:
                self._frames.end()

    async def _read(self, group: asyncio.TaskGroup) -> None:
        while True:
            if isinstance(message := await self._frames.read(await _receive(self._socket)), m.Reply):
                await self._send(message)
            elif message:
                self._dispatch(message, group)
            del message

    def _close(self, id: int, _: object) -> None:
        del self._requests[id]
        self._frames.close(id)

    async def _waits(self, id: int) -> None:
        await self._send(m.Waiting(id=id))
        self._frames.waits(id)

    def _dispatch(self, message: m.Upward, group: asyncio.TaskGroup) -> None:
        match message:
            case m.Request():
                task = self._requests[message.id] = group.create_task(self._paced_reply(message))
                task.add_done_callback(partial(self._close, message.id))
            case m.Abandon() if message.id in self._requests:
                self._requests[message.id].cancel()
            case m.Heartbeat():
                self._credential.renewed = message.token or self._credential.renewed
                group.create_task(self._beat(message.leases))

    async def _send(self, message: Record) -> None:
        # The reader notices a closed socket too, and it alone ends the session.
        with suppress(WebSocketDisconnect, RuntimeError):
            await self._socket.send_text(message.model_dump_json())

    async def _beat(self, leases: list[Lease]) -> None:
        self._leases.update(leases)
        await self._revoke(await self._work.renew(leases))

    async def _watch(self) -> None:
        async for _ in self._work.stirrings():
            if self._worker.seat.role is Role.BUILDER:
                await self._send(m.Nudge())
            await self._revoke(await self._work.revoked(list(self._leases)))

    async def _revoke(self, revoked: dict[Lease, bool]) -> None:
        if revoked:
            self._leases.difference_update(lease for lease, kept in revoked.items() if not kept)
            await self._send(m.Revoke(leases=list(revoked)))

    async def _paced_reply(self, request: m.Request) -> None:
        frame = await paced(self._reply(request), self._worker.namespace)
        with suppress(WebSocketDisconnect, RuntimeError):
            # As text, a large frame would be copied twice more.
            await (
                self._socket.send_bytes(frame) if len(frame) > limits.MIB else self._socket.send_text(frame.decode())
            )

    async def _reply(self, request: m.Request) -> bytes:
        metrics.LINK_REQUESTS.labels(request.body.op).inc()
        if isinstance(request.body, m.Held):
            ABOUT.set({"namespace": self._worker.namespace, "task": request.body.lease.task})
        result: m.Result
        try:
            result = await self._serve(request)
        except LeaseLost:
            result = m.Stale()
        except HiveletError as error:
            result = m.Refusal(error=Failure.of(error.reason, error.message))
        except OUTAGES:
            raise
        except Exception as error:
            # Closing the link would bring the same request back, and stall the worker's other tasks.
            log.exception("A `%s` request of %s failed", request.body.op, self._worker)
            message = f"The gateway failed with {type(error).__name__}. See its log."
            result = m.Refusal(error=Failure.of(Reason.UNAVAILABLE, message))
        return await self._frames.written(m.Reply(id=request.id, body=result))

    async def _serve(self, request: m.Request) -> m.Result:
        match body := request.body:
            case m.Take():
                assignments = await self._work.take(body.most, body.build, unparsed=True)
                self._leases.update(each.lease for each in assignments)
                return m.Taken(assignments=assignments)
            case m.Effect():
                outcome = await self._effects.perform(self._worker, body, partial(self._waits, request.id))
                return m.Answer(outcome=outcome)
            case m.Park():
                if parked := await self._work.park(body):
                    self._leases.discard(body.lease)
                return m.Answer(outcome=Outcome(value=parked))
            case m.Register():
                return m.Answer(outcome=Outcome(value=await self._work.register(body)))
            case m.Release():
                await self._work.release(body.lease, body.entered)
                self._leases.discard(body.lease)
            case m.Idle():
                return m.Answer(outcome=Outcome(value=await self._work.idle(body)))
            case m.Migrate():
                await self._work.migrate(body)
            case m.Finish():
                await self._work.finish(body)
                self._leases.discard(body.lease)
            case m.Print():
                await self._work.print(body)
            case m.Save():
                await self._work.save(body)
            case m.Upload():
                await self._work.upload(body)
            case m.Download():
                return m.Contents(contents=await self._work.download(body))
            case m.Census():
                return await self._work.census(body)
        return m.Answer()
