"""Serves the operator's routes, for catalogs, skills, tool servers, Runs, measurements, demand and webhooks."""

import asyncio
import json
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import suppress
from functools import partial

from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import JSONResponse, Response, StreamingResponse
from starlette.routing import Route

from hivelet.capabilities.files import as_entry
from hivelet.gateway.auth.identity import Access, OperatorIdentity, identify
from hivelet.gateway.core.catalogs import Catalogs, PerNamespace
from hivelet.gateway.core.deployments import Deployments
from hivelet.gateway.core.reports import report
from hivelet.gateway.core.runs import Runs
from hivelet.gateway.core.schedule import DueTenants
from hivelet.gateway.core.submissions import Submission
from hivelet.gateway.features.models.checks import refused_profiles
from hivelet.gateway.features.models.ports import Models
from hivelet.gateway.features.models.stats import LiveProfiles
from hivelet.gateway.features.namespaces.publisher import Publisher
from hivelet.gateway.features.tools.checks import ToolServerChecks
from hivelet.gateway.features.tools.endpoints import ToolEndpoint
from hivelet.gateway.outbound.egress import Egress
from hivelet.gateway.storage.database import OUTAGES
from hivelet.protocol.journal import Failure
from hivelet.protocol.operator import (
    OPERATOR_PATH,
    RUN_PREFIX,
    MeasureRequest,
    RetireRequest,
    RunRequest,
    SkillArchives,
    ToolServerCheck,
    WebhookRequest,
)
from hivelet.protocol.versions import Rollout
from hivelet.resources.catalog import Catalog

_SIGN_OF_LIFE_SECONDS = 10
Endpoint = Callable[[Request], Awaitable[object]]


async def _with_signs_of_life(answer: Callable[[], Awaitable[object]]) -> AsyncIterator[str]:
    """Yields spaces until the JSON of an answer, so that the operator can tell a long wait from a lost gateway.

    After an outage of Redis the body has no JSON, which the operator also takes for a lost gateway.
    """
    waiting = asyncio.ensure_future(answer())
    try:
        while not (await asyncio.wait([waiting], timeout=_SIGN_OF_LIFE_SECONDS))[0]:
            yield " "
        with suppress(*OUTAGES):
            yield json.dumps(waiting.result())
    finally:
        waiting.cancel()


