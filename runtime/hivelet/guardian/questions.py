"""Writes the text of an approval request. Nothing is truncated, because the approval covers exactly what is shown."""

import math
from collections.abc import Iterator

from hivelet.base.json.text import escaped, json_text
from hivelet.base.values import Json, as_text
from hivelet.guardian.facts import Facts, PlanFacts
from hivelet.guardian.invisible import visible
from hivelet.guardian.verdicts import Verdict

_LINES = 1_000
"""The maximum number of arguments that get a line each. More arguments are shown as one object."""


def _shown(args: dict[str, Json]) -> Iterator[str]:
    if len(args) > _LINES:
        yield f"  {escaped(as_text(args))}"
        return
    for name, value in args.items():
        if isinstance(value, str) and "\n" in value:
            yield f"  {json_text(name)[1:-1]}:"
            yield "    " + "\n    ".join(value.split("\n"))
        else:
            yield f"  {json_text(name)[1:-1]}: {as_text([value])[1:-1]}"


def _tasks(plan: PlanFacts) -> Iterator[str]:
    for task in plan.tasks:
        yield f"- {task['id']}"
        own = {name: value for name, value in task.items() if name not in ("id", "arguments") and value != []}
        yield from _shown(own | {f"arguments.{name}": value for name, value in task.get("arguments", {}).items()})


def _plan(plan: PlanFacts) -> Iterator[str]:
    yield from _tasks(plan)
    if plan.agents:
        yield f"Agents, each with its own tools: {', '.join(plan.agents)}"
    if plan.tools or not plan.agents:
        yield f"Tools: {', '.join(plan.tools) or 'none'}"
    yield f"Models: {', '.join(plan.models) or 'none'}"
    cost = "no limit. `budget.usd` sets one." if math.isinf(plan.max_usd) else f"${plan.max_usd:.4f}"
    yield f"Highest possible cost: {cost}"


def approval_text(facts: Facts, verdict: Verdict) -> str:
    """Returns the text that an approver reads: why approval is needed, and what the action would do."""
    doing = {
        "run": f"`{facts.caller.name}` asks `{facts.agent}`",
        "plan": f"`{facts.agent}` wants to carry out this plan",
        "spawn": f"`{facts.agent}` wants to start a zombie for",
        "call": f"`{facts.agent}` wants to ask `{facts.subject}`",
        "model": f"`{facts.agent}` wants to send this to the model `{facts.subject}`",
        "publish": f"`{facts.agent}` wants to publish `{facts.subject}` with",
        "tool": f"`{facts.agent}` wants to call `{facts.tool}` with",
    }[facts.action]
    details = _shown(facts.args if facts.action != "model" else {"messages": facts.text})
    lines = [
        *(requirement.message or f"`{requirement.rule}` requires approval." for requirement in verdict.needs),
        "",
        f"{doing}:",
    ]
    if facts.action == "spawn":
        lines += _shown({"task": facts.object["name"], "tools": facts.plan.tools})
    lines += [*_plan(facts.plan), *(["Input:", *details] if facts.args else [])] if facts.action == "plan" else details
    if facts.action in ("run", "call") and facts.plan.tasks:
        lines += ["With this plan:", *_tasks(facts.plan)]
    if facts.run.tainted:
        lines.append("This task has read from an untrusted source.")
    return visible("\n".join(lines))
