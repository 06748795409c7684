"""Runs a swarm's requests, by routing each to a member or by getting a plan for it.

The gateway must accept a plan first. Each of its tasks then starts as soon as its own dependencies are done.
"""

import asyncio
from collections.abc import Mapping

from pydantic import TypeAdapter, ValidationError

from hivelet.base.values import Json, as_json, as_text
from hivelet.errors import HiveletError, Reason, error_summary
from hivelet.protocol.files import File, check_file_count, clash
from hivelet.protocol.journal import Outcome
from hivelet.protocol.tasks import TaskInput
from hivelet.protocol.worker.effects import SubmitPlan
from hivelet.resources.spec import graph
from hivelet.resources.spec.plan import Plan, PlanTask, graph_of
from hivelet.resources.spec.references import RESERVED, resolve, structured
from hivelet.sdk.context import Context
from hivelet.sdk.runtime.attempt import Attempt
from hivelet.sdk.runtime.failures import partial_of, with_partial
from hivelet.swarm.recommendations import advise
from hivelet.swarm.routing import SwarmRouter, is_open_ended, transcript

_PLAN: TypeAdapter[list[PlanTask]] = TypeAdapter(Plan)
_SUMMING_UP = "You get a goal, and the results of the tasks that were done for it. Answer the goal from them."


async def handle(attempt: Attempt) -> Outcome:
    """Runs one request to a swarm, which may be a measurement, a ready-made plan, or a goal to route or to plan for."""
    if batches := attempt.task_input.measure:
        from hivelet.swarm.measuring import measure  # The probes are large, and rarely needed.

        return await measure(attempt, batches)
    if plan := attempt.task_input.plan:
        return await _run_plan(attempt, plan)
    text = attempt.task_input.input.get("text")
    has_options = (
        attempt.task_config.peers or attempt.task_config.grant.tools or not is_open_ended(attempt.task_config.grant)
    )
    if isinstance(text, str) and text.strip() and has_options:
        routed = await SwarmRouter(attempt, text).route()
        if routed.route.by == "tool":
            return Outcome(value=await advise(Context(attempt), routed.text))
        if routed.route.by == "nobody":
            # In a chat, the person gets a reply. A program that sent a goal gets an error, since nothing was done.
            if attempt.task_config.chat:
                return Outcome(value=routed.text)
            raise HiveletError(Reason.NO_ROUTE, routed.text)
        attempt.task_input = attempt.task_input.model_copy(
            update={"input": {**attempt.task_input.input, "text": routed.text}}
        )
        if member := routed.route.to:
            return await _run_plan(attempt, [_task_for(member)])
    elif len(attempt.task_config.peers) == 1 and not is_open_ended(attempt.task_config.grant):
        return await _run_plan(attempt, [_task_for(next(iter(attempt.task_config.peers)))])
    if attempt.task_config.chat and (history := await Context(attempt).session.history()):
        # The planner and every task see the input, so the conversation goes there to explain a follow-up message.
        rest = {key: value for key, value in attempt.task_input.input.items() if key != "history"}
        attempt.task_input = attempt.task_input.model_copy(
            update={"input": {"conversation": transcript(history), **rest}}
        )
    return await _run_plan(attempt, await _write_plan(attempt))


def _task_for(member: str) -> PlanTask:
    return PlanTask(id="task" if member in RESERVED else member, agent=member)


async def _run_plan(attempt: Attempt, plan: list[PlanTask]) -> Outcome:
    # The orchestrator passes files on by digest and never reads one, so it needs no workspace.
    written = [task.model_dump(mode="json", exclude_defaults=True) for task in plan]
    await attempt.journal.remote(SubmitPlan, "plan", written, plan=plan)
    tasks, edges = {task.id: task for task in plan}, graph_of(plan)
    ends = graph.ends(edges)
    finished: dict[str, Json] = {}

    async def run(id: str, done: dict[str, Outcome]) -> Outcome:
        outcome = await _run_task(attempt, tasks[id], done, last=ends == [id])
        finished[id] = outcome.value
        return outcome

    try:
        outcomes = await graph.execute(edges, run)
    except HiveletError as error:
        raise with_partial(error, finished or partial_of(error)) from None
    value = graph.result(edges, {id: outcome.value for id, outcome in outcomes.items()})
    if not attempt.task_input.plan and len(ends) > 1 and attempt.task_config.has_model:
        system = f"{_SUMMING_UP}\n\n{attempt.task_config.instructions}".strip()
        value = await Context(attempt).invoke(
            _with_context(attempt, value, "Answer the goal."), system=system, stream=True
        )
    return Outcome(value=as_json(value, "The plan's result"), files=_artifacts(edges, outcomes))


