"""Serves the reports on the ledger of spend."""

from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from hivelet.gateway.auth.identity import Principal
from hivelet.gateway.features.usage.reports import UsageQuery, UsageReports
from hivelet.gateway.http.routing import Router, parsed
from hivelet.protocol.usage import USAGE_PATH, UsageReport

_RESOURCE = "usage"


def _query(request: Request) -> UsageQuery:
    by = list(dict.fromkeys(filter(None, request.query_params.get("by", "").split(","))))
    return parsed(UsageQuery, {**request.query_params, "by": by})


def routes(router: Router, reports: UsageReports) -> list[Route]:
    async def of_namespace(request: Request, principal: Principal) -> UsageReport:
        caller, catalog = principal.caller, principal.catalog
        if await router.access.may(caller, "read", catalog.namespace, _RESOURCE, ""):
            return await reports.of_namespace(catalog, _query(request), None)
        if not await principal.callable():
            raise principal.forbidden("read", f"`{_RESOURCE}`")
        return await reports.of_namespace(catalog, _query(request), caller.origin.name)

    async def of_all_namespaces(request: Request) -> Response:
        caller = await router.caller(request)
        if not await router.access.may(caller, "read", "", _RESOURCE, ""):
            fix = "That requires a ClusterRoleBinding to `hivelet-usage-reader`."
            raise HTTPException(403, f"`{caller.origin.name}` may not read the spend of all namespaces. {fix}")
        report = await reports.of_all_namespaces(_query(request))
        return Response(report.model_dump_json(), media_type="application/json")

    return [router.api_route("GET", USAGE_PATH, of_namespace), Route(USAGE_PATH, of_all_namespaces)]
