"""Serves the overview of a namespace, the reports on its agents, and the start of a Run of `hivelet dev`."""

from collections.abc import Mapping
from typing import Protocol

from starlette.requests import Request
from starlette.routing import Route

from hivelet import __version__
from hivelet.base.values import digest
from hivelet.errors import HiveletError, Reason, suggest
from hivelet.gateway.auth.identity import READING, Principal
from hivelet.gateway.core.catalogs import PerNamespace
from hivelet.gateway.core.runs import Runs
from hivelet.gateway.core.submissions import Submission
from hivelet.gateway.features.agents.reports import AgentReports, member_of
from hivelet.gateway.http.routing import Router
from hivelet.protocol.api import AgentReport, DeclaredRun, Member, Overview, StartDeclared
from hivelet.resources.kinds.run import RunSpec


class RunManifests(Protocol):
    """Knows the Runs in a laptop's manifests. In a cluster, the operator starts those."""

    reload_error: str | None

    def declared_runs(self, namespace: str) -> Mapping[str, RunSpec]: ...

    def files_of(self, namespace: str, run: str) -> Mapping[str, bytes]: ...


async def _members(principal: Principal) -> list[Member]:
    catalog, callable = principal.catalog, set(await principal.callable())
    names = [name for name in catalog.names() if name in callable or await principal.may(name, *READING)]
    return [member_of(catalog, name, name in callable) for name in sorted(names)]


def routes(
    router: Router, reports: AgentReports, runs_in: PerNamespace[Runs], manifests: RunManifests | None, store_id: str
) -> list[Route]:
    async def overview(request: Request, principal: Principal) -> Overview:
        catalog, members = principal.catalog, await _members(principal)
        declared = manifests.declared_runs(catalog.namespace) if manifests else {}
        return Overview(
            user=principal.caller.origin.name,
            version=__version__,
            members=members,
            instance=digest(store_id, catalog.tenant)[:12] if members else "",
            reload_error=manifests.reload_error if manifests else None,
            may_audit=await principal.may_for_all("read"),
            declared=[DeclaredRun(name=name, to=spec.target, goal=spec.goal or "") for name, spec in declared.items()],
        )

    async def agents(request: Request, principal: Principal) -> list[AgentReport]:
        members = await _members(principal)
        readable = {each.name for each in members if await principal.may(each.name, "read")}
        return await reports.of(principal.catalog, members, readable)

    async def start(request: Request, principal: Principal) -> str:
        if manifests is None:
            raise HiveletError(Reason.INVALID_INPUT, "Only `hivelet dev` starts a Run by name. In a cluster, apply it.")
        name, namespace, caller = request.path_params["name"], principal.catalog.namespace, principal.caller.origin
        if (spec := (declared := manifests.declared_runs(namespace)).get(name)) is None:
            fix = suggest(name, declared) if declared else "Add one, or use `hivelet send`."
            raise HiveletError(Reason.NOT_FOUND, f"The manifests have no Run `{name}` in `{namespace}`. {fix}")
        await principal.must(spec.target, "call")
        id = digest(caller.name, StartDeclared.model_validate_json(await request.body()).id)
        await runs_in(principal.catalog).submit(Submission.of(id, caller, spec, manifests.files_of(namespace, name)))
        return id

    return [
        router.api_route("GET", "", overview),
        router.api_route("GET", "/agents", agents),
        router.api_route("POST", "/declared/{name}", start),
    ]
