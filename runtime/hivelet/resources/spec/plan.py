"""Defines a plan, which is a list of tasks with their dependencies, and checks whether a swarm can run it."""

import ast
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Annotated, Any, Literal

from pydantic import Field

from hivelet import limits
from hivelet.base.schemas import schema_problem
from hivelet.errors import suggest
from hivelet.resources.base import Model, Name, Rule, excludes, needs
from hivelet.resources.spec import graph
from hivelet.resources.spec.choice import Scores, Weights
from hivelet.resources.spec.references import RESERVED, parse, references, strings
from hivelet.resources.spec.tools import ToolName, covers

TaskId = Annotated[str, Field(pattern=r"^[A-Za-z0-9_][-A-Za-z0-9_]*$", max_length=63)]
NOT_DONE = "Not done:"
"""The words before what a swarm could not do, in its answer and in its notes."""
_MOST_PROBLEMS = 20
_FOR_A_MODEL = ("tools", "requires", "weights", "output", "check")


class PlanTask(Model):
    id: TaskId = Field(description="The task's name, which must be unique in the plan.")
    tool: ToolName | None = Field(None, description="A tool that a zombie runs directly, without a model.")
    arguments: dict[str, Any] | None = Field(None, description="The arguments of `tool`.")
    instruction: str | None = Field(
        None, min_length=1, description="The work as text, for a zombie with a model or for `agent`."
    )
    tools: list[ToolName] | None = Field(None, description="The tools that the zombie's model may use.")
    requires: Scores | None = Field(
        None, description="The minimum score that the zombie's model needs in each dimension, from 0 to 1."
    )
    weights: Weights | None = Field(
        None, description="How much each dimension counts. By default, a weight equals the dimension's requirement."
    )
    output: dict[str, Any] | None = Field(None, description="A JSON Schema that the zombie's result must match.")
    check: str | None = Field(
        None,
        min_length=1,
        max_length=100_000,
        description="Python code that must run without an error for the zombie's result to count. It finds the result "
        "in the variable `result`.",
    )
    agent: Name | None = Field(None, description="The member of the swarm that runs the task.")
    input: dict[str, Any] | None = Field(None, description="The input for `agent`. The default is the run's input.")
    depends_on: list[TaskId] = Field(
        [], description="The ids of tasks to wait for, in addition to the tasks that this one refers to."
    )
    for_each: Any = Field(
        None,
        description="A list, or a reference to a list. The task runs once for each element, which it refers to as "
        "`$item`.",
    )
    retries: int | None = Field(
        None,
        ge=0,
        le=limits.PLAN_RETRIES,
        description="How often the task, or each item of `forEach`, is tried again after a failure that may be "
        "temporary. The default is 0.",
    )
    on_error: Literal["fail", "continue"] | None = Field(
        None,
        description="With `continue`, the result of a failed task or item is `{error: {reason, message}}`, and the "
        "plan goes on. The default is `fail`.",
    )

    checks = (
        Rule(
            "has(self.tool) || has(self.instruction) || has(self.agent)",
            lambda given: bool({"tool", "instruction", "agent"} & set(given)),
            "Say what the task does: give `tool`, `instruction` or `agent`.",
        ),
        excludes("tool", "instruction"),
        excludes("tool", "agent"),
        *(excludes(name, "agent") for name in _FOR_A_MODEL),
        *(needs(name, "instruction") for name in _FOR_A_MODEL),
        needs("arguments", "tool"),
        needs("input", "agent"),
    )

    def templates(self) -> dict[str, Any]:
        """Returns the fields that may contain references, by their names in a manifest."""
        return {
            "arguments": self.arguments,
            "instruction": self.instruction,
            "input": self.input,
            "forEach": self.for_each,
        }

    def dependencies(self) -> list[str]:
        implied = [ref.source for ref in references(self.templates()) if ref.source not in RESERVED]
        return list(dict.fromkeys([*self.depends_on, *implied]))

    def granted_tools(self) -> list[str]:
        tools = [self.tool] if self.tool else list(self.tools or [])
        return [*tools, "run_python"] if self.check and "run_python" not in tools else tools


Plan = Annotated[
    list[PlanTask],
    Field(
        min_length=1,
        max_length=limits.PLAN_TASKS,
        json_schema_extra={"x-kubernetes-list-type": "map", "x-kubernetes-list-map-keys": ["id"]},
    ),
]


