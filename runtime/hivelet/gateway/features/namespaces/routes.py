"""Serves an administrator's routes for archives, backups and restores."""

import re
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import aclosing
from dataclasses import replace

from pydantic_core import to_jsonable_python
from starlette.background import BackgroundTask
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import JSONResponse, Response, StreamingResponse
from starlette.routing import Route

from hivelet.base.audit_log import log_decision
from hivelet.errors import HiveletError, Reason
from hivelet.gateway.auth.identity import Verb
from hivelet.gateway.features.namespaces.administration import StateAdministration
from hivelet.gateway.http import errors
from hivelet.gateway.http.request_limits import RequestLimits
from hivelet.gateway.http.routing import Router
from hivelet.gateway.storage.database import OUTAGES
from hivelet.guardian.audit import AuditRecord
from hivelet.protocol.backups import FRAME_BYTES, RESOURCE, STATES_PATH, FrameKind, Restore, RestoreTarget, framed
from hivelet.resources.base import LABEL

Endpoint = Callable[[Request, StateAdministration, str], Awaitable[object]]


async def _frame(request: Request) -> bytes:
    """Reads a frame from the request. The limits for files apply, because the gateway never parses a frame."""
    RequestLimits.current().kind = "file"
    return await request.body()


def routes(router: Router, administration: StateAdministration) -> list[Route]:
    def route(method: str, path: str, verb: Verb, endpoint: Endpoint, most: int = 4_096) -> Route:
        async def guarded(request: Request) -> Response:
            caller, namespace = await router.caller(request), request.path_params.get("namespace", "")
            who = caller.origin
            if namespace and not re.fullmatch(LABEL, namespace):
                raise HTTPException(404, "That is not the name of a namespace.")
            # Access is checked at cluster scope, because a namespace's owner has no right to the state of an earlier
            # namespace with the same name.
            if not await router.access.may(caller, verb, "", RESOURCE, namespace):
                log_decision(
                    AuditRecord(namespace=namespace, caller=who.name, action=verb, outcome="deny", reason=Reason.DENIED)
                )
                fix = "That requires a ClusterRoleBinding to `hivelet-administrator`."
                raise HTTPException(403, f"`{who.name}` may not {verb} the state of namespaces. {fix}")
            found = await endpoint(request, replace(administration, by=who.name), namespace)
            return found if isinstance(found, Response) else JSONResponse(to_jsonable_python(found))

        return Route(STATES_PATH + path, guarded, methods=[method], max_body_size=most)

    async def listed(request: Request, states: StateAdministration, _: str) -> object:
        return {"namespaces": await states.namespaces(), "archives": await states.archives()}

    async def restore_archive(request: Request, states: StateAdministration, namespace: str) -> object:
        to = RestoreTarget.model_validate_json(await request.body())
        return await states.restore_archive(namespace, request.path_params["id"], to)

    async def purge(request: Request, states: StateAdministration, namespace: str) -> None:
        await states.purge(namespace, request.path_params["id"])

    async def backup(request: Request, states: StateAdministration, namespace: str) -> Response:
        frames = states.backup(namespace)
        # The first frame is read before the response starts, so that a refusal gets its own HTTP status.
        first = await anext(frames)

        async def body() -> AsyncIterator[bytes]:
            async with aclosing(frames):
                yield first
                try:
                    async for frame in frames:
                        yield frame
                except (HiveletError, *OUTAGES) as error:
                    yield framed(FrameKind.ERROR, errors.explained(error)[2].encode())

        async def close() -> None:
            """Ends the backup, even if the client has disconnected, so that the next backup need not wait."""
            await frames.aclose()

        return StreamingResponse(body(), media_type="application/octet-stream", background=BackgroundTask(close))

    async def begin(request: Request, states: StateAdministration, namespace: str) -> object:
        return {"id": await states.begin_restore(namespace, Restore.model_validate_json(await request.body()))}

    async def keys(request: Request, states: StateAdministration, namespace: str) -> None:
        params = request.path_params
        await states.restore_keys(namespace, params["id"], params["number"], await _frame(request))

    async def part(request: Request, states: StateAdministration, namespace: str) -> None:
        await states.restore_part(namespace, request.path_params["id"], await _frame(request))

    async def end(request: Request, states: StateAdministration, namespace: str) -> object:
        restore = Restore.model_validate_json(await request.body())
        return await states.end_restore(namespace, request.path_params["id"], restore)

    return [
        route("GET", "", "list", listed),
        route("POST", "/{namespace}/archives/{id}", "restore", restore_archive),
        route("DELETE", "/{namespace}/archives/{id}", "purge", purge),
        route("GET", "/{namespace}/backup", "backup", backup),
        route("POST", "/{namespace}/restores", "restore", begin),
        route("POST", "/{namespace}/restores/{id}/keys/{number:int}", "restore", keys, FRAME_BYTES),
        route("POST", "/{namespace}/restores/{id}/parts", "restore", part, FRAME_BYTES),
        route("POST", "/{namespace}/restores/{id}/end", "restore", end),
    ]
