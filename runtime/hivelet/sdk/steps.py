"""Step graphs: functions that run as soon as those they depend on have."""

import copy
import inspect
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any

from hivelet.errors import HiveletError, Reason, suggest
from hivelet.resources import graph
from hivelet.resources.references import RESERVED, references, resolve
from hivelet.sdk.attempt import Attempt
from hivelet.sdk.context import Context, call_function
from hivelet.values import Json


@dataclass(frozen=True)
class Step:
    name: str
    function: Callable[..., Any]
    depends_on: tuple[str, ...]
    input_map: Mapping[str, Json]

    def dependencies(self) -> list[str]:
        implied = [reference.source for reference in references(dict(self.input_map)) if reference.source != "input"]
        return list(dict.fromkeys([*self.depends_on, *implied]))

    def arguments(self, input: Mapping[str, Json], done: Mapping[str, Json], ctx: Context) -> dict[str, Any]:
        """Copies: a replay skips the step, so what it does to its arguments must not reach other steps."""
        offered = {**input, **done, **resolve(dict(self.input_map), {**done, "input": input})}
        arguments: dict[str, Any] = {}
        for name, parameter in inspect.signature(self.function).parameters.items():
            if name == "ctx" or parameter.annotation in (Context, "Context"):
                arguments[name] = ctx
            elif parameter.kind is parameter.VAR_KEYWORD:
                arguments = copy.deepcopy(offered) | arguments
            elif name in offered:
                arguments[name] = copy.deepcopy(offered[name])
            elif parameter.default is parameter.empty and parameter.kind is not parameter.VAR_POSITIONAL:
                raise HiveletError(
                    Reason.INVALID_INPUT,
                    f"Step `{self.name}` needs `{name}`, which is neither in the input nor in its `depends_on`. "
                    f"It has: {', '.join(offered) or 'nothing'}.",
                )
        return arguments


def graph_of(steps: Mapping[str, Step]) -> graph.Graph:
    return {name: step.dependencies() for name, step in steps.items()}


def check(steps: Mapping[str, Step]) -> None:
    def refuse(message: str) -> HiveletError:
        return HiveletError(Reason.INVALID_CODE, message)

    for name, step in steps.items():
        if name in RESERVED:
            raise refuse(f"References reserve the name `{name}`. Give the step another.")
        for other in step.dependencies():
            if other not in steps:
                raise refuse(f"Step `{name}` depends on the unknown step `{other}`. {suggest(other, steps)}")
        parameters = inspect.signature(step.function).parameters
        if not any(parameter.kind is parameter.VAR_KEYWORD for parameter in parameters.values()):
            for key in set(step.input_map) - set(parameters):
                raise refuse(f"Step `{name}` maps `{key}`, which is none of its parameters. {suggest(key, parameters)}")
    if loop := graph.cycle(graph_of(steps)):
        raise refuse(f"These steps wait for each other: {' -> '.join(loop)}. Remove one dependency.")


async def run(steps: Mapping[str, Step], attempt: Attempt) -> Json:
    ctx = Context(attempt)

    async def run_step(name: str, done: dict[str, Json]) -> Json:
        arguments = steps[name].arguments(ctx.input, done, ctx)
        function = partial(call_function, steps[name].function, **arguments)
        return await attempt.journal.local("step", name, arguments, function)

    edges = graph_of(steps)
    return graph.result(edges, await graph.execute(edges, run_step))
