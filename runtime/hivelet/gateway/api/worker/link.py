"""Accepts a worker's link, and serves the requests that arrive on it."""

import asyncio
import logging
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from http import HTTPStatus

from pydantic import ValidationError
from starlette.exceptions import HTTPException
from starlette.websockets import WebSocket, WebSocketDisconnect

from hivelet import limits
from hivelet.base import metrics
from hivelet.base.pacing import paced
from hivelet.base.process import LOG_CONTEXT
from hivelet.errors import HiveletError, Reason
from hivelet.gateway.api.worker import frames
from hivelet.gateway.auth.identity import Access, Identity, WorkerIdentity, identify
from hivelet.gateway.core.catalogs import Catalogs
from hivelet.gateway.core.deployments import Deployments
from hivelet.gateway.core.effects import EffectDispatcher
from hivelet.gateway.core.in_flight import AT_PROVIDER
from hivelet.gateway.core.leases import Leases
from hivelet.gateway.core.presence import Presence
from hivelet.gateway.core.records.tasks import WorkerInfo
from hivelet.gateway.features.discovery.registration import Registrar
from hivelet.gateway.features.history.secrets import HiddenSecrets
from hivelet.gateway.features.sessions.effects import SessionEffects
from hivelet.gateway.storage.database import OUTAGES, LeaseLost
from hivelet.protocol.base import Record
from hivelet.protocol.journal import Failure, Outcome
from hivelet.protocol.tasks import Lease
from hivelet.protocol.worker.effects import Effect
from hivelet.protocol.worker.link import (
    LINK_VERSION,
    ZOMBIE_FINISHED,
    Abandon,
    Answered,
    ClaimedTasks,
    DemandChanged,
    FileContents,
    Heartbeat,
    HeldTasks,
    Hello,
    LinkReply,
    LinkRequest,
    OutcomeReply,
    Refusal,
    ReplyBody,
    Revoke,
    Stale,
    Waiting,
    Welcome,
    WorkerMessage,
)
from hivelet.protocol.worker.requests import (
    AppendOutput,
    ClaimTasks,
    Download,
    Finish,
    HideSecrets,
    Idle,
    LeasedRequest,
    Migrate,
    Park,
    PodReport,
    Register,
    Release,
    ReportLoadError,
    SaveMessages,
    Upload,
    WatchAnswers,
)
from hivelet.resources.catalog import Catalog
from hivelet.resources.pools import Role

log = logging.getLogger(__name__)
_NORMAL, _POLICY, _RESTARTING, _TRY_LATER = 1000, 1008, 1012, 1013
_RECHECK_SECONDS = 15
_HELLO_CHARACTERS = 16_384
_OUTDATED = "This worker's Hivelet is older than the gateway's: rebuild this image with the gateway's version."


class _Closed(Exception):
    def __init__(self, code: int, reason: str) -> None:
        self.code, self.reason = code, reason


@dataclass(frozen=True)
class LinkServices:
    """Holds the services with which the link serves a worker's requests."""

    catalogs: Catalogs
    deployments: Deployments
    presence: Presence
    leases_of: Callable[[WorkerInfo], Leases]
    effects: EffectDispatcher
    registrar: Registrar
    sessions: SessionEffects
    secrets: HiddenSecrets


