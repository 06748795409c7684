"""The operator's door: catalogs in, Runs and measurements in and out, and what was learnt out."""

from collections.abc import Awaitable, Callable

from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route

from hivelet.capabilities.files import as_entry
from hivelet.engine.core import Engine
from hivelet.engine.reports import report
from hivelet.engine.runs import Runs, Submission
from hivelet.engine.standings import standings
from hivelet.gateway.identity import Access, Operator, identify
from hivelet.link.control import PATH, MeasureRequest, RunRequest
from hivelet.resources.catalog import Catalog

Endpoint = Callable[[Request], Awaitable[object]]


def routes(engine: Engine, access: Access) -> list[Route]:
    def route(method: str, path: str, endpoint: Endpoint) -> Route:
        async def guarded(request: Request) -> Response:
            if not isinstance(await identify(request, access), Operator):
                raise HTTPException(403, "Only the operator may use this route.")
            return JSONResponse(await endpoint(request))

        return Route(PATH + path, guarded, methods=[method])

    async def runs(request: Request) -> Runs:
        return Runs(engine, await engine.catalog(request.path_params["namespace"]))

    async def namespaces(request: Request) -> list[str]:
        return list(await engine.catalogs.tenants())

    async def publish(request: Request) -> None:
        await engine.publish(Catalog.model_validate_json(await request.body()))

    async def unfinished(request: Request) -> list[str]:
        return await (await runs(request)).unfinished()

    async def submit(request: Request) -> None:
        body = RunRequest.model_validate_json(await request.body())
        submission = Submission.of(request.path_params["run"], body.caller, body.spec, body.files)
        await (await runs(request)).submit(submission)

    async def measure(request: Request) -> None:
        body, id = MeasureRequest.model_validate_json(await request.body()), request.path_params["run"]
        await (await runs(request)).submit(Submission.measuring(id, body.swarm, body.caller, body.measurement))

    async def models(request: Request) -> list[object]:
        catalog = await engine.catalogs.get(request.path_params["namespace"])
        return (
            list(map(as_entry, (await standings(engine, catalog, catalog.profiles, None)).values())) if catalog else []
        )

    async def read(request: Request) -> object:
        # By tenant: the run's last agent may be gone, and the namespace's catalog with it.
        tenant = Catalog(namespace=request.path_params["namespace"], tenant=request.query_params["tenant"])
        view = await Runs(engine, tenant).view(request.path_params["run"], tasks=True)
        return report(view).model_dump(mode="json")

    async def cancel(request: Request) -> None:
        await (await runs(request)).cancel(request.path_params["run"], "operator")

    return [
        route("GET", "", namespaces),
        route("PUT", "/{namespace}", publish),
        route("GET", "/{namespace}/models", models),
        route("PUT", "/{namespace}/measurements/{run}", measure),
        route("GET", "/{namespace}/runs", unfinished),
        route("PUT", "/{namespace}/runs/{run}", submit),
        route("GET", "/{namespace}/runs/{run}", read),
        route("DELETE", "/{namespace}/runs/{run}", cancel),
    ]
