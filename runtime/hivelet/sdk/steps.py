"""Checks and runs an agent's step graph, in which each step starts as soon as its dependencies are done."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from hivelet.base.values import Json
from hivelet.errors import HiveletError, Reason, suggest
from hivelet.resources.spec import graph
from hivelet.resources.spec.references import RESERVED, references, resolve
from hivelet.sdk.context import apply
from hivelet.sdk.functions import Function
from hivelet.sdk.retries import Retries, run_step
from hivelet.sdk.runtime.attempt import Attempt


@dataclass(frozen=True)
class Step:
    function: Function
    depends_on: tuple[str, ...]
    input_map: Mapping[str, Json]
    retries: Retries

    def dependencies(self) -> list[str]:
        """Returns the steps in `depends_on`, and those that `input_map` refers to."""
        implied = [reference.source for reference in references(dict(self.input_map)) if reference.source != "input"]
        return list(dict.fromkeys([*self.depends_on, *implied]))

    def values(self, input: Mapping[str, Json], done: Mapping[str, Json]) -> dict[str, Json]:
        """Returns the step's arguments, taken from the input and from the results of its dependencies in `done`."""
        others = {**done, **resolve(dict(self.input_map), {**done, "input": input})}
        values = self.function.pick(input, others)
        for name, parameter in self.function.named.items():
            if name not in values and parameter.default is parameter.empty:
                raise HiveletError(
                    Reason.INVALID_INPUT,
                    f"Step `{self.function.name}` needs `{name}`, which is neither in the input nor in its "
                    f"`depends_on`. It has: {', '.join({**input, **others}) or 'nothing'}.",
                )
        return values


def schema(steps: Mapping[str, Step]) -> dict[str, Any]:
    """Returns the JSON Schema of the request fields that the steps read by name."""
    merged: dict[str, Any] = {"type": "object", "properties": {}, "required": [], "$defs": {}}
    for step in steps.values():
        step_schema, filled = step.function.schema(), {*step.dependencies(), *step.input_map}
        mapped = (each.path[0] for each in references(dict(step.input_map)) if each.source == "input" and each.path)
        merged["properties"] = {name: {} for name in mapped} | merged["properties"]
        merged["properties"] |= {
            name: each for name, each in step_schema.get("properties", {}).items() if name not in filled
        }
        merged["required"] += [
            name for name in step_schema.get("required", []) if name not in {*filled, *merged["required"]}
        ]
        merged["$defs"] |= step_schema.get("$defs", {})
    return {key: value for key, value in merged.items() if value}


def graph_of(steps: Mapping[str, Step]) -> graph.Graph:
    return {name: step.dependencies() for name, step in steps.items()}


def check(steps: Mapping[str, Step]) -> None:
    """Raises `InvalidCode` for a reserved name, an unknown dependency or parameter, or a cycle."""

    def refuse(message: str) -> HiveletError:
        return HiveletError(Reason.INVALID_CODE, message)

    for name, step in steps.items():
        if name in RESERVED:
            raise refuse(f"The name `{name}` is reserved for references. Give the step another name.")
        for other in step.dependencies():
            if other not in steps:
                raise refuse(f"Step `{name}` depends on the unknown step `{other}`. {suggest(other, steps)}")
        parameters = step.function.parameters
        if not step.function.takes_any:
            for key in set(step.input_map) - set(parameters):
                raise refuse(f"Step `{name}` maps `{key}`, but has no such parameter. {suggest(key, parameters)}")
    if loop := graph.cycle(graph_of(steps)):
        raise refuse(f"These steps wait for each other: {' -> '.join(loop)}. Remove one dependency.")


async def run(steps: Mapping[str, Step], attempt: Attempt) -> Json:
    """Runs the graph, and returns its last step's result. With several last steps, it returns their results by name."""

    async def run_one(name: str, done: dict[str, Json]) -> Json:
        step = steps[name]
        values = step.values(attempt.task_input.input, done)
        return await run_bound(attempt, step.function, values, step.retries, is_last=ends == [name])

    ends = graph.ends(edges := graph_of(steps))
    return graph.result(edges, await graph.execute(edges, run_one))


async def run_bound(
    attempt: Attempt,
    function: Function,
    values: dict[str, Json],
    retries: Retries,
    *,
    is_last: bool = False,
) -> Json:
    """Runs a function as a step, with its parameters filled by name."""
    return await run_step(
        attempt,
        function.name,
        values,
        lambda: apply(attempt, function, function.bind(values)),
        retries,
        is_last=is_last,
    )
