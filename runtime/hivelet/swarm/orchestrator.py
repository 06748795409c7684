"""Runs a swarm's requests, by routing each to a member or by getting a plan for it."""

from hivelet.base.values import as_json
from hivelet.errors import HiveletError, Reason
from hivelet.protocol.journal import Outcome
from hivelet.resources.spec import graph
from hivelet.resources.spec.plan import PlanTask
from hivelet.resources.spec.references import RESERVED
from hivelet.sdk.context import Context
from hivelet.sdk.runtime.attempt import Attempt
from hivelet.swarm.plans.rounds import Rounds
from hivelet.swarm.plans.runner import PlanRunner
from hivelet.swarm.recommendations import advise
from hivelet.swarm.routing import SwarmRouter, is_open_ended, transcript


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
    if not (attempt.task_config.peers or is_open_ended(attempt.task_config.grant)):
        raise HiveletError(Reason.NO_ROUTE, "The swarm has no member at present.")
    return await Rounds(attempt).answer()


def _task_for(member: str) -> PlanTask:
    return PlanTask(id="task" if member in RESERVED else member, agent=member)


async def _run_plan(attempt: Attempt, plan: list[PlanTask]) -> Outcome:
    """Runs a plan exactly as it is given."""
    runner = PlanRunner(attempt)
    await runner.submit(plan)
    try:
        await runner.run(plan, stops=True, streams=True)
        value = as_json(graph.result(runner.edges(), runner.values()), "The plan's result")
    except HiveletError as error:
        raise runner.failure(error) from None
    for each in runner.failed():
        await attempt.journal.note(f"{each.shortfall()} The plan went on.")
    return Outcome(value=value, files=runner.files())
