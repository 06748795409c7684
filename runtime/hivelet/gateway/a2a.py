"""A2A's routes for every agent and swarm: JSON-RPC and REST, in 1.0 and 0.3, and the card."""

import logging
from collections.abc import Awaitable, Callable
from typing import cast

from a2a.server.request_handlers.response_helpers import agent_card_to_dict, build_error_response
from a2a.server.routes import create_jsonrpc_routes, create_rest_routes
from a2a.utils.errors import ContentTypeNotSupportedError
from a2a.utils.signing import ProtectedHeader, create_agent_card_signer
from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route
from starlette.types import ASGIApp

from hivelet.engine.sessions import unknown_session
from hivelet.gateway import a2a_shapes as shapes
from hivelet.gateway.a2a_door import READING, Door
from hivelet.gateway.a2a_handler import Handler
from hivelet.gateway.bodies import with_body
from hivelet.gateway.doors import Platform
from hivelet.gateway.intake import Intake
from hivelet.gateway.replies import Outgoing, Spliced
from hivelet.gateway.sessions import sessions_of
from hivelet.link.commands import SESSION_HEADER
from hivelet.signing import ALGORITHM
from hivelet.values import digest

_PATH = "/a2a/{namespace}/{name}"
_OWN_TYPE = "application/a2a+json"
Endpoint = Callable[[Request], Awaitable[Response]]


def routes(platform: Platform) -> list[Route]:
    # It logs the requests that it cannot parse, which may hold a caller's credentials.
    logging.getLogger("a2a").setLevel(logging.CRITICAL + 1)

    async def enter(request: Request) -> Door:
        visitor, name = await platform.visitor(request), request.path_params["name"]
        await visitor.must(name, "call", *READING, "cancel")
        visitor.catalog.find(name)
        intake = Intake.present()
        door = Door(platform, visitor, name, str(request.base_url).rstrip("/"), intake, Outgoing())
        if (token := request.headers.get(SESSION_HEADER)) is not None:
            sessions = sessions_of(platform, visitor)
            door.session = await sessions.find(token)
            if door.session.agent != name:
                raise unknown_session()
            await sessions.keep(token, door.session)
        return door

    def guarded(endpoint: Endpoint) -> Callable[[Request], Awaitable[ASGIApp]]:
        async def call(request: Request) -> ASGIApp:
            request.scope["auth"] = door = await enter(request)
            response = await endpoint(with_body(request, await door.incoming.take_from(request)))
            if door.refusal:
                raise door.refusal
            # The first clients of 1.0 know plain JSON alone.
            spoken = request.headers.get("Accept", "") + request.headers.get("Content-Type", "")
            if _OWN_TYPE in response.headers.get("Content-Type", "") and _OWN_TYPE not in spoken:
                response.headers["Content-Type"] = "application/json"
            return Spliced(response, door.outgoing)

        return call

    async def card(request: Request) -> Response:
        door = await enter(request)
        catalog, url = door.visitor.catalog, str(request.url_for("a2a", **request.path_params))
        abilities = (await platform.engine.abilities(catalog, [door.name])).get(door.name)
        id, key = platform.keyring.signer()
        header = ProtectedHeader(kid=id, alg=ALGORITHM, jku=str(request.url_for("jwks")), typ="JOSE")
        sign = create_agent_card_signer(cast(bytes, key), header)
        body = agent_card_to_dict(sign(shapes.card(catalog, door.name, url, abilities)))
        headers = {"ETag": f'"{digest(body)}"', "Cache-Control": "private, max-age=30"}
        same = request.headers.get("If-None-Match") == headers["ETag"]
        return Response(status_code=304, headers=headers) if same else JSONResponse(body, headers=headers)

    (rpc,) = create_jsonrpc_routes(Handler(), _PATH, enable_v0_3_compat=True)

    async def json_rpc(request: Request) -> Response:
        if "json" not in request.headers.get("Content-Type", "json"):
            # As with `curl -d`, it may be JSON all the same.
            try:
                await request.json()
            except (ValueError, RecursionError):
                return JSONResponse(
                    build_error_response(None, ContentTypeNotSupportedError("Send `application/json`."))
                )
        return cast(Response, await rpc.endpoint(request))

    rest = create_rest_routes(Handler(), enable_v0_3_compat=True, path_prefix=_PATH)
    return [
        Route(_PATH, guarded(json_rpc), methods=["POST"], name="a2a"),
        Route(f"{_PATH}/", guarded(json_rpc), methods=["POST"], name="a2a-slash"),
        *(Route(f"{_PATH}/.well-known/{file}", card) for file in ("agent-card.json", "agent.json")),
        # Less the SDK's mount for tenants: ours are in the path already.
        *(Route(each.path, guarded(each.endpoint), methods=each.methods) for each in rest if isinstance(each, Route)),
    ]
