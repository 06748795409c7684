"""Makes every decision about a task's action. The task's grant must allow it, and the rules may then restrict it."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Literal

from pydantic_core import to_json

from hivelet.base.checkers import TooCostly, confined
from hivelet.errors import Reason
from hivelet.guardian.facts import CallerFacts, Facts, RunFacts
from hivelet.guardian.grants import CallerInfo, Grant
from hivelet.guardian.policy import Policy
from hivelet.guardian.verdicts import Verdict
from hivelet.resources.spec.plan import PlanTask, plan_problems
from hivelet.resources.spec.tools import CODE_TOOLS, covers, traits
from hivelet.resources.spec.topics import matches

RISKY = 0.5
LOCAL_CODE = "local-code"
_LOCAL_ZOMBIE = "A model may have written this code, and it runs outside any sandbox."
_LOCAL_SANDBOX = (
    "A model may have written this code. On a laptop a sandbox is only a process, with your rights and your network. "
    "Approving also allows all the later code of this conversation's sandbox."
)
_QUICK_PLAN_BYTES = 16 * 1024
OUT_OF_TASKS = Verdict.deny("The budget allows no more tasks. Raise `budget.tasks`.", Reason.BUDGET_EXCEEDED, "budget")
OUT_OF_TIME = Verdict.deny("The task ran out of time. Raise `budget.seconds`.", Reason.DEADLINE_EXCEEDED, "budget")
NO_CATALOG = Verdict.deny("The namespace's rules are not known, so nothing is allowed.", rule="catalog")


@dataclass(frozen=True)
class Actor:
    """Describes the acting task at the moment of the action."""

    agent: str
    grant: Grant
    origin: CallerInfo
    run: RunFacts
    tasks_left: int
    seconds_left: float

    def child_caller(self) -> CallerInfo:
        """Returns the caller's details for a child task, with this task's agent added to the chain."""
        return self.origin.model_copy(update={"chain": [*self.origin.chain, self.agent]})

    def facts(self, action: str, **parts: object) -> Facts:
        caller = CallerFacts(name=self.origin.name, groups=self.origin.groups, chain=self.origin.chain)
        return Facts.model_validate({"action": action, "agent": self.agent, "caller": caller, "run": self.run, **parts})


def suspended(name: str) -> Verdict:
    return Verdict.deny(f"`{name}` is suspended. Unset its `spec.suspend`.", Reason.SUSPENDED, "suspend")


def refuse_tool(tool: str, actor: Actor) -> Verdict | None:
    if covers(actor.grant.tools, tool):
        return None
    granted = ", ".join(actor.grant.tools) or "none"
    return Verdict.deny(f"`{actor.agent}` may not use `{tool}`. Its `tools` are: {granted}.")


def refuse_topics(topics: Iterable[str], field: Literal["publish", "subscribe"], actor: Actor) -> Verdict | None:
    for topic in topics:
        if not matches(getattr(actor.grant, field), topic):
            return Verdict.deny(f"`{actor.agent}` may not {field} `{topic}`. Add it to its `events.{field}`.")
    return None


def refuse_model(named: str | None, actor: Actor) -> Verdict | None:
    granted = actor.grant.models
    if granted is None or (granted and (named is None or named in granted)):
        return None
    return Verdict.deny(f"The plan gave `{actor.agent}` no {'other ' if granted else ''}model.")


async def confined_refuse_plan(plan: list[PlanTask], actor: Actor, earlier: Sequence[str] = ()) -> Verdict | None:
    """Works like `refuse_plan`, but checks a large plan, or one with schemas, in a child process."""
    if not any(task.output for task in plan) and len(to_json(plan)) < _QUICK_PLAN_BYTES:
        return refuse_plan(plan, actor, earlier)
    try:
        return await confined(actor.run.namespace, refuse_plan, plan, actor, earlier)
    except TooCostly as error:
        return Verdict.deny(f"The plan cannot be checked: {error}. Simplify its `output` schemas.", Reason.INVALID_PLAN)


def refuse_plan(plan: list[PlanTask], actor: Actor, earlier: Sequence[str] = ()) -> Verdict | None:
    """Returns a denial if the plan is invalid or exceeds the actor's grant or budget. It may refer to `earlier` ids."""
    if actor.grant.planner is None:
        return Verdict.deny(f"`{actor.agent}` is an Agent, and only a Swarm runs a plan.", Reason.INVALID_PLAN)
    if problems := plan_problems(plan, actor.grant.agents, actor.grant.zombie_tools, earlier):
        reason = Reason.DENIED if all(problem.exceeds_grant for problem in problems) else Reason.INVALID_PLAN
        return Verdict.deny(" ".join(problem.message for problem in problems[:10]), reason)
    return refuse_tasks(sum(task.for_each is None for task in plan), actor)


def refuse_call(agent: str, actor: Actor) -> Verdict | None:
    """Returns a denial if the actor may not start a child task on `agent` outside a plan."""
    grant = actor.grant
    if agent not in ([grant.planner] if grant.planner else grant.agents):
        return Verdict.deny(f"`{actor.agent}` may not call `{agent}`. Add it to its `agents`.")
    return refuse_tasks(1, actor)


def refuse_tasks(count: int, actor: Actor) -> Verdict | None:
    """Returns a denial if the budget has no room for `count` more child tasks."""
    if actor.grant.depth < 1:
        message = f"`{actor.agent}` is at the greatest depth that the budget allows. Raise `budget.depth`."
        return Verdict.deny(message, Reason.BUDGET_EXCEEDED, "budget")
    return None if count <= actor.tasks_left else OUT_OF_TASKS


def decide(facts: Facts, actor: Actor, policy: Policy) -> Verdict:
    """Returns the verdict of the rules on an action that the grant allows."""
    return OUT_OF_TIME if actor.seconds_left <= 0 else _with_grant(policy.judge(facts), facts, actor)


async def confined_decide(facts: Facts, actor: Actor, policy: Policy) -> Verdict:
    """Works like `decide`, but limits the work that the rules may take."""
    return OUT_OF_TIME if actor.seconds_left <= 0 else _with_grant(await policy.confined_judge(facts), facts, actor)


def _with_grant(verdict: Verdict, facts: Facts, actor: Actor) -> Verdict:
    if verdict.outcome == "deny":
        return verdict
    if facts.action == "tool" and facts.tool in CODE_TOOLS and actor.grant.code_needs_yes:
        return verdict.asking(LOCAL_CODE, _LOCAL_SANDBOX if actor.grant.has_sandbox else _LOCAL_ZOMBIE)
    if facts.action == "plan" and (why := _why_approve(facts, verdict, actor.grant)):
        return verdict.asking("approval", why)
    return verdict


def _why_approve(facts: Facts, verdict: Verdict, grant: Grant) -> str | None:
    if grant.approval != "risky":
        return "The swarm has `approval: always`." if grant.approval == "always" else None
    if verdict.risk >= RISKY:
        return f"The plan's risk is {verdict.risk:g}, by {', '.join(verdict.rules)}."
    changing = [tool for tool in facts.plan.tools if not traits(tool, grant.servers).read_only]
    if changing and not facts.plan.declared:
        return f"A model may have written this plan, and it uses {', '.join(changing)}."
    return None
