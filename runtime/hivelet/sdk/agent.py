"""Defines `Agent`, the object to which an agent's code adds its functions."""

import inspect
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import wraps
from typing import Any, TypeVar, cast, overload

from pydantic import TypeAdapter

from hivelet.errors import HiveletError, Reason
from hivelet.protocol.events import Event
from hivelet.resources.spec.tools import RESERVED, TOOL, Traits
from hivelet.resources.spec.topics import TOPICS
from hivelet.sdk import steps
from hivelet.sdk.context import TOOL_NAME, Context
from hivelet.sdk.functions import Function, OwnTool
from hivelet.sdk.retries import Retries
from hivelet.sdk.runtime.attempt import CURRENT

F = TypeVar("F", bound=Callable[..., Any])


@dataclass(frozen=True)
class EventHandler:
    """Holds a function that was added with `@agent.on`, and the event types that it handles."""

    topics: tuple[str, ...]
    function: Function
    retries: Retries


def _invalid(message: str) -> HiveletError:
    return HiveletError(Reason.INVALID_CODE, message)


def _unused_name(function: Function, *taken: Mapping[str, object]) -> str:
    if any(function.name in names for names in taken):
        raise _invalid(f"`{function.name}` is defined twice. Give one another name.")
    return function.name


class Agent:
    """Collects the steps, tasks, tools and event handlers of one agent.

        agent = Agent()

        @agent.task
        async def main(ctx: Context, text: str) -> str:
            return await ctx.invoke(text)

    A request that names no task runs the step graph, if there is one. Otherwise it runs the agent's only task, or the
    task named `main`.
    """

    def __init__(self) -> None:
        self._steps: dict[str, steps.Step] = {}
        self._tasks: dict[str, Function] = {}
        self._tools: dict[str, OwnTool] = {}
        self._remote_tools: dict[str, str] = {}
        self._framework_tools: list[str] | None = None
        """The tools of the framework's agent that this one runs, if it runs one."""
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
        """Adds the decorated function to the agent's step graph. The step starts as soon as its dependencies are done.

        Hivelet fills the step's parameters by name. In `def parse(text: str)`, `text` comes from the request's `text`
        field. With `depends_on=["parse"]`, a parameter named `parse` receives that step's return value. `input_map`
        fills parameters from references instead, as in `{"query": "$parse.result.query"}`.

        `name` defaults to the function's name. `retries`, `backoff` and `timeout` work as they do for `hivelet.step`.
        """
        given_retries = Retries(retries, backoff, timeout)

        def add(call: F) -> F:
            function = Function(call, "step", name)
            needed = (depends_on,) if isinstance(depends_on, str) else tuple(depends_on)
            step_retries = Retries.of(call) if given_retries == Retries() else given_retries
            self._steps[_unused_name(function, self._steps)] = steps.Step(
                function, needed, input_map or {}, step_retries
            )
            return call

        return add if fn is None else add(fn)

    @overload
    def task(self, fn: F, /) -> F: ...
    @overload
    def task(self, /, *, name: str | None = ...) -> Callable[[F], F]: ...
    def task(self, fn: Any = None, /, *, name: str | None = None) -> Any:
        """Adds the decorated function as a task, such as `async def main(ctx: Context, text: str)`.

        Its parameters are filled by name from the request, and `ctx` receives the context. `name` defaults to the
        function's name. If the agent has several tasks and no steps, a request that names no task runs `main`.
        """

        def add(call: F) -> F:
            function = Function(call, "task", name)
            self._tasks[_unused_name(function, self._tasks, self._tools)] = function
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
        """Adds the decorated function as a tool for the agent's model.

        The model sees the function's docstring and annotations. `name` defaults to the function's name.

        If the worker dies during a call, the call runs again only if the tool is `read_only` or `idempotent`. Otherwise
        it fails with `OutcomeUnknown`. The result of an `untrusted` tool taints the task.
        """

        def add(call: F) -> F:
            function = Function(call, "tool", name, any_result=True)
            if function.name in RESERVED or not re.fullmatch(r"[-\w]{1,64}", function.name):
                fix = "Give the tool another name, of up to 64 letters, digits, `_` and `-`."
                raise _invalid(f"`{function.name}` is a built-in tool, or not a plain name. {fix}")
            traits = Traits(readOnly=read_only, idempotent=read_only or idempotent, untrusted=untrusted)
            self._tools[_unused_name(function, self._tasks, self._tools)] = OwnTool(function, traits)
            setattr(call, TOOL_NAME, function.name)
            return call

        return add if fn is None else add(fn)

    def mcp_tool(self, name: str, /) -> Callable[[F], F]:
        """Offers the remote tool `SERVER/TOOL` to the agent's model, and makes the decorated function call that tool.

            @agent.mcp_tool("shop/find_order")
            async def find_order(number: str) -> dict: ...

        The function's body is never run. If it has a docstring, the model sees that in place of the server's
        description.
        """
        if not (isinstance(name, str) and "/" in name and re.fullmatch(TOOL, name)):
            raise _invalid('Name a remote tool, as in `@agent.mcp_tool("SERVER/TOOL")`.')
        self._remote_tools[name] = ""

        def add(stub: F) -> F:
            self._remote_tools[name] = inspect.getdoc(stub) or ""
            function, signature = Function(stub, "tool", name), inspect.signature(stub)

            @wraps(stub)
            async def call(*args: Any, **kwargs: Any) -> Any:
                bound = signature.bind(*args, **kwargs)
                bound.apply_defaults()
                extra = {key: value for key, value in kwargs.items() if key not in signature.parameters}
                values = {key: bound.arguments[key] for key in function.named} | extra
                return function.load(function.dump(await Context(CURRENT.get()).tool(name, **values)))

            setattr(call, TOOL_NAME, name)
            return cast(F, call)

        return add

    def on(self, *types: str, retries: int = 2, backoff: float = 1, timeout: float | None = None) -> Callable[[F], F]:
        """Adds the decorated function as a handler for events of these types. In a type, `*` matches any text.

        A parameter named `event` receives the whole event, and the other parameters are filled by name from its data.
        The manifest must list the types in `events.subscribe`. `retries`, `backoff` and `timeout` work as they do for
        `hivelet.step`, except that a retry keeps the calls that an earlier try finished.
        """
        if not types or not all(isinstance(type, str) and re.fullmatch(TOPICS, type) for type in types):
            raise _invalid('Name the types of events, as in `@agent.on("order.created")` or `@agent.on("order.*")`.')

        def add(call: F) -> F:
            function = Function(call, "handler")
            function.hints.setdefault("event", Event)
            self._handlers.append(EventHandler(types, function, Retries(retries, backoff, timeout)))
            return call

        return add

    def schema(self, type: str, schema: Any, /) -> None:
        """Registers the schema of an event type that the agent publishes.

        `schema` is a JSON Schema, or any type that Pydantic knows.
        """
        self._schemas[type] = (
            schema if isinstance(schema, dict) else TypeAdapter(schema).json_schema(mode="serialization")
        )
