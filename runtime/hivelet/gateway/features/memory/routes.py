"""Serves the routes that export and delete a user's memories and conversations."""

import json
from collections.abc import AsyncIterator

from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response, StreamingResponse
from starlette.routing import Route

from hivelet.base.pacing import paced_each, yield_if_slow
from hivelet.gateway.auth.identity import Principal, Verb
from hivelet.gateway.core.catalogs import Catalogs
from hivelet.gateway.features.memory.user_data import UserData
from hivelet.gateway.http.routing import Router
from hivelet.protocol.api import LOCAL_CALLER

_PATH = "/memory/{namespace}"


async def _authorized_owners(request: Request, principal: Principal, verb: Verb) -> list[tuple[str, str] | None]:
    """Checks access to the requested data, and returns its owners: (caller, user) pairs, or None for shared data.

    A caller who may call any agent in the namespace may access the data of its own users. Anything else requires `verb`
    on the whole namespace.
    """
    query, caller_name = request.query_params, principal.caller.origin.name
    if set(query) not in ({"user"}, {"user", "caller"}, {"shared"}) or query.get("shared", "true") != "true":
        raise HTTPException(
            400, "Pass either `shared=true`, or `user=NAME` (which may be empty) with an optional `caller=NAME`."
        )
    # With the state of an earlier release, a laptop's owner may have a second name. See `local/identity.py`.
    own = dict.fromkeys([*([LOCAL_CALLER] if principal.caller.owner else []), caller_name])
    callers = [query["caller"]] if "caller" in query else list(own)
    if "shared" in query or callers != [caller_name] or not await principal.callable():
        await principal.must_for_all(verb)
    return [None] if "shared" in query else [(caller, query["user"]) for caller in callers]


def routes(router: Router, catalogs: Catalogs, users: UserData) -> list[Route]:
    async def export(request: Request) -> Response:
        principal = await router.principal(request)
        owners = await _authorized_owners(request, principal, "read")

        async def lines() -> AsyncIterator[str]:
            for each in owners:
                async for item in users.export(principal.catalog, each):
                    await yield_if_slow()
                    yield json.dumps(item) + "\n"

        return StreamingResponse(paced_each(lines()), media_type="application/x-ndjson")

    async def forget(request: Request, principal: Principal) -> dict[str, int]:
        owners, catalog = (
            await _authorized_owners(request, principal, "cancel"),
            await catalogs.get(principal.catalog.namespace),
        )
        deleted = [await users.forget(catalog, each, principal.caller.origin.name) for each in owners]
        return {kind: sum(each[kind] for each in deleted) for kind in deleted[0]}

    return [Route(_PATH, export), router.route("DELETE", _PATH, forget)]
