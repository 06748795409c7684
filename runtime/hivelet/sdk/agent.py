"""The object that an agent's code defines."""

import inspect
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import wraps
from typing import Any, TypeVar, cast, overload

from pydantic import TypeAdapter

from hivelet.errors import HiveletError, Reason
from hivelet.protocol.events import Event
from hivelet.resources.spec.tools import BUILT_IN, TOOL, Traits
from hivelet.resources.spec.topics import TOPICS
from hivelet.sdk import steps
from hivelet.sdk.context import TOOL_NAME, Context
from hivelet.sdk.functions import Function, OwnTool
from hivelet.sdk.retries import Retries
from hivelet.sdk.runtime.attempt import CURRENT

F = TypeVar("F", bound=Callable[..., Any])


@dataclass(frozen=True)
class EventHandler:
    topics: tuple[str, ...]
    function: Function
    retries: Retries


def _invalid(message: str) -> HiveletError:
    return HiveletError(Reason.INVALID_CODE, message)


def _new(function: Function, *taken: Mapping[str, object]) -> str:
    if any(function.name in names for names in taken):
        raise _invalid(f"`{function.name}` is defined twice. Give one another name.")
    return function.name


class Agent:
    """Collects an agent's steps, tasks, tools and handlers. A request runs the step graph, or else the task."""

    def __init__(self) -> None:
        self._steps: dict[str, steps.Step] = {}
        self._tasks: dict[str, Function] = {}
        self._tools: dict[str, OwnTool] = {}
        self._remote_tools: dict[str, str] = {}
        self._handlers: list[EventHandler] = []
        self._schemas: dict[str, dict[str, Any]] = {}

    @overload
    def step(self, fn: F, /) -> F: ...
    @overload
    def step(
        self,
        /,
        *,
        name: str | None = ...,
        depends_on: Sequence[str] = ...,
        input_map: Mapping[str, Any] | None = ...,
        retries: int = ...,
        backoff: float = ...,
        timeout: float | None = ...,
    ) -> Callable[[F], F]: ...
    def step(
        self,
        fn: Any = None,
        /,
        *,
        name: str | None = None,
        depends_on: Sequence[str] = (),
        input_map: Mapping[str, Any] | None = None,
        retries: int = 0,
        backoff: float = 1,
        timeout: float | None = None,
    ) -> Any:
        """Adds a step to the graph. A parameter takes the input's key, or the dependency, of its name."""
        given = Retries(retries, backoff, timeout)

        def add(call: F) -> F:
            function = Function(call, "step", name)
            needed = (depends_on,) if isinstance(depends_on, str) else tuple(depends_on)
            own = Retries.of(call) if given == Retries() else given
            self._steps[_new(function, self._steps)] = steps.Step(function, needed, input_map or {}, own)
            return call

        return add if fn is None else add(fn)

    @overload
    def task(self, fn: F, /) -> F: ...
    @overload
    def task(self, /, *, name: str | None = ...) -> Callable[[F], F]: ...
    def task(self, fn: Any = None, /, *, name: str | None = None) -> Any:
        """Adds a task: `async def main(ctx)`. With several, a request that names none runs `main`."""

        def add(call: F) -> F:
            function = Function(call, "task", name)
            self._tasks[_new(function, self._tasks, self._tools)] = function
            return call

        return add if fn is None else add(fn)

    @overload
    def tool(self, fn: F, /) -> F: ...
    @overload
    def tool(
        self, /, *, name: str | None = ..., read_only: bool = ..., idempotent: bool = ..., untrusted: bool = ...
    ) -> Callable[[F], F]: ...
    def tool(
        self,
        fn: Any = None,
        /,
        *,
        name: str | None = None,
        read_only: bool = False,
        idempotent: bool = False,
        untrusted: bool = False,
    ) -> Any:
        """Adds a tool for its model. If the worker dies in it, only a read-only or idempotent one runs again."""

        def add(call: F) -> F:
            function = Function(call, "tool", name, any_result=True)
            if function.name in BUILT_IN or not re.fullmatch(r"[-\w]{1,64}", function.name):
                raise _invalid(f"`{function.name}` is a built-in tool, or not a plain name. Give the tool another.")
            traits = Traits(readOnly=read_only, idempotent=read_only or idempotent, untrusted=untrusted)
            self._tools[_new(function, self._tasks, self._tools)] = OwnTool(function, traits)
            setattr(call, TOOL_NAME, function.name)
            return call

        return add if fn is None else add(fn)

    def mcp_tool(self, name: str, /) -> Callable[[F], F]:
        """Offers `SERVER/TOOL` to its model. A function that it decorates, with `...` for a body, calls that tool."""
        if not (isinstance(name, str) and "/" in name and re.fullmatch(TOOL, name)):
            raise _invalid('Name a remote tool, as in `@agent.mcp_tool("SERVER/TOOL")`.')
        self._remote_tools[name] = ""

        def add(stub: F) -> F:
            self._remote_tools[name] = inspect.getdoc(stub) or ""
            function, signature = Function(stub, "tool", name), inspect.signature(stub)

            @wraps(stub)
            async def call(*args: Any, **kwargs: Any) -> Any:
                given = signature.bind(*args, **kwargs)
                given.apply_defaults()
                rest = {key: value for key, value in kwargs.items() if key not in signature.parameters}
                values = {key: given.arguments[key] for key in function.named} | rest
                return function.load(function.dump(await Context(CURRENT.get()).tool(name, **values)))

            setattr(call, TOOL_NAME, name)
            return cast(F, call)

        return add

    def on(self, *types: str, retries: int = 2, backoff: float = 1, timeout: float | None = None) -> Callable[[F], F]:
        """Adds a handler of events. Its parameter `event` takes the event, and the others the keys of its data."""
        if not types or not all(isinstance(type, str) and re.fullmatch(TOPICS, type) for type in types):
            raise _invalid('Name the types of events, as in `@agent.on("order.created")` or `@agent.on("order.*")`.')

        def add(call: F) -> F:
            function = Function(call, "handler")
            function.hints.setdefault("event", Event)
            self._handlers.append(EventHandler(types, function, Retries(retries, backoff, timeout)))
            return call

        return add

    def schema(self, type: str, schema: Any, /) -> None:
        """Registers the schema of an event that it publishes: a JSON Schema, or a type that pydantic knows."""
        self._schemas[type] = (
            schema if isinstance(schema, dict) else TypeAdapter(schema).json_schema(mode="serialization")
        )
