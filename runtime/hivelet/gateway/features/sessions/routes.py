"""Serves the routes that create, resume, rotate and end sessions.

A session's token travels in a header, because URLs get logged.
"""

from functools import partial

from pydantic import Field
from starlette.requests import Request
from starlette.routing import Route

from hivelet import limits
from hivelet.base.values import Json
from hivelet.gateway.auth.identity import Principal
from hivelet.gateway.core.records.conversations import Conversation
from hivelet.gateway.features.sessions.sessions import Sessions, SessionsOf
from hivelet.gateway.http.routing import Router, json_body, parsed
from hivelet.protocol.api import SESSION_HEADER
from hivelet.resources.base import Model, Name

_PATH = "/sessions/{namespace}"


class _NewSession(Model):
    agent: Name
    user: str = Field("", max_length=256)
    context_id: str | None = Field(None, min_length=1, max_length=256)
    idle_seconds: int | None = Field(None, ge=1, le=limits.SESSION_SECONDS)


def routes(router: Router, sessions_of: SessionsOf) -> list[Route]:
    def own_sessions(principal: Principal) -> Sessions:
        return sessions_of(principal.catalog.tenant, principal.caller.origin.name)

    async def describe(principal: Principal, token: str, conversation: Conversation) -> Json:
        about = {
            "agent": conversation.agent,
            "user": conversation.user,
            "contextId": conversation.id,
            "idleSeconds": conversation.idle_seconds,
        }
        return {"token": token, **about, "history": await own_sessions(principal).history(conversation)}

    async def create(request: Request, principal: Principal) -> Json:
        new = parsed(_NewSession, await json_body(request))
        await principal.must(new.agent, "call")
        principal.catalog.find(new.agent)
        created = await own_sessions(principal).create(new.agent, new.user, new.context_id, new.idle_seconds)
        return await describe(principal, *created)

    async def resume(request: Request, principal: Principal) -> Json:
        sessions, token = own_sessions(principal), request.headers.get(SESSION_HEADER, "")
        conversation = await sessions.find(token)
        await principal.must(conversation.agent, "call")
        return await describe(
            principal, await sessions.keep(token, conversation, rotate=request.method == "POST"), conversation
        )

    async def end(request: Request, principal: Principal) -> None:
        sessions, token = own_sessions(principal), request.headers.get(SESSION_HEADER, "")
        await sessions.end(token, await sessions.find(token))

    route = partial(router.route, most=64 * 1024)
    return [
        route("POST", _PATH, create, 201),
        route("GET", _PATH, resume),
        route("POST", f"{_PATH}/rotate", resume),
        route("DELETE", _PATH, end),
    ]
