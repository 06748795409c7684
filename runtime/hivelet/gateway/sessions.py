"""Sessions over HTTP. A token travels in a header, since addresses get logged."""

from functools import partial

from pydantic import Field
from starlette.requests import Request
from starlette.routing import Route

from hivelet import limits
from hivelet.engine.sessions import Context, Sessions
from hivelet.gateway.doors import Platform, json_body, parsed
from hivelet.gateway.identity import Visitor
from hivelet.link.commands import SESSION_HEADER
from hivelet.resources.base import Model, Name
from hivelet.values import Json

_PATH = "/sessions/{namespace}"


class _New(Model):
    agent: Name
    user: str = Field("", max_length=256)
    context_id: str | None = Field(None, min_length=1, max_length=256)
    idle_seconds: int | None = Field(None, ge=1, le=limits.SESSION_SECONDS)


def sessions_of(platform: Platform, visitor: Visitor) -> Sessions:
    return Sessions(platform.engine, visitor.catalog.tenant, visitor.caller.origin.name)


def routes(platform: Platform) -> list[Route]:
    async def shown(visitor: Visitor, token: str, context: Context) -> Json:
        about = {
            "agent": context.agent,
            "user": context.user,
            "contextId": context.id,
            "idleSeconds": context.idle_seconds,
        }
        return {"token": token, **about, "history": await sessions_of(platform, visitor).history(context)}

    async def create(request: Request, visitor: Visitor) -> Json:
        new = parsed(_New, await json_body(request))
        await visitor.must(new.agent, "call")
        visitor.catalog.find(new.agent)
        made = await sessions_of(platform, visitor).create(new.agent, new.user, new.context_id, new.idle_seconds)
        return await shown(visitor, *made)

    async def resume(request: Request, visitor: Visitor) -> Json:
        sessions, token = sessions_of(platform, visitor), request.headers.get(SESSION_HEADER, "")
        context = await sessions.find(token)
        await visitor.must(context.agent, "call")
        return await shown(visitor, await sessions.keep(token, context, rotate=request.method == "POST"), context)

    async def end(request: Request, visitor: Visitor) -> None:
        sessions, token = sessions_of(platform, visitor), request.headers.get(SESSION_HEADER, "")
        await sessions.end(token, await sessions.find(token))

    route = partial(platform.route, most=64 * 1024)
    return [
        route("POST", _PATH, create, 201),
        route("GET", _PATH, resume),
        route("POST", f"{_PATH}/rotate", resume),
        route("DELETE", _PATH, end),
    ]