def routes(
    access: Access,
    catalogs: Catalogs,
    runs_in: PerNamespace[Runs],
    publisher: Publisher,
    deployments: Deployments,
    schedule: DueTenants,
    profiles: LiveProfiles,
    providers: Models,
    tool_checks: ToolServerChecks,
    egress: Egress,
) -> list[Route]:
    def route(method: str, path: str, endpoint: Endpoint) -> Route:
        async def guarded(request: Request) -> Response:
            if not isinstance(await identify(request, access), OperatorIdentity):
                raise HTTPException(403, "Only the operator may use this route.")
            return found if isinstance(found := await endpoint(request), Response) else JSONResponse(found)

        return Route(OPERATOR_PATH + path, guarded, methods=[method])

    async def catalog(request: Request) -> Catalog:
        return await catalogs.get(request.path_params["namespace"])

    async def runs(request: Request) -> Runs:
        return runs_in(await catalog(request))

    async def namespaces(request: Request) -> list[str]:
        return list(await catalogs.tenants())

    async def quiet(request: Request) -> dict[str, str]:
        return await schedule.quiet()

    async def publish(request: Request) -> None:
        await publisher.publish(Catalog.model_validate_json(await request.body()))

    async def unfinished(request: Request) -> list[str]:
        """Lists unfinished runs. A namespace that awaits a restore lists none, as its Runs are absent, not deleted."""
        found = await catalog(request)
        if found.cluster != request.query_params["cluster"]:
            return []
        ids = await runs_in(found).unfinished()
        unowned = await publisher.restored_runs(found.tenant, ids)
        return [id for id in ids if not (id in unowned and id.startswith(RUN_PREFIX))]

    async def submit(request: Request) -> None:
        body = RunRequest.model_validate_json(await request.body())
        submission = Submission.of(request.path_params["run"], body.caller, body.spec, body.files)
        await (await runs(request)).submit(submission)

    async def measure(request: Request) -> None:
        body, id = MeasureRequest.model_validate_json(await request.body()), request.path_params["run"]
        await (await runs(request)).submit(Submission.measuring(id, body.swarm, body.caller, body.measurement))

    async def models(request: Request) -> list[object]:
        found = await catalogs.find(request.path_params["namespace"])
        return list(map(as_entry, (await profiles.get(found, found.profiles, priced=False)).values())) if found else []

    async def refused_models(request: Request) -> object:
        found = await catalogs.find(request.path_params["namespace"])
        refused = await refused_profiles(found, catalogs.policy(found), providers, egress) if found else {}
        return {name: [each.reason, each.message] for name, each in refused.items()}

    async def read(request: Request) -> object:
        found = await catalog(request)
        view = await (namespace_runs := runs_in(found)).view(request.path_params["run"], tasks=True)
        if view.state.ended and any(task.key and not task.state.ended for task in view.tasks):
            # This report is the Run's last, and the children that were canceled when it ended are about to stop.
            await namespace_runs.until_stopped([view.id])
            view = await namespace_runs.view(view.id, tasks=True)
        # The operator asks on behalf of a Run, whose deletion must cancel it from now on.
        await publisher.adopt_run(found.tenant, view.id)
        return report(view).model_dump(mode="json")

    async def cancel(request: Request) -> None:
        await (await runs(request)).begin_cancel(request.path_params["run"], "operator")

    async def needed(request: Request) -> Response:
        found, known = await catalog(request), await request.json()
        body = _with_signs_of_life(partial(deployments.needed, found, known, may_rest="rest" in request.query_params))
        return StreamingResponse(body, media_type="application/json")

    async def roll_out(request: Request) -> object:
        rollout = Rollout.model_validate_json(await request.body())
        return (await deployments.roll_out((await catalog(request)).tenant, rollout)).model_dump(mode="json")

    async def supply_skills(request: Request) -> list[str]:
        body = SkillArchives.model_validate_json(await request.body())
        return await publisher.supply_skills(await catalog(request), body.archives)

    async def check_tool_server(request: Request) -> object:
        body, names = ToolServerCheck.model_validate_json(await request.body()), request.path_params
        found = await tool_checks.latest(ToolEndpoint(names["namespace"], names["name"], body.spec, body.document))
        return found and found.model_dump(mode="json")

    async def retire(request: Request) -> list[str]:
        body = RetireRequest.model_validate_json(await request.body())
        return await deployments.retire((await catalog(request)).tenant, body.pods, body.most)

    async def block(request: Request) -> None:
        pools = {pool: why and Failure.of(*why) for pool, why in (await request.json()).items()}
        await deployments.block((await catalog(request)).tenant, pools)

    async def notify(request: Request) -> str | None:
        webhook, namespace = WebhookRequest.model_validate_json(await request.body()), request.path_params["namespace"]
        claims = {"sub": webhook.caller, "namespace": namespace}
        return await egress.post(webhook.url, namespace, webhook.body, claims, {})

    return [
        route("POST", "/{namespace}/demand", needed),
        route("PUT", "/{namespace}/versions", roll_out),
        route("PUT", "/{namespace}/skills", supply_skills),
        route("POST", "/{namespace}/tool-servers/{name}", check_tool_server),
        route("POST", "/{namespace}/retirements", retire),
        route("POST", "/{namespace}/holdups", block),
        route("POST", "/{namespace}/notices", notify),
        route("GET", "", namespaces),
        route("GET", "/-/quiet", quiet),
        route("PUT", "/{namespace}", publish),
        route("GET", "/{namespace}/models", models),
        route("GET", "/{namespace}/refused-models", refused_models),
        route("PUT", "/{namespace}/measurements/{run}", measure),
        route("GET", "/{namespace}/runs", unfinished),
        route("PUT", "/{namespace}/runs/{run}", submit),
        route("GET", "/{namespace}/runs/{run}", read),
        route("DELETE", "/{namespace}/runs/{run}", cancel),
    ]
