"""Puts the routes of every protocol and feature into one ASGI application."""

from pydantic import ValidationError
from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.middleware import Middleware
from starlette.routing import BaseRoute, WebSocketRoute

from hivelet import limits
from hivelet.errors import HiveletError
from hivelet.gateway.api import console, files, health, login, openai, operator
from hivelet.gateway.api.a2a.context import A2AServices
from hivelet.gateway.api.a2a.routes import routes as a2a_routes
from hivelet.gateway.api.mcp.routes import routes as mcp_routes
from hivelet.gateway.api.worker import packages
from hivelet.gateway.api.worker.link import LinkEndpoint, LinkServices
from hivelet.gateway.app.gateway import Gateway
from hivelet.gateway.auth.identity import Access
from hivelet.gateway.features.approvals.routes import routes as approvals_routes
from hivelet.gateway.features.audit.routes import routes as audit_routes
from hivelet.gateway.features.discovery.routes import routes as discovery_routes
from hivelet.gateway.features.evaluation.routes import routes as evaluation_routes
from hivelet.gateway.features.events.routes import routes as events_routes
from hivelet.gateway.features.history.routes import routes as history_routes
from hivelet.gateway.features.memory.routes import routes as memory_routes
from hivelet.gateway.features.models.routes import routes as models_routes
from hivelet.gateway.features.namespaces.routes import routes as namespaces_routes
from hivelet.gateway.features.sessions.routes import routes as sessions_routes
from hivelet.gateway.features.webhooks.routes import routes as webhooks_routes
from hivelet.gateway.http import errors
from hivelet.gateway.http.public_url import PublicUrl
from hivelet.gateway.http.request_limits import LimitsMiddleware
from hivelet.gateway.http.routing import Router
from hivelet.gateway.storage.database import OUTAGES
from hivelet.protocol.worker.link import LINK_PATH


def _protocols(gateway: Gateway, router: Router, public_url: str) -> list[BaseRoute]:
    engine, access, catalogs, runs_in, approvals_in = (
        gateway.engine,
        router.access,
        router.catalogs,
        gateway.runs_in,
        gateway.approvals_in,
    )
    a2a = A2AServices(
        catalogs, runs_in, approvals_in, gateway.sessions_of, gateway.pushes, gateway.egress, gateway.keyring
    )
    link = LinkServices(
        catalogs,
        engine.deployments,
        engine.presence,
        gateway.leases_of,
        gateway.effects,
        gateway.registrar,
        gateway.session_effects,
    )
    return [
        *a2a_routes(router, a2a),
        WebSocketRoute(LINK_PATH, LinkEndpoint(access, link).serve),
        *files.routes(router, runs_in),
        *openai.routes(router, runs_in, approvals_in),
        *mcp_routes(router, runs_in, approvals_in, gateway.directory_in, public_url),
        *operator.routes(
            access,
            catalogs,
            runs_in,
            gateway.publisher,
            engine.deployments,
            gateway.profiles,
            gateway.tool_checks,
            gateway.egress,
        ),
        *packages.routes(access, gateway.egress),
        *console.routes(),
        *login.routes(access, gateway.keyring),
        *health.routes(router, engine.health),
    ]


def _features(gateway: Gateway, router: Router) -> list[BaseRoute]:
    return [
        *events_routes(router, router.catalogs, gateway.events_in, gateway.schemas),
        *sessions_routes(router, gateway.sessions_of),
        *memory_routes(router, router.catalogs, gateway.user_data),
        *discovery_routes(router, gateway.directory_in, gateway.profiles),
        *models_routes(router, gateway.profiles),
        *history_routes(router, router.catalogs, gateway.runs_in, gateway.history_in, gateway.retries),
        *evaluation_routes(router, gateway.runs_in, gateway.recordings),
        *approvals_routes(router, gateway.approvals_in),
        *audit_routes(router, gateway.audit),
        *namespaces_routes(router, gateway.administration),
        *webhooks_routes(gateway.webhooks),
    ]


def application(gateway: Gateway, access: Access, public_url: str = "") -> Starlette:
    """Returns the gateway's ASGI application. `access` decides who is calling, and what that caller may do."""
    router = Router(access, gateway.engine.catalogs, gateway.caller_tokens.keep)
    return Starlette(
        routes=[*_protocols(gateway, router, public_url), *_features(gateway, router)],
        exception_handlers=dict.fromkeys((HiveletError, HTTPException, ValidationError, *OUTAGES), errors.respond),
        # The limits come first, so that they see the original path, and not a prefix that a caller claims.
        middleware=[Middleware(LimitsMiddleware), Middleware(PublicUrl, public_url)],
        max_body_size=limits.REQUEST_BYTES,
    )
