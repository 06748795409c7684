"""Defines a task of the matching benchmark, and reads the tasks on which matching is tuned."""

import random
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import yaml

from benchmarks.matching import shop
from hivelet.base.values import Json, as_text
from hivelet.capabilities.answers import last_number
from hivelet.capabilities.probes.structure import schema_of
from hivelet.resources.spec.plan import PlanTask

DIMENSIONS = {
    "short": "instructionFollowing",
    "extraction": "structuredOutput",
    "math": "reasoning",
    "code": "codeGeneration",
    "documents": "contextSpan",
    "tools": "structuredOutput",
}
"""What each kind of task requires. A model without native tool calls makes them as structured output."""


@dataclass(frozen=True)
class Task:
    kind: str
    text: str
    is_right: Callable[[Json], bool]
    fields: dict[str, Json] = field(default_factory=dict)
    """Further fields of the plan's task."""

    def planned(self, levels: Mapping[str, float]) -> PlanTask:
        """With a weight of 0, `toolUsage` says that a tool must be called, and leaves the ranking as it is."""
        calls = {"toolUsage": 0.1} if self.fields.get("tools") else {}
        dimension = DIMENSIONS[self.kind]
        needs = {"requires": {dimension: levels[dimension], **calls}, "weights": dict.fromkeys(calls, 0) or None}
        return PlanTask.model_validate({"id": "task", "instruction": self.text, **needs, **self.fields})


def extraction(text: str, data: Json) -> Task:
    def is_right(result: Json) -> bool:
        return isinstance(result, dict) and all(
            as_text(result[key]).lower() == as_text(data[key]).lower() for key in data
        )

    return Task("extraction", text, is_right, {"output": schema_of(data)})


def ends_in(number: float, question: str, result: Json) -> bool:
    """Returns whether an answer's last number is right, either with or without those that the question has."""
    return number in (last_number(as_text(result)), last_number(as_text(result), question))


def _with_log(task: Json) -> str:
    draw = random.Random(task["ask"])
    lines = [
        f"Truck {draw.randint(1, 99)} {draw.choice(['left', 'reached'])} dock {draw.randint(1, 9)} "
        f"with {draw.randint(2, 40)} crates of {draw.choice(['tiles', 'paper', 'rice', 'cable', 'soap'])}."
        for _ in range(task["document"])
    ]
    lines.insert(draw.randrange(len(lines)), task["fact"])
    return "\n".join([*lines, "", task["ask"]])


def _task(kind: str, task: Json) -> Task:
    def is_right(result: Json) -> bool:
        if "number" in task:
            return ends_in(task["number"], task["ask"], result)
        words, called = re.findall(r"\w+", as_text(result).lower()), [task["call"]] if "call" in task else []
        return task["has"] in words and task.get("lacks") not in words and called == shop.CALLS

    if "data" in task:
        return extraction(task["ask"], task["data"])
    tools = {"code": {"tools": ["run_python"]}, "tools": {"tools": ["shop/*"]}}.get(kind, {})
    return Task(kind, _with_log(task) if "document" in task else task["ask"], is_right, tools)


def own_tasks() -> Sequence[Task]:
    found = yaml.safe_load(Path(__file__).with_name("tasks.yaml").read_bytes())
    return [_task(kind, task) for kind, tasks in found.items() for task in tasks]
