"""Serves the routes for the kubelet's probes, for Prometheus, and for `hivelet doctor`."""

from prometheus_client import CONTENT_TYPE_LATEST, generate_latest
from starlette.requests import Request
from starlette.responses import PlainTextResponse, Response
from starlette.routing import Route

from hivelet.base import metrics
from hivelet.gateway.auth.identity import Principal
from hivelet.gateway.core.health import StoreHealth
from hivelet.gateway.http.routing import Router


def metrics_route(*, in_cluster: bool) -> Route:
    """In a cluster, only the metrics port names namespaces, because workers and zombies reach this route."""
    source = metrics.SummedMetrics() if in_cluster else metrics.REGISTRY

    async def scrape(request: Request) -> Response:
        return Response(generate_latest(source), media_type=CONTENT_TYPE_LATEST)

    return Route("/metrics", scrape)


def routes(router: Router, health: StoreHealth) -> list[Route]:
    async def alive(request: Request) -> Response:
        return PlainTextResponse("ok")

    async def ready(request: Request) -> Response:
        return PlainTextResponse("ok") if health.healthy else PlainTextResponse("Redis does not answer.", 503)

    async def store_problems(request: Request, principal: Principal) -> object:
        return await health.problems()

    return [
        Route("/healthz", alive),
        Route("/readyz", ready),
        router.api_route("GET", "/store", store_problems),
    ]
