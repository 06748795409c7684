"""Serves the routes for external CloudEvents, the schema registry and dead letters."""

from base64 import b64encode
from collections.abc import Callable
from functools import partial
from urllib.parse import unquote

from pydantic import ValidationError
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.routing import Route

from hivelet import limits
from hivelet.base.values import Json
from hivelet.errors import error_summary
from hivelet.gateway.auth.identity import Principal
from hivelet.gateway.core.catalogs import Catalogs, PerNamespace
from hivelet.gateway.features.events.bus import EventBus
from hivelet.gateway.features.events.schemas import SchemaRegistry
from hivelet.gateway.http.request_limits import RequestLimits
from hivelet.gateway.http.routing import Router, json_body, number_in
from hivelet.protocol.api import API_PATH, DeadLetter
from hivelet.protocol.events import Event


async def _read(request: Request) -> Event:
    """Reads a CloudEvent from a request, in either structured or binary mode."""
    kind = request.headers.get("content-type", "").partition(";")[0].strip().lower()
    if kind == "application/cloudevents-batch+json":
        raise HTTPException(415, "Post one event at a time.")
    if kind == "application/cloudevents+json" or "ce-specversion" not in request.headers:
        fields = await json_body(request)
    else:
        fields = {name[3:]: unquote(value) for name, value in request.headers.items() if name.startswith("ce-")}
        if not (is_json := kind in ("", "application/json") or kind.endswith("+json")):
            RequestLimits.current().kind = "file"
        if body := await request.body():
            if is_json:
                fields["data"] = await json_body(request)
            else:
                fields |= {"datacontenttype": request.headers["content-type"], "data_base64": b64encode(body).decode()}
    try:
        return Event.model_validate(fields)
    except ValidationError as error:
        raise HTTPException(400, f"This is not a valid CloudEvent: {error_summary(error)}.") from None


def routes(
    router: Router,
    catalogs: Catalogs,
    events_in: PerNamespace[EventBus],
    registry: Callable[[str, str], SchemaRegistry],
) -> list[Route]:
    async def post(request: Request, principal: Principal) -> Json:
        event = await _read(request)
        await principal.must_for_events(event.type, "publish")
        catalog = await catalogs.get(principal.catalog.namespace)
        return {"runs": await events_in(catalog).post(event, principal.caller.origin)}

    async def register(request: Request, principal: Principal) -> Json:
        await principal.must_for_events(type := request.path_params["type"], "register")
        catalog = await catalogs.get(principal.catalog.namespace)
        schemas = registry(catalog.tenant, catalog.namespace)
        return {"type": type, "version": await schemas.register(type, await json_body(request), renew=True)}

    async def schema(request: Request, principal: Principal) -> Json:
        await principal.must_for_events(type := request.path_params["type"], "read", "publish", "register")
        version, found = await registry(principal.catalog.tenant, principal.catalog.namespace).get(
            type, number_in(request, "version")
        )
        return {"type": type, "version": version, "schema": found}

    async def schemas(request: Request, principal: Principal) -> dict[str, int]:
        await principal.must_for_events("", "read", "publish", "register")
        return await registry(principal.catalog.tenant, principal.catalog.namespace).newest()

    async def dead(request: Request, principal: Principal) -> list[DeadLetter]:
        await principal.must_for_events("", "read")
        return await events_in(principal.catalog).dead_letters(number_in(request, "after") or 0)

    async def replay(request: Request, principal: Principal) -> str:
        events = events_in(principal.catalog)
        await principal.must_for_events("", "read")
        letter = await events.dead_letter(request.path_params["id"])
        await principal.must_for_events(letter.event.type, "publish")
        return await events.replay(letter, principal.caller.origin)

    async def drop(request: Request, principal: Principal) -> None:
        events = events_in(principal.catalog)
        await principal.must_for_events("", "cancel")
        await events.drop(await events.dead_letter(request.path_params["id"]))

    route = partial(router.route, most=4 * limits.EVENT_BYTES)
    return [
        route("POST", "/events/{namespace}", post, 202),
        route("GET", "/schemas/{namespace}", schemas),
        route("GET", "/schemas/{namespace}/{type}", schema),
        route("POST", "/schemas/{namespace}/{type}", register),
        route("GET", f"{API_PATH}/{{namespace}}/dead", dead),
        route("POST", f"{API_PATH}/{{namespace}}/dead/{{id}}/replay", replay),
        route("POST", f"{API_PATH}/{{namespace}}/dead/{{id}}/drop", drop),
    ]
