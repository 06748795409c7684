"""The one decision point. Every action of every task passes `decide` first."""

from dataclasses import dataclass
from typing import Any

from hivelet.errors import Reason
from hivelet.guardian.grants import Grant
from hivelet.resources.plan import PlanTask, plan_problems


@dataclass(frozen=True)
class UseTool:
    tool: str
    args: dict[str, Any]


@dataclass(frozen=True)
class UseModel:
    profile: str


@dataclass(frozen=True)
class AdoptPlan:
    plan: list[PlanTask]


@dataclass(frozen=True)
class CallAgent:
    """A child task outside any plan."""

    agent: str


@dataclass(frozen=True)
class StartPlanned:
    """A child task of the adopted plan. `task` is None when that has no such id."""

    id: str
    task: PlanTask | None


Action = UseTool | UseModel | AdoptPlan | CallAgent | StartPlanned


@dataclass(frozen=True)
class Standing:
    """The acting task, at this moment."""

    agent: str
    grant: Grant
    tasks_left: int
    seconds_left: float


@dataclass(frozen=True)
class Allow:
    pass


@dataclass(frozen=True)
class Deny:
    reason: Reason
    message: str


@dataclass(frozen=True)
class Ask:
    question: str


Verdict = Allow | Deny | Ask

OUT_OF_TASKS = Deny(Reason.BUDGET_EXCEEDED, "The budget allows no more tasks. Raise `budget.tasks`.")
OUT_OF_TIME = Deny(Reason.DEADLINE_EXCEEDED, "The task ran out of time. Raise `budget.seconds`.")


def decide(action: Action, actor: Standing) -> Verdict:
    if actor.seconds_left <= 0:
        return OUT_OF_TIME
    match action:
        case UseTool():
            return _tool(action, actor)
        case UseModel():
            return Allow()
        case AdoptPlan():
            return _plan(action.plan, actor)
        case CallAgent():
            return _call(action.agent, actor)
        case StartPlanned(task=None):
            return Deny(Reason.DENIED, f"`{action.id}` is no task of the accepted plan.")
        case StartPlanned():
            return _room(actor, 1)


def _tool(action: UseTool, actor: Standing) -> Verdict:
    if action.tool not in actor.grant.tools:
        granted = ", ".join(actor.grant.tools) or "none"
        return Deny(Reason.DENIED, f"`{actor.agent}` may not use `{action.tool}`. Its `tools` are: {granted}.")
    if action.tool == "run_python" and actor.grant.code_needs_yes:
        return Ask(f"Run this code, which a model may have written, outside any sandbox?\n\n{action.args.get('code')}")
    return Allow()


def _plan(plan: list[PlanTask], actor: Standing) -> Verdict:
    if actor.grant.planner is None:
        return Deny(Reason.INVALID_PLAN, f"`{actor.agent}` is an Agent, and only a Swarm runs a plan.")
    if problems := plan_problems(plan, actor.grant.agents, actor.grant.zombie_tools):
        return Deny(Reason.INVALID_PLAN, " ".join(problem.message for problem in problems[:10]))
    return _room(actor, sum(task.for_each is None for task in plan))


def _call(agent: str, actor: Standing) -> Verdict:
    grant = actor.grant
    if agent not in ([grant.planner] if grant.planner else grant.agents):
        return Deny(Reason.DENIED, f"`{actor.agent}` may not call `{agent}`. Add it to its `agents`.")
    return _room(actor, 1)


def _room(actor: Standing, tasks: int) -> Verdict:
    if actor.grant.depth < 1:
        message = f"`{actor.agent}` is at the greatest depth that the budget allows. Raise `budget.depth`."
        return Deny(Reason.BUDGET_EXCEEDED, message)
    return Allow() if tasks <= actor.tasks_left else OUT_OF_TASKS
