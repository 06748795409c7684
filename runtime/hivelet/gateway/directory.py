"""Discovery, for callers from outside."""

from starlette.requests import Request
from starlette.routing import Route

from hivelet.engine.discovery import Discovery
from hivelet.engine.embedding import Embedding
from hivelet.gateway.doors import Platform, parsed
from hivelet.gateway.identity import Visitor
from hivelet.link.findings import AgentListing, Wanted
from hivelet.values import Json


async def search(platform: Platform, embedding: Embedding, visitor: Visitor, asked: Json) -> list[AgentListing]:
    wanted = parsed(Wanted, asked)
    return await Discovery(platform.engine, embedding, visitor.catalog).agents(await visitor.callable(), wanted)


def routes(platform: Platform, embedding: Embedding) -> list[Route]:
    async def agents(request: Request, visitor: Visitor) -> list[AgentListing]:
        return await search(platform, embedding, visitor, dict(request.query_params))

    return [platform.route("GET", "/agents/{namespace}", agents)]