@dataclass(frozen=True)
class PlanProblem:
    index: int
    field: str
    message: str
    exceeds_grant: bool = False
    """Whether the problem is only that the plan asks for a member or a tool that the swarm lacks."""


def graph_of(plan: Sequence[PlanTask]) -> graph.Graph:
    return {task.id: task.dependencies() for task in plan}


def plan_problems(
    plan: Sequence[PlanTask], agents: Collection[str], tools: Collection[str] | None, earlier: Collection[str] = ()
) -> list[PlanProblem]:
    """Returns the first problems that keep a swarm from running the plan.

    `agents` are the swarm's members. `tools` are its zombies' tools, or None if it has no zombies. `earlier` are the
    ids of the tasks that this plan adds to. The messages are also sent to the planner's model.
    """
    first = {task.id: index for index, task in reversed(list(enumerate(plan)))}
    known, problems = {*first, *earlier}, list[PlanProblem]()
    for index, task in enumerate(plan):
        if len(problems) >= _MOST_PROBLEMS:
            break
        found = [
            *_id_problems(task, first[task.id] != index),
            *islice(_reference_problems(task, known), _MOST_PROBLEMS),
        ]
        problems += [PlanProblem(index, field, f"Task `{task.id}` {text}") for field, text in found]
        lacking = islice(_grant_problems(task, agents, tools), _MOST_PROBLEMS)
        problems += [PlanProblem(index, field, f"Task `{task.id}` {text}", True) for field, text in lacking]
    if loop := graph.cycle(graph_of(plan)):
        message = f"These tasks wait for each other: {' -> '.join(loop)}. Remove one dependency to end the cycle."
        problems.append(PlanProblem(first[loop[0]], "dependsOn", message))
    return problems


def _id_problems(task: PlanTask, repeated: bool) -> Iterator[tuple[str, str]]:
    if repeated:
        yield "id", "has a duplicate id. Give each task its own."
    if task.id in RESERVED:
        yield "id", f"has an id that references reserve (`${task.id}`). Choose another."


def _reference_problems(task: PlanTask, ids: Collection[str]) -> Iterator[tuple[str, str]]:
    for name in task.depends_on:
        if name not in ids:
            yield "dependsOn", f"depends on the unknown task `{name}`. {suggest(name, set(ids) - {task.id})}"
    for field, template in task.templates().items():
        for text in strings(template):
            reference = parse(text)
            if reference is None:
                if text.startswith("$") and (name := text[1:].split(".")[0]) in ids:
                    yield (field, f"has `{text}`. Write `${name}.result` for a reference, or `${text}` for text.")
            elif reference.source == "item" and (task.for_each is None or field == "forEach"):
                yield (field, f"uses `{text}` where there is no item. Add `forEach`, or write `${text}` for text.")
            elif reference.source not in ids and reference.source not in RESERVED:
                yield field, f"has the unknown reference `{text}`. {suggest(reference.source, ids)}"
    if task.output is not None and (problem := schema_problem(task.output)):
        yield "output", f"has an `output` that is no JSON Schema: {problem}."
    if task.check is not None and (problem := _syntax_problem(task.check)):
        yield "check", f"has a `check` that is not valid Python: {problem}."
    items = task.for_each
    if not (items is None or isinstance(items, list) or (isinstance(items, str) and parse(items))):
        yield "forEach", "needs a list in `forEach`, or a reference such as `$input.rows`."


def _syntax_problem(code: str) -> str | None:
    try:
        ast.parse(code)
    except SyntaxError as error:
        return f"{error.msg}, on its line {error.lineno}"
    except (ValueError, RecursionError, MemoryError):
        return "it cannot be parsed"
    return None


def _grant_problems(
    task: PlanTask, agents: Collection[str], tools: Collection[str] | None
) -> Iterator[tuple[str, str]]:
    if task.agent:
        if task.agent not in agents:
            yield ("agent", f"names `{task.agent}`, which is no member of the swarm. {suggest(task.agent, agents)}")
    elif tools is None:
        yield ("id", "needs a zombie, and the swarm spawns none. Give the task an `agent`, or the swarm `zombies`.")
    else:
        for tool in task.granted_tools():
            if task.tool and tool.endswith("*"):
                yield "tool", f"has the pattern `{tool}`. Name one tool."
            elif not covers(tools, tool):
                field = "tool" if task.tool else "tools" if tool in (task.tools or ()) else "check"
                yield field, f"needs `{tool}`, which the swarm's `zombies.tools` lacks."
