"""Builds the facts about a request or a plan that the guardian's rules can see."""

from hivelet.base.values import as_text
from hivelet.guardian.facts import PlanFacts
from hivelet.guardian.verdicts import Verdict
from hivelet.protocol.journal import Outcome
from hivelet.protocol.tasks import TaskInput
from hivelet.resources.catalog import Catalog
from hivelet.resources.spec.plan import PlanTask


def plan_facts(plan: list[PlanTask]) -> PlanFacts:
    return PlanFacts(
        tasks=[task.plain() for task in plan],
        tools=sorted({tool for task in plan for tool in task.granted_tools()}),
        agents=sorted({task.agent for task in plan if task.agent}),
    )


def request_facts(task_input: TaskInput) -> dict[str, object]:
    return {
        "args": task_input.input,
        "text": as_text(task_input.input.get("text", "")),
        "plan": plan_facts(task_input.plan or []),
    }


def target_facts(catalog: Catalog, name: str, task_input: TaskInput) -> dict[str, str]:
    kind = "Swarm" if name.partition("/")[0] in catalog.swarms else "Agent"
    return {"kind": kind, "name": name, "task": task_input.entry or ""}


def failure(verdict: Verdict) -> Outcome:
    """Returns the failed outcome for a verdict that denies an action."""
    return Outcome.failed(verdict.reason, verdict.message)
