"""The object that an agent's code defines."""

import inspect
from collections.abc import Awaitable, Callable, Mapping, Sequence
from typing import Any, TypeVar, overload

from hivelet.errors import HiveletError, Reason, suggest
from hivelet.link.records import Outcome
from hivelet.sdk import steps
from hivelet.sdk.attempt import Attempt, Handler
from hivelet.sdk.context import Context

F = TypeVar("F", bound=Callable[..., Any])


class Agent:
    """Collects an agent's steps and tasks. A request runs the step graph, or else the task."""

    def __init__(self) -> None:
        self._steps: dict[str, steps.Step] = {}
        self._tasks: dict[str, Callable[[Context], Awaitable[Any]]] = {}

    @overload
    def step(self, fn: F, /) -> F: ...
    @overload
    def step(
        self, /, *, name: str | None = ..., depends_on: Sequence[str] = ..., input_map: Mapping[str, Any] | None = ...
    ) -> Callable[[F], F]: ...
    def step(
        self,
        fn: Any = None,
        /,
        *,
        name: str | None = None,
        depends_on: Sequence[str] = (),
        input_map: Mapping[str, Any] | None = None,
    ) -> Any:
        """Adds a step to the graph. A parameter takes the input's key, or the dependency, of its name."""

        def add(function: F) -> F:
            key = _new_name(name, function, self._steps)
            needed = (depends_on,) if isinstance(depends_on, str) else tuple(depends_on)
            self._steps[key] = steps.Step(key, function, needed, input_map or {})
            return function

        return add if fn is None else add(fn)

    @overload
    def task(self, fn: F, /) -> F: ...
    @overload
    def task(self, /, *, name: str | None = ...) -> Callable[[F], F]: ...
    def task(self, fn: Any = None, /, *, name: str | None = None) -> Any:
        """Adds a task: `async def main(ctx)`. With several, a request that names none runs `main`."""

        def add(function: F) -> F:
            key = _new_name(name, function, self._tasks)
            if not inspect.iscoroutinefunction(function):
                raise HiveletError(Reason.INVALID_CODE, f"Task `{key}` must be `async def {key}(ctx)`.")
            self._tasks[key] = function
            return function

        return add if fn is None else add(fn)


def _new_name(name: str | None, function: Callable[..., Any], taken: Mapping[str, object]) -> str:
    if not callable(function):
        raise HiveletError(Reason.INVALID_CODE, f"Give the name by keyword: `name={function!r}`.")
    name = name or function.__name__
    if name in taken:
        raise HiveletError(Reason.INVALID_CODE, f"`{name}` is defined twice. Give one another name.")
    return name


def handler_of(agent: Agent) -> Handler:
    graph, tasks = agent._steps, agent._tasks
    if not graph and not tasks:
        raise HiveletError(Reason.INVALID_CODE, "The agent does nothing. Give it an `@agent.step` or an `@agent.task`.")
    steps.check(graph)

    async def handle(attempt: Attempt) -> Outcome:
        name = attempt.job.entry
        if name is None and graph:
            return await attempt.in_workspace(lambda: steps.run(graph, attempt))
        name = name or (next(iter(tasks)) if len(tasks) == 1 else "main")
        if name not in tasks:
            raise HiveletError(Reason.NOT_FOUND, f"The agent has no task `{name}`. {suggest(name, tasks)}")
        return await attempt.in_workspace(lambda: tasks[name](Context(attempt)))

    return handle
