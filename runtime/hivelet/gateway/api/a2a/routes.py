"""Serves A2A for every Agent and Swarm: JSON-RPC and REST in versions 1.0 and 0.3, and the agent card."""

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

from hivelet.base.values import digest
from hivelet.gateway.api.a2a import convert
from hivelet.gateway.api.a2a.context import A2AContext, A2AServices
from hivelet.gateway.api.a2a.handler import A2AHandler
from hivelet.gateway.auth.identity import READING
from hivelet.gateway.features.sessions.sessions import unknown_session
from hivelet.gateway.http.bodies import with_body
from hivelet.gateway.http.replies import Outgoing, Spliced
from hivelet.gateway.http.request_limits import RequestLimits
from hivelet.gateway.http.routing import Router
from hivelet.protocol.api import SESSION_HEADER
from hivelet.protocol.credentials.signing import ALGORITHM

_PATH = "/a2a/{namespace}/{name}"
_A2A_MEDIA_TYPE = "application/a2a+json"
Endpoint = Callable[[Request], Awaitable[Response]]


def routes(router: Router, services: A2AServices) -> list[Route]:
    # The A2A library logs the requests that it cannot parse, which may hold a caller's credentials.
    logging.getLogger("a2a").setLevel(logging.CRITICAL + 1)

    async def enter(request: Request) -> A2AContext:
        principal, name = await router.principal(request), request.path_params["name"]
        await principal.must(name, "call", *READING, "cancel")
        principal.catalog.find(name)
        request_limits = RequestLimits.current()
        a2a_context = A2AContext(
            services, principal, name, str(request.base_url).rstrip("/"), request_limits, Outgoing()
        )
        if (token := request.headers.get(SESSION_HEADER)) is not None:
            sessions = services.sessions_of(principal.catalog.tenant, principal.caller.origin.name)
            a2a_context.session = await sessions.find(token)
            if a2a_context.session.agent != name:
                raise unknown_session()
            await sessions.keep(token, a2a_context.session)
        return a2a_context

    def guarded(endpoint: Endpoint) -> Callable[[Request], Awaitable[ASGIApp]]:
        async def call(request: Request) -> ASGIApp:
            request.scope["auth"] = a2a_context = await enter(request)
            response = await endpoint(with_body(request, await a2a_context.incoming.take_from(request)))
            if a2a_context.refusal:
                raise a2a_context.refusal
            # Early clients of A2A 1.0 understand only `application/json`.
            media_types = request.headers.get("Accept", "") + request.headers.get("Content-Type", "")
            if _A2A_MEDIA_TYPE in response.headers.get("Content-Type", "") and _A2A_MEDIA_TYPE not in media_types:
                response.headers["Content-Type"] = "application/json"
            return Spliced(response, a2a_context.outgoing)

        return call

    async def card(request: Request) -> Response:
        a2a_context = await enter(request)
        catalog, url = a2a_context.principal.catalog, str(request.url_for("a2a", **request.path_params))
        registration = (await services.catalogs.wait_for_registrations(catalog, [a2a_context.name])).get(
            a2a_context.name
        )
        id, key = services.keyring.signer()
        header = ProtectedHeader(kid=id, alg=ALGORITHM, jku=str(request.url_for("jwks")), typ="JOSE")
        sign = create_agent_card_signer(cast(bytes, key), header)
        body = agent_card_to_dict(sign(convert.card(catalog, a2a_context.name, url, registration)))
        headers = {"ETag": f'"{digest(body)}"', "Cache-Control": "private, max-age=30"}
        same = request.headers.get("If-None-Match") == headers["ETag"]
        return Response(status_code=304, headers=headers) if same else JSONResponse(body, headers=headers)

    (rpc,) = create_jsonrpc_routes(A2AHandler(), _PATH, enable_v0_3_compat=True)

    async def json_rpc(request: Request) -> Response:
        if "json" not in request.headers.get("Content-Type", "json"):
            # The body may be JSON despite its content type, as with `curl -d`.
            try:
                await request.json()
            except (ValueError, RecursionError):
                return JSONResponse(
                    build_error_response(None, ContentTypeNotSupportedError("Send `application/json`."))
                )
        return cast(Response, await rpc.endpoint(request))

    rest = create_rest_routes(A2AHandler(), enable_v0_3_compat=True, path_prefix=_PATH)
    return [
        Route(_PATH, guarded(json_rpc), methods=["POST"], name="a2a"),
        Route(f"{_PATH}/", guarded(json_rpc), methods=["POST"], name="a2a-slash"),
        *(Route(f"{_PATH}/.well-known/{file}", card) for file in ("agent-card.json", "agent.json")),
        # The SDK's mount for tenants is left out, because the path already names the namespace.
        *(Route(each.path, guarded(each.endpoint), methods=each.methods) for each in rest if isinstance(each, Route)),
    ]
