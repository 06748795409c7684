"""For the command line and the console: who is there, and starting, following and retrying runs."""

import asyncio
import uuid
from contextlib import suppress

from starlette.requests import Request
from starlette.routing import Route

from hivelet import __version__
from hivelet.engine.retries import Unconfirmed, retry_of
from hivelet.engine.runs import Runs, RunView, Submission, TaskView, unknown_run
from hivelet.engine.stories import Stories
from hivelet.errors import HiveletError, Reason
from hivelet.gateway.a2a_door import READING
from hivelet.gateway.doors import Platform, new_run, number_in
from hivelet.gateway.identity import Visitor
from hivelet.link import commands as c
from hivelet.link import stories as s
from hivelet.resources.catalog import Catalog
from hivelet.resources.seats import Seat
from hivelet.values import digest

_WAIT_SECONDS = 5
_PAGE, _LARGEST_PAGE = 50, 200


def _member(catalog: Catalog, name: str, present: set[str], callable: bool) -> c.Member:
    agent, swarm = catalog.agents.get(name), catalog.swarms.get(name)
    absent = "on demand" if agent and (agent.a2a or agent.may_sleep) else "no worker"
    examples = [example for skill in catalog.skills(name) for example in skill.examples[:1]]
    return c.Member(
        name=name,
        kind="Agent" if agent else "Swarm",
        description=catalog.find(name).description,
        state="suspended" if catalog.suspended(name) else "live" if name in present else absent,
        callable=callable,
        suggestions=(swarm and swarm.suggestions) or examples[:4],
        tools=agent.tools if agent else swarm.zombies.tools if swarm and swarm.zombies else [],
        agents=catalog.callees(name),
    )


async def _readable_agents(visitor: Visitor, tasks: list[TaskView]) -> set[str]:
    """What an agent does inside is not for all who may call it."""
    return {owner for owner in {Seat.parse(task.seat).owner for task in tasks} if await visitor.may(owner, "read")}


def routes(platform: Platform) -> list[Route]:
    engine, route = platform.engine, platform.api_route

    async def viewed(request: Request, visitor: Visitor, *, tasks: bool = True) -> RunView:
        view = await Runs(engine, visitor.catalog).find(request.path_params["run"], tasks=tasks)
        if not (view and await visitor.may_have(view.caller, view.target, *READING)):
            raise unknown_run()
        return view

    async def readable(visitor: Visitor, tasks: list[TaskView]) -> list[TaskView]:
        allowed = await _readable_agents(visitor, tasks)
        if tasks and not allowed:
            raise visitor.forbidden("read", f"the tasks of `{Seat.parse(tasks[0].seat).owner}`")
        return [task for task in tasks if Seat.parse(task.seat).owner in allowed]

    async def overview(request: Request, visitor: Visitor) -> c.Overview:
        catalog, callable = visitor.catalog, set(await visitor.callable())
        names = [name for name in catalog.names() if name in callable or await visitor.may(name, *READING)]
        present = await engine.catalogs.present(catalog.tenant) if names else set()
        members = [_member(catalog, name, present, name in callable) for name in sorted(names)]
        return c.Overview(user=visitor.caller.origin.name, version=__version__, members=members)

    async def page(request: Request, visitor: Visitor) -> s.RunPage:
        state, to, start = (request.query_params.get(name, "") for name in ("state", "to", "id"))
        allowed: dict[tuple[bool, str], bool] = {}

        async def wanted(run: s.RunRow) -> bool:
            if state not in ("", run.state) or to not in ("", run.to) or not run.id.startswith(start):
                return False
            if (key := (run.caller == visitor.caller.origin.name, run.to)) not in allowed:
                allowed[key] = await visitor.may_have(run.caller, run.to, *READING)
            return allowed[key]

        size = min(number_in(request, "limit") or _PAGE, _LARGEST_PAGE)
        return await Stories(engine, visitor.catalog).page(wanted, number_in(request, "before"), size)

    async def start(request: Request, visitor: Visitor) -> str:
        new, caller = await new_run(request), visitor.caller.origin
        await visitor.must(new.to, "call")
        visitor.catalog.find(new.to)
        more = new.model_dump(include={"context", "files", "uploads"})
        id = digest(caller.name, new.id)
        submission = Submission(id, new.to, caller, new.input, entry=new.task, stream=True, chat=True, **more)
        await Runs(engine, visitor.catalog).submit(submission)
        return id

    async def story(request: Request, visitor: Visitor) -> s.Story:
        """With `after`, it waits a while for news."""
        after, tenant = number_in(request, "after"), visitor.catalog.tenant
        with engine.signals.watch(tenant, f"log:{request.path_params['run']}") as watch:
            if (
                after is not None
                and (view := await viewed(request, visitor, tasks=False)).open
                and view.logged == after
            ):
                with suppress(TimeoutError):
                    await asyncio.wait_for(watch.changed(), _WAIT_SECONDS)
        view = await viewed(request, visitor)
        updates = (
            []
            if after is None or after >= view.logged
            else await engine.runs.updates(tenant, view.id, after, view.logged)
        )
        return await Stories(engine, visitor.catalog).story(
            view, updates, await _readable_agents(visitor, [each for each in view.tasks if each.reason])
        )

    async def task(request: Request, visitor: Visitor) -> s.TaskStory:
        view = await viewed(request, visitor)
        tasks = [each for each in view.tasks if each.id == request.path_params["task"]]
        if not await readable(visitor, tasks):
            raise HiveletError(Reason.NOT_FOUND, "The run has no such task.")
        return await Stories(engine, visitor.catalog).task(view, tasks[0].id)

    async def logs(request: Request, visitor: Visitor) -> list[s.Printed]:
        wanted = request.query_params.get("task")
        tasks = [each for each in (await viewed(request, visitor)).tasks if wanted in (None, each.id)]
        after = number_in(request, "after") or 0
        return await Stories(engine, visitor.catalog).printed(await readable(visitor, tasks), after)

    async def retry(request: Request, visitor: Visitor) -> s.RetryReply:
        """A run has one retry. To ask again gives that."""
        asked = s.RetryRequest.model_validate_json(await request.body() or b"{}")
        view, caller = await viewed(request, visitor), visitor.caller.origin
        await visitor.must(view.target, "call")
        if view.caller != caller.name:
            await visitor.must(view.target, "read")
        if visitor.caller.owner and view.caller == c.LOCAL_CALLER:
            # A laptop's owner has two tokens: one for the command line and the console, and one to give away.
            caller = caller.model_copy(update={"name": c.LOCAL_CALLER})
        runs, id = Runs(engine, visitor.catalog), uuid.uuid4().hex
        if not view.retried_as:
            try:
                await runs.submit(await retry_of(engine, visitor.catalog.tenant, view, id, caller, {*asked.confirmed}))
            except Unconfirmed as error:
                return s.RetryReply(unconfirmed=error.risks)
        # A retry that a rule denies is not linked, so that there can be another.
        found = await runs.view((await runs.view(view.id)).retried_as or id)
        if not await visitor.may_have(found.caller, found.target, *READING):
            raise HiveletError(Reason.INVALID_INPUT, f"`{found.caller}` has retried this run already.")
        return s.RetryReply(id=found.id, is_new=found.id == id)

    return [
        route("GET", "", overview),
        route("GET", "/runs", page),
        route("POST", "/runs", start),
        route("GET", "/runs/{run}", story),
        route("GET", "/runs/{run}/tasks/{task}", task),
        route("GET", "/runs/{run}/logs", logs),
        route("POST", "/runs/{run}/retry", retry),
    ]
