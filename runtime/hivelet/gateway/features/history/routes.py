"""Serves the routes that find, start, follow, cancel and retry runs.

The command line and the console use them.
"""

import asyncio
import uuid
from contextlib import aclosing, suppress

from starlette.requests import Request
from starlette.routing import Route

from hivelet.base.values import digest
from hivelet.errors import HiveletError, Reason
from hivelet.gateway.auth.identity import READING, Principal
from hivelet.gateway.core.catalogs import PerNamespace
from hivelet.gateway.core.records.drafts import DraftReader
from hivelet.gateway.core.records.runs import LogEntry, RunView, TaskView
from hivelet.gateway.core.runs import Runs, unknown_run
from hivelet.gateway.core.submissions import Submission
from hivelet.gateway.features.history.details import RunHistory, events_of, readable_agents
from hivelet.gateway.features.history.retries import RunRetries, UnconfirmedRisks
from hivelet.gateway.features.history.search import RunSearch
from hivelet.gateway.features.history.steps import TaskSteps
from hivelet.gateway.http.routing import Router, new_run, number_in, parsed
from hivelet.protocol.api import LOCAL_CALLER, CancelRequest
from hivelet.protocol.filters import RunFilter
from hivelet.protocol.history import (
    LogChunk,
    RetryReply,
    RetryRequest,
    RunDetail,
    RunPage,
    RunText,
    StepDetail,
    TaskDetail,
    ToolRow,
)
from hivelet.resources.pools import WorkerPool

_WAIT_SECONDS = 5
_PAGE, _LARGEST_PAGE = 50, 200