async def _write_plan(attempt: Attempt) -> list[PlanTask]:
    task_config, grant = attempt.task_config, attempt.task_config.grant
    assert grant.planner is not None
    if not (task_config.peers or is_open_ended(grant)):
        raise HiveletError(Reason.NO_ROUTE, "The swarm has no member at present.")
    given = attempt.task_input.input
    request = {
        "text": as_text(given.get("text", "")),
        "input": {key: value for key, value in given.items() if key != "text"},
        "instructions": task_config.instructions,
        "agents": task_config.peers,
        "zombieTools": grant.zombie_tools,
        "files": sorted({*attempt.inputs, *attempt.earlier_inputs}),
    }
    written = (await attempt.journal.call(grant.planner, TaskInput(input=request))).value
    try:
        return _PLAN.validate_python(written)
    except ValidationError as error:
        message = f"`{grant.planner}` must return a list of plan tasks: {error_summary(error)}."
        raise HiveletError(Reason.INVALID_PLAN, message) from None


async def _run_task(attempt: Attempt, task: PlanTask, done: dict[str, Outcome], *, last: bool) -> Outcome:
    results = {id: outcome.value for id, outcome in done.items()}
    sources = {**results, "input": attempt.task_input.input}
    files = _in_folders({id: outcome.files for id, outcome in done.items()})
    if path := clash(attempt.inputs, files):
        message = f"The run's `inputs/{path}` is in the way of a task's files. Rename the file or the task."
        raise HiveletError(Reason.INVALID_PLAN, message)

    def task_input(sources: Mapping[str, Json]) -> TaskInput:
        return TaskInput(input=_input(attempt, task, sources, results), files={**attempt.task_input.files, **files})

    try:
        if task.for_each is None:
            task_inputs = [task_input(sources)]
        elif isinstance(items := structured(resolve(task.for_each, sources)), list):
            task_inputs = [task_input({**sources, "item": item}) for item in items]
        else:
            raise HiveletError(Reason.INVALID_INPUT, f"`forEach` needs a list, and got: {as_text(items)[:100]}")
    except HiveletError as error:
        raise HiveletError(error.reason, f"Task `{task.id}`: {error.message}") from None
    if task.for_each is None:
        return await attempt.journal.call(task.id, task_inputs[0], planned=True, stream=last)
    calls = [attempt.journal.call(task.id, each, planned=True, index=index) for index, each in enumerate(task_inputs)]
    outcomes = await graph.all_or_nothing([asyncio.create_task(call) for call in calls])
    by_index = {str(index): outcome.files for index, outcome in enumerate(outcomes)}
    return Outcome(value=[outcome.value for outcome in outcomes], files=_in_folders(by_index))


def _input(attempt: Attempt, task: PlanTask, sources: Mapping[str, Json], results: Mapping[str, Json]) -> Json:
    if task.tool:
        return {"tool": task.tool, "arguments": resolve(task.arguments or {}, sources)}
    given = {} if task.input is None else resolve(task.input, sources)
    known = {"item": sources["item"]} if "item" in sources else {}
    if task.instruction:
        instruction = as_text(resolve(task.instruction, sources))
        shape = {} if task.output is None else {"output": task.output}
        return {**given, **shape, "text": _with_context(attempt, {**results, **known}, instruction)}
    return {**attempt.task_input.input, **known} if task.input is None else given


def _with_context(attempt: Attempt, results: Mapping[str, Json], instruction: str) -> str:
    """Returns a prompt with the goal, the input, the earlier results and the instruction.

    The instruction comes last, because a small model follows it best there.
    """
    given = dict(attempt.task_input.input)
    goal = given.pop("text", "")
    context = {"The overall goal": goal, "Input": given}
    paragraphs = [f"{title}: {as_text(value)}" for title, value in context.items() if value]
    paragraphs += [
        f"{'Item' if id == 'item' else f'Result of {id}'}: {as_text(value)}" for id, value in results.items()
    ]
    return "\n\n".join([*paragraphs, f"Your task: {instruction}"]) if paragraphs else instruction


def _in_folders(by_folder: Mapping[str, Mapping[str, File]]) -> dict[str, File]:
    files = {f"{folder}/{path}": file for folder, inside in by_folder.items() for path, file in inside.items()}
    check_file_count(len(files))
    return files


def _artifacts(edges: graph.Graph, outcomes: Mapping[str, Outcome]) -> dict[str, File]:
    """Returns the run's files. The last task's files keep their names, and each other task's go under its id."""
    by_task = {id: outcome.files for id, outcome in outcomes.items()}
    everything = _in_folders(by_task)
    if len(last := graph.ends(edges)) > 1:
        return everything
    own = by_task.pop(last[0])
    others = _in_folders(by_task)
    return everything if clash(own, others) else {**own, **others}
