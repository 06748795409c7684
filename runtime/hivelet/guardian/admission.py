"""What a schema cannot check: a resource on its own, and among its namespace's others."""

import ast
from collections.abc import Iterator
from dataclasses import dataclass

from hivelet.errors import HiveletError, Reason, suggest
from hivelet.resources.agent import Agent
from hivelet.resources.base import Resource
from hivelet.resources.catalog import Catalog
from hivelet.resources.common import ModelChoice
from hivelet.resources.plan import plan_problems
from hivelet.resources.run import Run
from hivelet.resources.swarm import Swarm

NAME_TAKEN = "NameTaken"


@dataclass(frozen=True)
class Finding:
    location: tuple[str | int, ...]
    reason: str
    message: str
    lines_down: int = 0

    @property
    def is_absence(self) -> bool:
        """Whether another resource could mend it. A cluster admits such a resource, and waits."""
        return self.reason in (Reason.NOT_FOUND, Reason.NO_MODEL)


def findings(resource: Resource, catalog: Catalog) -> Iterator[Finding]:
    match resource:
        case Agent():
            yield from _agent(resource, catalog)
        case Swarm():
            yield from _swarm(resource, catalog)
        case Run():
            yield from _run(resource, catalog)


def _agent(agent: Agent, catalog: Catalog) -> Iterator[Finding]:
    spec = agent.spec
    if agent.name in catalog.swarms:
        yield _name_taken(agent, "A Swarm")
    if spec.code and spec.code.inline:
        try:
            ast.parse(spec.code.inline)
        except (SyntaxError, ValueError, RecursionError, MemoryError) as error:
            line = getattr(error, "lineno", None) or 1
            message = f"Line {line} is not valid Python: {getattr(error, 'msg', error)}. Mend the code."
            yield Finding(("spec", "code", "inline"), Reason.INVALID_CODE, message, line)
    for index, variable in enumerate(spec.env):
        if variable.name.startswith("HIVELET_"):
            message = "Names that start with `HIVELET_` are reserved. Choose another."
            yield Finding(("spec", "env", index, "name"), Reason.INVALID_INPUT, message)
    if spec.model or not spec.code:
        yield from _model(("spec", "model"), spec.model, catalog)
    for index, name in enumerate(spec.agents):
        yield from _known(("spec", "agents", index), name, catalog)


def _swarm(swarm: Swarm, catalog: Catalog) -> Iterator[Finding]:
    spec = swarm.spec
    if swarm.name in catalog.agents:
        yield _name_taken(swarm, "An Agent")
    for role, choice in (("orchestrator", spec.orchestrator.model), ("planner", spec.planner.model)):
        if choice:
            yield from _model(("spec", role, "model"), choice, catalog)
    if spec.planner.agent:
        yield from _known(("spec", "planner", "agent"), spec.planner.agent, catalog)
    for index, name in enumerate(spec.agents):
        yield from _known(("spec", "agents", index), name, catalog)


def _run(run: Run, catalog: Catalog) -> Iterator[Finding]:
    spec = run.spec
    field, names = ("swarm", catalog.swarms) if spec.swarm else ("agent", catalog.agents)
    if spec.target not in names:
        message = f"There is no {field.title()} `{spec.target}`. {suggest(spec.target, names)}"
        yield Finding(("spec", field), Reason.NOT_FOUND, message)
    if not spec.plan:
        return
    if swarm := catalog.swarms.get(spec.target):
        problems = plan_problems(spec.plan, swarm.agents, swarm.zombies.tools if swarm.zombies else None)
    else:
        # Without its swarm, only the plan's own shape can be judged.
        agents = [task.agent for task in spec.plan if task.agent]
        problems = plan_problems(spec.plan, agents, {tool for task in spec.plan for tool in task.granted_tools()})
    for problem in problems:
        yield Finding(("spec", "plan", problem.index, problem.field), Reason.INVALID_PLAN, problem.message)


def _name_taken(resource: Resource, other: str) -> Finding:
    message = f"{other} is named `{resource.name}` too, and the two kinds share their names. Rename one."
    return Finding(("metadata", "name"), NAME_TAKEN, message)


def _known(location: tuple[str | int, ...], name: str, catalog: Catalog) -> Iterator[Finding]:
    try:
        catalog.find(name)
    except HiveletError as error:
        yield Finding(location, error.reason, error.message)


def _model(location: tuple[str, ...], choice: ModelChoice | None, catalog: Catalog) -> Iterator[Finding]:
    try:
        catalog.profile(choice.profile if choice else None)
    except HiveletError as error:
        yield Finding(location, error.reason, error.message)
