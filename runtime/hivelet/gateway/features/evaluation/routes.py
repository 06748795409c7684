"""Serves the routes that start an evaluation's runs, and that read a run as a case."""

from starlette.requests import Request
from starlette.routing import Route

from hivelet.base.values import check_json, digest
from hivelet.errors import HiveletError, Reason
from hivelet.gateway.auth.identity import Principal
from hivelet.gateway.core.catalogs import PerNamespace
from hivelet.gateway.core.records.runs import RunView
from hivelet.gateway.core.runs import Runs, unknown_run
from hivelet.gateway.core.submissions import Submission
from hivelet.gateway.features.evaluation.recordings import Recordings
from hivelet.gateway.http.routing import Router, new_run, parsed
from hivelet.protocol.evaluation import SavedRun, Trial, TrialFacts
from hivelet.resources.pools import WorkerPool
from hivelet.resources.spec.choice import ModelChoice


def routes(router: Router, runs_in: PerNamespace[Runs], recordings: Recordings) -> list[Route]:
    async def start(request: Request, principal: Principal) -> str:
        """Starts a run that has no user. Choosing its model and its tools' results takes more than the verb `call`."""
        new, catalog = await new_run(request), principal.catalog
        await principal.must(new.to, "call")
        await principal.must(new.to, "evaluate")
        trial = parsed(Trial, check_json(new.input, "The case", Reason.INVALID_INPUT))
        is_dry = trial.recorded is not None
        if (is_dry or trial.model or trial.is_judging) and not catalog.needs_worker(catalog.entry_pool(new.to)):
            message = f"`{new.to}` is an external agent, so `--dry`, `--models` and `judge` do not work with it."
            raise HiveletError(Reason.INVALID_INPUT, message)
        if trial.model:
            catalog.eligible(ModelChoice.model_construct(profile=trial.model))
        caller = principal.caller.origin.model_copy(update={"anonymous": True, "model": trial.model, "dry": is_dry})
        submission = Submission(
            digest(caller.name, new.id),
            new.to,
            caller,
            trial.input,
            files=new.files,
            uploads=new.uploads,
            entry=new.task,
            chat=True,
            brings_history=True,
            recorded=trial.recorded or (),
            is_judging=trial.is_judging,
        )
        await runs_in(catalog).submit(submission)
        return submission.id

    async def readable(request: Request, principal: Principal) -> RunView:
        view = await runs_in(principal.catalog).find(request.path_params["run"], tasks=True)
        if not (view and await principal.may_access_run(view.caller, view.target, "read")):
            raise unknown_run()
        for owner in sorted({WorkerPool.parse(task.pool).owner for task in view.tasks}):
            await principal.must(owner, "read")
        return view

    async def facts(request: Request, principal: Principal) -> TrialFacts:
        return await recordings.facts(principal.catalog.tenant, await readable(request, principal))

    async def saved(request: Request, principal: Principal) -> SavedRun:
        return await recordings.saved(principal.catalog.tenant, await readable(request, principal))

    return [
        router.api_route("POST", "/trials", start),
        router.api_route("GET", "/runs/{run}/facts", facts),
        router.api_route("GET", "/runs/{run}/case", saved),
    ]