class LinkEndpoint:
    def __init__(self, access: Access, services: LinkServices) -> None:
        self._access = access
        self._services = services

    async def serve(self, socket: WebSocket) -> None:
        try:
            identity = await identify(socket, self._access)
        except HTTPException as error:
            self._services.presence.token_check_failed |= error.status_code == HTTPStatus.SERVICE_UNAVAILABLE
            identity = None
        if not isinstance(identity, WorkerIdentity):
            await socket.close()
            return
        await socket.accept()
        closed = None
        try:
            with frames.counted(identity):
                await self._serve_link(socket, identity)
        except* WebSocketDisconnect:
            pass
        except* (*OUTAGES, TimeoutError):
            closed = _Closed(_TRY_LATER, "Redis does not answer.")
        except* (ValidationError, frames.ProtocolViolation):
            closed = _Closed(_POLICY, "A message does not fit the link's protocol.")
        except* _Closed as errors:
            closed = next(error for error in errors.exceptions if isinstance(error, _Closed))
        if closed:
            with suppress(WebSocketDisconnect, RuntimeError):
                await socket.close(closed.code, closed.reason)

    async def _serve_link(self, socket: WebSocket, identity: WorkerIdentity) -> None:
        async with asyncio.timeout(30):
            hello = Hello.model_validate_json((await _receive(socket))[:_HELLO_CHARACTERS])
        worker, catalog = await self._admit(hello, identity)
        leases = self._services.leases_of(worker)
        if hello.blocked:
            await socket.send_text(HeldTasks(tasks=await leases.renew_while_blocked()).model_dump_json())
            raise _Closed(_NORMAL, "")
        await leases.link_opened(hello.link)
        await socket.send_text((await self._welcome(hello, worker, catalog)).model_dump_json())
        credential = _Credential(self._access, identity, socket)
        counted = metrics.WORKERS.labels(worker.pool.role).track_inprogress()
        with counted, self._services.presence.linked(worker), leases.watching_queue():
            await _LinkSession(socket, worker, leases, self._services, credential, hello.link).serve()

    async def _report_outdated(self, identity: WorkerIdentity) -> None:
        """Shows the cause on the runs that wait for this worker."""
        if (catalog := await self._services.catalogs.find(identity.namespace)) and identity.belongs_to(catalog):
            why = Failure.of(Reason.INVALID_CODE, _OUTDATED)
            await self._services.deployments.block(catalog.tenant, {str(identity.pool): why})

    async def _admit(self, hello: Hello, identity: WorkerIdentity) -> tuple[WorkerInfo, Catalog]:
        pool = identity.pool
        if hello.version > LINK_VERSION:
            raise _Closed(_POLICY, "This worker's Hivelet is newer than the gateway's. Upgrade the gateway.")
        if hello.version < LINK_VERSION:
            await self._report_outdated(identity)
            raise _Closed(_POLICY, _OUTDATED)
        catalog = await self._services.catalogs.find(identity.namespace)
        if catalog is None or not catalog.needs_worker(pool):
            raise _Closed(_TRY_LATER, f"The catalog has no `{pool}`.")
        if not identity.belongs_to(catalog):
            raise _Closed(_TRY_LATER, f"The catalog does not give `{pool}` this ServiceAccount.")
        # A zombie's name comes from its token, because choosing a new name would get it a second task.
        instance = identity.instance if pool.role is Role.ZOMBIE else hello.instance
        is_sandbox = pool.role is Role.ZOMBIE and pool.owner in catalog.agents
        worker = WorkerInfo(
            identity.namespace, catalog.tenant, pool, instance, identity.instance, hello.code, hello.old, is_sandbox
        )
        if pool.role is Role.ZOMBIE and await self._services.leases_of(worker).zombie_has_finished():
            raise _Closed(ZOMBIE_FINISHED, "This zombie has had its task.")
        return worker, catalog

    async def _welcome(self, hello: Hello, worker: WorkerInfo, catalog: Catalog) -> Welcome:
        """Returns the welcome, with the version of the code that the worker was started for, even if it is outdated."""
        pool, files = str(worker.pool), {}
        spec = catalog.agents.get(pool)
        if spec and hello.code:
            version = await self._services.deployments.version(worker.tenant, pool, hello.code)
            if version is None:
                raise _Closed(_TRY_LATER, f"The gateway does not have version {hello.code} of the code yet.")
            spec, files = version.applied_to(spec), version.files
        if not (spec and spec.code):
            return Welcome(pool=pool, is_sandbox=worker.is_sandbox)
        return Welcome(
            pool=pool,
            inline=spec.code.inline,
            module=spec.code.module,
            files=files,
            code_version=spec.code_version,
            subscribe=spec.events.subscribe,
            secrets=[each.name for each in spec.env if each.secret],
        )


async def _receive(socket: WebSocket) -> str | bytes:
    message = await socket.receive()
    if message["type"] == "websocket.disconnect":
        raise WebSocketDisconnect(message["code"])
    frame: str | bytes = message.get("text") or message.get("bytes") or ""
    return frame


class _Credential:
    """Rechecks a worker's token, and closes the link once the token is no longer valid."""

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
                # The link stays open while the API server is down, because its worker could not link again.
                found = self._identity if error.status_code == HTTPStatus.SERVICE_UNAVAILABLE else None
            if found != self._identity:
                raise _Closed(_POLICY, "This worker's token has expired, or was revoked.")