def routes(
    router: Router,
    runs_in: PerNamespace[Runs],
    history_in: PerNamespace[RunHistory],
    steps_in: PerNamespace[TaskSteps],
    search: RunSearch,
    retries: RunRetries,
) -> list[Route]:
    route = router.api_route

    async def find_run(request: Request, principal: Principal, *, tasks: bool = True) -> RunView:
        view = await runs_in(principal.catalog).find(request.path_params["run"], tasks=tasks)
        if not (view and await principal.may_access_run(view.caller, view.target, *READING)):
            raise unknown_run()
        return view

    async def readable(principal: Principal, tasks: list[TaskView]) -> list[TaskView]:
        allowed = await readable_agents(principal, tasks)
        if tasks and not allowed:
            raise principal.forbidden("read", f"the tasks of `{WorkerPool.parse(tasks[0].pool).owner}`")
        return [task for task in tasks if WorkerPool.parse(task.pool).owner in allowed]

    async def page(request: Request, principal: Principal) -> RunPage:
        size = min(number_in(request, "limit") or _PAGE, _LARGEST_PAGE)
        return await search.page(
            principal, parsed(RunFilter, dict(request.query_params)), number_in(request, "before"), size
        )

    async def start(request: Request, principal: Principal) -> str:
        new, caller = await new_run(request), principal.caller.origin
        await principal.must(new.to, "call")
        principal.catalog.find(new.to)
        more = new.model_dump(include={"context", "files", "uploads", "is_kept"})
        id = digest(caller.name, new.id)
        submission = Submission(id, new.to, caller, new.input, entry=new.task, stream=True, chat=True, **more)
        await runs_in(principal.catalog).submit(submission)
        return id

    async def run_detail(request: Request, principal: Principal) -> RunDetail | RunText:
        """Returns a run's details. With `after`, it first waits a few seconds for a new update.

        With `draft` and `draft_length` too, it returns only the model's new text if nothing else has changed.
        """
        after, runs, history = number_in(request, "after"), runs_in(principal.catalog), history_in(principal.catalog)
        if after is None:
            return await history.run(await find_run(request, principal), [], principal)
        id, number = request.path_params["run"], number_in(request, "draft")
        drafts = None if number is None else DraftReader(id, (number, number_in(request, "draft_length") or 0))
        view, news, logged = await find_run(request, principal, tasks=False), list[LogEntry](), after
        with suppress(TimeoutError):
            async with (
                asyncio.timeout(None) as waiting,
                aclosing(runs.follow(id, after=after, drafts=drafts)) as changes,
            ):
                async for news, view in changes:
                    if (logged := view.logged) != after or news or not view.open:
                        break
                    waiting.reschedule(asyncio.get_running_loop().time() + _WAIT_SECONDS)
        if drafts and news and logged == after:
            return RunText(news=events_of(id, news), draft=drafts.position)
        # The run may have moved on since its news were read, and must not look ended before they are complete.
        view = await find_run(request, principal)
        later = await runs.log(view, logged)
        news += drafts.read(later, view.logged, view.ended_drafts, None) if drafts else later
        detail = await history.run(view, news, principal)
        return detail.model_copy(update={"draft": drafts.position}) if drafts else detail

    async def find_task(request: Request, principal: Principal) -> tuple[RunView, TaskView]:
        view = await find_run(request, principal)
        tasks = [each for each in view.tasks if each.id == request.path_params["task"]]
        if not await readable(principal, tasks):
            raise HiveletError(Reason.NOT_FOUND, "The run has no such task.")
        return view, tasks[0]

    async def task(request: Request, principal: Principal) -> TaskDetail:
        found = await find_task(request, principal)
        return await steps_in(principal.catalog).task(*found, whole="whole" in request.query_params)

    async def step(request: Request, principal: Principal) -> StepDetail:
        found, key = await find_task(request, principal), request.path_params["key"]
        return await steps_in(principal.catalog).step(*found, key, pictures="pictures" in request.query_params)

    async def tools(request: Request, principal: Principal) -> list[ToolRow]:
        return await steps_in(principal.catalog).tools(
            await readable(principal, (await find_run(request, principal)).tasks)
        )

    async def logs(request: Request, principal: Principal) -> list[LogChunk]:
        wanted = request.query_params.get("task")
        tasks = [each for each in (await find_run(request, principal)).tasks if wanted in (None, each.id)]
        after = number_in(request, "after") or 0
        return await history_in(principal.catalog).logs(await readable(principal, tasks), after)

    async def retry(request: Request, principal: Principal) -> RetryReply:
        """Retries a run. A run has at most one retry, so a second request returns the same retry."""
        body = RetryRequest.model_validate_json(await request.body() or b"{}")
        view, caller = await find_run(request, principal), principal.caller.origin
        await principal.must(view.target, "call")
        if view.caller != caller.name:
            await principal.must(view.target, "read")
        if principal.caller.owner and view.caller == LOCAL_CALLER:
            # With the state of an earlier release, a laptop's owner may have a second name. See `local/identity.py`.
            caller = caller.model_copy(update={"name": LOCAL_CALLER})
        runs, id = runs_in(principal.catalog), uuid.uuid4().hex
        if not view.retried_as:
            try:
                await runs.submit(
                    await retries.submission(principal.catalog.tenant, view, id, caller, {*body.confirmed})
                )
            except UnconfirmedRisks as error:
                return RetryReply(unconfirmed=error.risks)
        # A retry that a rule denies is not linked to the run, so the run can be retried again.
        found = await runs.view((await runs.view(view.id)).retried_as or id)
        if not await principal.may_access_run(found.caller, found.target, *READING):
            raise HiveletError(Reason.INVALID_INPUT, f"`{found.caller}` has retried this run already.")
        return RetryReply(id=found.id, is_new=found.id == id)

    async def cancel(request: Request, principal: Principal) -> dict[str, str]:
        body, runs = CancelRequest.model_validate_json(await request.body()), runs_in(principal.catalog)
        views = [await runs.view(id) for id in body.runs]
        for view in views:
            if not await principal.may_access_run(view.caller, view.target, "cancel"):
                raise principal.forbidden("cancel", f"the run `{view.id}`")
        if body.to:
            await principal.must(body.to, "cancel")
            principal.catalog.find(body.to)
            for id in await runs.unfinished():
                with suppress(HiveletError):
                    views += [view] if (view := await runs.view(id)).target == body.to else []
        await runs.cancel_all([view.id for view in views], principal.caller.origin.name)
        return {view.id: (await runs.view(view.id)).state.shown for view in views}

    return [
        route("POST", "/cancel", cancel),
        route("GET", "/runs", page),
        route("POST", "/runs", start),
        route("GET", "/runs/{run}", run_detail),
        route("GET", "/runs/{run}/tasks/{task}", task),
        route("GET", "/runs/{run}/tasks/{task}/steps/{key}", step),
        route("GET", "/runs/{run}/tools", tools),
        route("GET", "/runs/{run}/logs", logs),
        route("POST", "/runs/{run}/retry", retry),
    ]
