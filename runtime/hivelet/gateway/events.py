"""CloudEvents from outside, the schema registry, and dead letters."""

from base64 import b64encode
from functools import partial
from urllib.parse import unquote

from pydantic import ValidationError
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.routing import Route

from hivelet import limits
from hivelet.engine.events import Events
from hivelet.engine.schemas import Schemas
from hivelet.errors import complaints
from hivelet.gateway.doors import Platform, json_body, number_in
from hivelet.gateway.identity import Visitor
from hivelet.gateway.intake import Intake
from hivelet.link.commands import PATH, DeadLetter
from hivelet.link.events import Event
from hivelet.values import Json


async def _read(request: Request) -> Event:
    """In structured or in binary mode."""
    kind = request.headers.get("content-type", "").partition(";")[0].strip().lower()
    if kind == "application/cloudevents-batch+json":
        raise HTTPException(415, "Post one event at a time.")
    if kind == "application/cloudevents+json" or "ce-specversion" not in request.headers:
        given = await json_body(request)
    else:
        given = {name[3:]: unquote(value) for name, value in request.headers.items() if name.startswith("ce-")}
        if not (is_json := kind in ("", "application/json") or kind.endswith("+json")):
            Intake.present().kind = "file"
        if body := await request.body():
            if is_json:
                given["data"] = await json_body(request)
            else:
                given |= {"datacontenttype": request.headers["content-type"], "data_base64": b64encode(body).decode()}
    try:
        return Event.model_validate(given)
    except ValidationError as error:
        raise HTTPException(400, f"This is no CloudEvent: {complaints(error)}.") from None


def routes(platform: Platform) -> list[Route]:
    engine = platform.engine

    async def post(request: Request, visitor: Visitor) -> Json:
        event = await _read(request)
        await visitor.must_for_events(event.type, "publish")
        catalog = await engine.catalog(visitor.catalog.namespace)
        return {"runs": await Events(engine, catalog).post(event, visitor.caller.origin)}

    async def register(request: Request, visitor: Visitor) -> Json:
        await visitor.must_for_events(type := request.path_params["type"], "register")
        catalog = await engine.catalog(visitor.catalog.namespace)
        schemas = Schemas(engine, catalog.tenant, catalog.namespace)
        return {"type": type, "version": await schemas.register(type, await json_body(request), renew=True)}

    async def schema(request: Request, visitor: Visitor) -> Json:
        await visitor.must_for_events(type := request.path_params["type"], "read", "publish", "register")
        version, found = await Schemas(engine, visitor.catalog.tenant).get(type, number_in(request, "version"))
        return {"type": type, "version": version, "schema": found}

    async def schemas(request: Request, visitor: Visitor) -> dict[str, int]:
        await visitor.must_for_events("", "read", "publish", "register")
        return await Schemas(engine, visitor.catalog.tenant).newest()

    async def dead(request: Request, visitor: Visitor) -> list[DeadLetter]:
        await visitor.must_for_events("", "read")
        return await Events(engine, visitor.catalog).dead_letters(number_in(request, "after") or 0)

    async def replay(request: Request, visitor: Visitor) -> str:
        events = Events(engine, visitor.catalog)
        await visitor.must_for_events("", "read")
        letter = await events.dead_letter(request.path_params["id"])
        await visitor.must_for_events(letter.event.type, "publish")
        return await events.replay(letter, visitor.caller.origin)

    async def drop(request: Request, visitor: Visitor) -> None:
        events = Events(engine, visitor.catalog)
        await visitor.must_for_events("", "cancel")
        await events.drop(await events.dead_letter(request.path_params["id"]))

    route = partial(platform.route, most=4 * limits.EVENT_BYTES)
    return [
        route("POST", "/events/{namespace}", post, 202),
        route("GET", "/schemas/{namespace}", schemas),
        route("GET", "/schemas/{namespace}/{type}", schema),
        route("POST", "/schemas/{namespace}/{type}", register),
        route("GET", f"{PATH}/{{namespace}}/dead", dead),
        route("POST", f"{PATH}/{{namespace}}/dead/{{id}}/replay", replay),
        route("POST", f"{PATH}/{{namespace}}/dead/{{id}}/drop", drop),
    ]