class _LinkSession:
    def __init__(
        self,
        socket: WebSocket,
        worker: WorkerInfo,
        leases: Leases,
        services: LinkServices,
        credential: _Credential,
        link: int,
    ) -> None:
        self._credential = credential
        self._link = link
        self._socket = socket
        self._worker = worker
        self._leases = leases
        self._services = services
        self._held: set[Lease] = set()
        self._requests: dict[int, asyncio.Task[None]] = {}
        self._notices: set[asyncio.Task[None]] = set()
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
                    await self._leases.link_closed(list(self._held), self._link)
                raise
            finally:
                self._frames.end()

    async def _read(self, group: asyncio.TaskGroup) -> None:
        while True:
            if isinstance(message := await self._frames.read(await _receive(self._socket)), LinkReply):
                await self._send(message)
            elif message:
                self._dispatch(message, group)
            del message

    def _close(self, id: int, _: object) -> None:
        del self._requests[id]
        self._frames.close(id)

    async def _mark_waiting(self, id: int) -> None:
        await self._send(Waiting(id=id))
        self._frames.mark_waiting(id)

    def _dispatch(self, message: WorkerMessage, group: asyncio.TaskGroup) -> None:
        match message:
            case LinkRequest():
                task = self._requests[message.id] = group.create_task(self._paced_reply(message))
                task.add_done_callback(partial(self._close, message.id))
            case Abandon() if message.id in self._requests:
                self._requests[message.id].cancel()
            case Heartbeat():
                self._credential.renewed = message.token or self._credential.renewed
                group.create_task(self._heartbeat(message.leases))

    async def _send(self, message: Record) -> None:
        # The reader notices a closed socket too, and it alone ends the session.
        with suppress(WebSocketDisconnect, RuntimeError):
            await self._socket.send_text(message.model_dump_json())

    def _send_soon(self, message: Record) -> None:
        self._notices.add(sending := asyncio.create_task(self._send(message)))
        sending.add_done_callback(self._notices.discard)

    async def _heartbeat(self, leases: list[Lease]) -> None:
        self._held.update(leases)
        await self._revoke(await self._leases.renew(leases))

    async def _watch(self) -> None:
        async for _ in self._leases.watch_changes():
            if self._worker.pool.role is Role.BUILDER:
                await self._send(DemandChanged())
            await self._revoke(await self._leases.revoked(list(self._held)))

    async def _revoke(self, revoked: dict[Lease, bool]) -> None:
        if revoked:
            self._held.difference_update(lease for lease, kept in revoked.items() if not kept)
            await self._send(Revoke(leases=list(revoked)))

    async def _paced_reply(self, request: LinkRequest) -> None:
        frame = await paced(self._reply(request), self._worker.namespace)
        with suppress(WebSocketDisconnect, RuntimeError):
            # As text, a large frame would be copied twice more.
            await (
                self._socket.send_bytes(frame) if len(frame) > limits.MIB else self._socket.send_text(frame.decode())
            )

    async def _reply(self, request: LinkRequest) -> bytes:
        metrics.LINK_REQUESTS.labels(request.body.op).inc()
        if isinstance(request.body, LeasedRequest):
            LOG_CONTEXT.set({"namespace": self._worker.namespace, "task": request.body.lease.task})
        result: ReplyBody
        try:
            result = await self._serve(request)
        except LeaseLost:
            result = Stale()
        except HiveletError as error:
            result = Refusal(error=Failure.of(error.reason, error.message))
        except OUTAGES:
            raise
        except Exception as error:
            # Closing the link would bring the same request back, and stall the worker's other tasks.
            log.exception("A `%s` request of %s failed", request.body.op, self._worker)
            message = f"The gateway failed with {type(error).__name__}. See its log."
            result = Refusal(error=Failure.of(Reason.UNAVAILABLE, message))
        return await self._frames.encode_reply(LinkReply(id=request.id, body=result))

    async def _serve(self, request: LinkRequest) -> ReplyBody:
        match body := request.body:
            case ClaimTasks():
                assignments = await self._leases.claim(body.most, body.build, unparsed=True, load=self._held)
                self._held.update(each.lease for each in assignments)
                return ClaimedTasks(assignments=assignments)
            case WatchAnswers():
                self._frames.mark_waiting(request.id)
                async for keys in self._leases.watch_answers(body):
                    await self._send(Answered(id=request.id, keys=keys))
            case Effect():
                AT_PROVIDER.set(partial(self._send_soon, Waiting(id=request.id, is_durable=False)))
                outcome = await self._services.effects.perform(
                    self._worker, body, partial(self._mark_waiting, request.id)
                )
                return OutcomeReply(outcome=outcome)
            case Park():
                if parked := await self._leases.park(body):
                    self._held.discard(body.lease)
                return OutcomeReply(outcome=Outcome(value=parked))
            case Register():
                return OutcomeReply(outcome=Outcome(value=await self._services.registrar.register(self._worker, body)))
            case ReportLoadError():
                await self._services.registrar.note_load_error(self._worker, body.error)
            case HideSecrets():
                await self._services.secrets.add(self._worker, body.values)
            case Release():
                await self._leases.release(body.lease, body.entered)
                self._held.discard(body.lease)
            case Idle():
                return OutcomeReply(outcome=Outcome(value=await self._leases.idle(body)))
            case Migrate():
                await self._leases.migrate(body)
            case Finish():
                await self._leases.finish(body)
                self._held.discard(body.lease)
            case AppendOutput():
                await self._leases.append_output(body)
            case SaveMessages():
                await self._services.sessions.save_messages(self._worker, body)
            case Upload():
                await self._leases.upload(body)
            case Download():
                return FileContents(contents=await self._leases.download(body))
            case PodReport():
                return await self._leases.report_pods(body)
        return OutcomeReply()
