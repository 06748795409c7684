"""For an administrator: archives, backups and restores."""

import re
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import aclosing

from pydantic_core import to_jsonable_python
from starlette.background import BackgroundTask
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import JSONResponse, Response, StreamingResponse
from starlette.routing import Route

from hivelet.engine.core import OUTAGES
from hivelet.engine.states import States
from hivelet.errors import HiveletError, Reason
from hivelet.gateway import failures
from hivelet.gateway.doors import Platform
from hivelet.gateway.identity import Verb
from hivelet.gateway.intake import Intake
from hivelet.guardian.audit import AuditRecord
from hivelet.link.backups import FRAME_BYTES, PATH, RESOURCE, Destination, Kind, Restore, framed
from hivelet.resources.base import LABEL

Endpoint = Callable[[Request, States, str], Awaitable[object]]


async def _frame(request: Request) -> bytes:
    """The gateway never parses it."""
    Intake.present().kind = "file"
    return await request.body()


def routes(platform: Platform) -> list[Route]:
    def route(method: str, path: str, verb: Verb, endpoint: Endpoint, most: int = 4_096) -> Route:
        async def guarded(request: Request) -> Response:
            who, namespace = (await platform.caller(request)).origin, request.path_params.get("namespace", "")
            if namespace and not re.fullmatch(LABEL, namespace):
                raise HTTPException(404, "That is not the name of a namespace.")
            # At the cluster's scope: whoever runs a namespace now has no claim on an earlier one of that name.
            if not await platform.access.may(who, verb, "", RESOURCE, namespace):
                AuditRecord(
                    namespace=namespace, caller=who.name, action=verb, outcome="deny", reason=Reason.DENIED
                ).log()
                fix = "That takes a ClusterRoleBinding to `hivelet-administrator`."
                raise HTTPException(403, f"`{who.name}` may not {verb} the state of namespaces. {fix}")
            found = await endpoint(request, States(platform.engine, who.name), namespace)
            return found if isinstance(found, Response) else JSONResponse(to_jsonable_python(found))

        return Route(PATH + path, guarded, methods=[method], max_body_size=most)

    async def listed(request: Request, states: States, _: str) -> object:
        return {"namespaces": sorted(await platform.engine.catalogs.tenants()), "archives": await states.archives()}

    async def restore_archive(request: Request, states: States, namespace: str) -> object:
        to = Destination.model_validate_json(await request.body())
        return await states.restore_archive(namespace, request.path_params["id"], to)

    async def purge(request: Request, states: States, namespace: str) -> None:
        await states.purge(namespace, request.path_params["id"])

    async def backup(request: Request, states: States, namespace: str) -> Response:
        frames = states.backup(namespace)
        # Before the status goes out, so that a refusal has its own.
        first = await anext(frames)

        async def body() -> AsyncIterator[bytes]:
            async with aclosing(frames):
                yield first
                try:
                    async for frame in frames:
                        yield frame
                except (HiveletError, *OUTAGES) as error:
                    yield framed(Kind.ERROR, failures.explained(error)[2].encode())

        async def close() -> None:
            """Also after a client has hung up, so that the next backup need not wait."""
            await frames.aclose()

        return StreamingResponse(body(), media_type="application/octet-stream", background=BackgroundTask(close))

    async def begin(request: Request, states: States, namespace: str) -> object:
        return {"id": await states.begin_restore(namespace, Restore.model_validate_json(await request.body()))}

    async def keys(request: Request, states: States, namespace: str) -> None:
        given = request.path_params
        await states.restore_keys(namespace, given["id"], given["number"], await _frame(request))

    async def part(request: Request, states: States, namespace: str) -> None:
        await states.restore_part(namespace, request.path_params["id"], await _frame(request))

    async def end(request: Request, states: States, namespace: str) -> object:
        asked = Restore.model_validate_json(await request.body())
        return await states.end_restore(namespace, request.path_params["id"], asked)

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
