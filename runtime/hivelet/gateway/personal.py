"""The export of a user's memories and conversations, and their removal."""

import json
from collections.abc import AsyncIterator

from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response, StreamingResponse
from starlette.routing import Route

from hivelet.engine import personal
from hivelet.gateway.doors import Platform
from hivelet.gateway.identity import Verb, Visitor
from hivelet.link.commands import LOCAL_CALLER
from hivelet.pacing import give_way, paced_each

_PATH = "/memory/{namespace}"


async def _whose(request: Request, visitor: Visitor, verb: Verb) -> list[tuple[str, str] | None]:
    """A caller's own users are open to one who may call anything here. All else takes the verb on all."""
    asked, own = request.query_params, visitor.caller.origin.name
    if set(asked) not in ({"user"}, {"user", "caller"}, {"shared"}) or asked.get("shared", "true") != "true":
        raise HTTPException(
            400, "Give `user=NAME`, which may be empty, and perhaps `caller=NAME`. Or give `shared=true`."
        )
    # A laptop's owner has two tokens: one for the command line and the console, and one to give away.
    callers = [asked["caller"]] if "caller" in asked else [LOCAL_CALLER, own] if visitor.caller.owner else [own]
    if "shared" in asked or callers != [own] or not await visitor.callable():
        await visitor.must_for_all(verb)
    return [None] if "shared" in asked else [(caller, asked["user"]) for caller in callers]


def routes(platform: Platform) -> list[Route]:
    async def export(request: Request) -> Response:
        visitor = await platform.visitor(request)
        whose = await _whose(request, visitor, "read")

        async def lines() -> AsyncIterator[str]:
            for each in whose:
                async for item in personal.export(platform.engine, visitor.catalog, each):
                    await give_way()
                    yield json.dumps(item) + "\n"

        return StreamingResponse(paced_each(lines()), media_type="application/x-ndjson")

    async def forget(request: Request, visitor: Visitor) -> dict[str, int]:
        whose, catalog = (
            await _whose(request, visitor, "cancel"),
            await platform.engine.catalog(visitor.catalog.namespace),
        )
        gone = [await personal.forget(platform.engine, catalog, each, visitor.caller.origin.name) for each in whose]
        return {kind: sum(each[kind] for each in gone) for kind in gone[0]}

    return [Route(_PATH, export), platform.route("DELETE", _PATH, forget)]
