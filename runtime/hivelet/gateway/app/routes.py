"""Puts the routes of every protocol and feature into one ASGI application."""

from pydantic import ValidationError
from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.middleware import Middleware
from starlette.routing import BaseRoute, WebSocketRoute

from hivelet import limits
from hivelet.errors import HiveletError
from hivelet.gateway.api import console, files, health, login, openai, operator, sign_in
from hivelet.gateway.api.a2a.context import A2AServices
from hivelet.gateway.api.a2a.routes import routes as a2a_routes
from hivelet.gateway.api.mcp.routes import routes as mcp_routes
from hivelet.gateway.api.worker import packages
from hivelet.gateway.api.worker.link import LinkEndpoint, LinkServices
from hivelet.gateway.app.gateway import Gateway
from hivelet.gateway.auth.identity import Access
from hivelet.gateway.auth.single_sign_on import SingleSignOn
from hivelet.gateway.features.agents.routes import routes as agents_routes
from hivelet.gateway.features.approvals.routes import routes as approvals_routes
from hivelet.gateway.features.audit.routes import routes as audit_routes
from hivelet.gateway.features.chats.routes import routes as chats_routes
from hivelet.gateway.features.discovery.routes import routes as discovery_routes
from hivelet.gateway.features.evaluation.routes import routes as evaluation_routes
from hivelet.gateway.features.events.routes import routes as events_routes
from hivelet.gateway.features.history.routes import routes as history_routes
from hivelet.gateway.features.memory.routes import routes as memory_routes
from hivelet.gateway.features.models.routes import routes as models_routes
from hivelet.gateway.features.namespaces.routes import routes as namespaces_routes
from hivelet.gateway.features.sessions.routes import routes as sessions_routes
from hivelet.gateway.features.usage.routes import routes as usage_routes
from hivelet.gateway.features.webhooks.routes import routes as webhooks_routes
from hivelet.gateway.http import errors
from hivelet.gateway.http.public_url import PublicUrl
from hivelet.gateway.http.request_limits import LimitsMiddleware
from hivelet.gateway.http.routing import Router
from hivelet.gateway.storage.database import OUTAGES
from hivelet.protocol.worker.link import LINK_PATH


def _protocols(gateway: Gateway, router: Router, public_url: str) -> list[BaseRoute]:
    engine, catalogs, runs_in, approvals_in = gateway.engine, router.catalogs, gateway.runs_in, gateway.approvals_in
    a2a = A2AServices(
        catalogs, runs_in, approvals_in, gateway.sessions_of, gateway.pushes, gateway.egress, gateway.keyring
    )
    return [
        *a2a_routes(router, a2a),
        *files.routes(router, runs_in),
        *openai.routes(router, runs_in, approvals_in),
        *mcp_routes(router, runs_in, approvals_in, gateway.directory_in, public_url),
        *console.routes(),
        login.keys_route(gateway.keyring),
        *health.routes(router, engine.health),
    ]


def _internal(gateway: Gateway, router: Router, in_cluster: bool) -> list[BaseRoute]:
    """Returns the routes that only the cluster's own pods and its API server need."""
    engine, access, catalogs = gateway.engine, router.access, router.catalogs
    link = LinkServices(
        catalogs,
        engine.deployments,
        engine.presence,
        gateway.leases_of,
        gateway.effects,
        gateway.registrar,
        gateway.session_effects,
        gateway.hidden_secrets,
    )
    return [
        WebSocketRoute(LINK_PATH, LinkEndpoint(access, link).serve),
        *operator.routes(
            access,
            catalogs,
            gateway.runs_in,
            gateway.publisher,
            engine.deployments,
            engine.schedule,
            gateway.profiles,
            gateway.models,
            gateway.tool_checks,
            gateway.egress,
        ),
        *packages.routes(access, catalogs, gateway.egress),
        login.login_route(access, gateway.keyring),
        health.metrics_route(in_cluster=in_cluster),
        *namespaces_routes(router, gateway.administration),
    ]


def _features(gateway: Gateway, router: Router) -> list[BaseRoute]:
    return [
        *events_routes(router, router.catalogs, gateway.events_in, gateway.schemas),
        *sessions_routes(router, gateway.sessions_of),
        *memory_routes(router, router.catalogs, gateway.user_data),
        *discovery_routes(router, gateway.directory_in, gateway.profiles),
        *models_routes(router, gateway.profiles),
        *history_routes(
            router, gateway.runs_in, gateway.history_in, gateway.steps_in, gateway.run_search, gateway.retries
        ),
        *chats_routes(router, gateway.chats_of, gateway.runs_in),
        *agents_routes(
            router, gateway.agent_reports, gateway.runs_in, gateway.manifests, gateway.engine.database.prefix
        ),
        *evaluation_routes(router, gateway.runs_in, gateway.recordings),
        *approvals_routes(router, gateway.approvals_in),
        *audit_routes(router, gateway.audit, gateway.audit_search),
        *usage_routes(router, gateway.usage),
        *webhooks_routes(gateway.webhooks),
    ]


def applications(
    gateway: Gateway, access: Access, public_url: str, sso: SingleSignOn | None, *, in_cluster: bool
) -> tuple[Starlette, Starlette]:
    """Returns the gateway's ASGI application, and the one for an ingress, which lacks the internal routes.

    `access` decides who is calling, and what that caller may do.
    """
    router = Router(access, gateway.engine.catalogs, gateway.caller_tokens.keep)
    public = [*_protocols(gateway, router, public_url), *_features(gateway, router), *sign_in.routes(sso)]
    whole = [*public, *_internal(gateway, router, in_cluster)]
    return _application(whole, public_url), _application(public, public_url)


def _application(routes: list[BaseRoute], public_url: str) -> Starlette:
    return Starlette(
        routes=routes,
        exception_handlers=dict.fromkeys((HiveletError, HTTPException, ValidationError, *OUTAGES), errors.respond),
        # The limits come first, so that they see the original path, and not a prefix that a caller claims.
        middleware=[Middleware(LimitsMiddleware), Middleware(PublicUrl, public_url)],
        max_body_size=limits.REQUEST_BYTES,
    )
