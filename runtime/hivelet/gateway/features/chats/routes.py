"""Serves the routes of the console's chat. A chat's id travels in the query, because it may be any text."""

from collections.abc import Callable

from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from hivelet import limits
from hivelet.base.checkers import TOO_COSTLY, TooCostly, confined
from hivelet.errors import HiveletError, Reason
from hivelet.gateway.auth.identity import READING, Principal
from hivelet.gateway.core.catalogs import PerNamespace
from hivelet.gateway.core.runs import Runs
from hivelet.gateway.features.chats import markdown
from hivelet.gateway.features.chats.chats import Chats
from hivelet.gateway.features.chats.messages import ChatDetail, ChatPage, MarkdownRequest
from hivelet.gateway.http.downloads import download_of
from hivelet.gateway.http.routing import Router, number_in
from hivelet.protocol.api import API_PATH
from hivelet.resources.catalog import Catalog


def routes(router: Router, chats_of: Callable[[Catalog, str], Chats], runs_in: PerNamespace[Runs]) -> list[Route]:
    async def own(request: Request, principal: Principal) -> tuple[Chats, str, str]:
        await principal.must(agent := request.path_params["agent"], "call")
        return chats_of(principal.catalog, principal.caller.origin.name), agent, request.query_params.get("id", "")

    async def page(request: Request, principal: Principal) -> ChatPage:
        chats, callable = chats_of(principal.catalog, principal.caller.origin.name), await principal.callable()
        if not callable:
            return ChatPage(chats=[], next=None)
        found = await chats.page(number_in(request, "offset") or 0)
        allowed = {agent for agent in {each.agent for each in found.chats} if await principal.may(agent, "call")}
        return found.model_copy(update={"chats": [each for each in found.chats if each.agent in allowed]})

    async def read(request: Request, principal: Principal) -> ChatDetail:
        chats, agent, id = await own(request, principal)
        return await chats.read(agent, id, number_in(request, "before"))

    async def delete(request: Request, principal: Principal) -> None:
        chats, agent, id = await own(request, principal)
        await chats.delete(agent, id)

    async def file(request: Request) -> Response:
        chats, agent, id = await own(request, principal := await router.principal(request))
        query, number = request.query_params, number_in(request, "turn") or 0
        run, found = await chats.file(agent, id, number, path := query.get("path", ""), is_input="input" in query)
        return await download_of(found, runs_in(principal.catalog).read_file(run, path, found))

    async def render(request: Request, principal: Principal) -> object:
        """Parses Markdown in a process of its own, because some texts take the parser very long."""
        if not (
            await principal.callable()
            or [each for each in principal.catalog.names() if await principal.may(each, *READING)]
        ):
            raise principal.forbidden("call", "any Agent or Swarm")
        texts = MarkdownRequest.model_validate_json(await request.body()).texts
        if sum(map(len, texts)) > limits.MARKDOWN_CHARACTERS:
            raise HiveletError(Reason.TOO_LARGE, f"Markdown may have {limits.MARKDOWN_CHARACTERS:,} characters.")
        try:
            return await confined(f"{principal.catalog.namespace}/markdown", markdown.trees, texts)
        except (TooCostly, RecursionError):
            raise HiveletError(Reason.TOO_LARGE, f"The Markdown cannot be parsed: {TOO_COSTLY}.") from None

    base = f"{API_PATH}/{{namespace}}"
    return [
        router.api_route("GET", "/chats", page),
        router.api_route("GET", "/chats/{agent}", read),
        router.api_route("DELETE", "/chats/{agent}", delete),
        Route(f"{base}/chats/{{agent}}/file", file),
        router.route("POST", f"{base}/markdown", render, most=8 * limits.MARKDOWN_CHARACTERS),
    ]
