"""Defines `Context`, through which a task's code uses models, tools, other agents, events and memory."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping, Sequence
from contextlib import nullcontext
from pathlib import Path
from typing import Any, TypeVar, overload

from pydantic import ValidationError

from hivelet.base.values import Json, as_input, as_json, as_text
from hivelet.capabilities.profiles import TaskProfile
from hivelet.errors import HiveletError, Reason, TimedOut, error_summary
from hivelet.protocol.events import Event
from hivelet.protocol.tasks import TaskInput
from hivelet.protocol.transcript import Message
from hivelet.protocol.updates import Update
from hivelet.protocol.worker.effects import Ask, FollowChild, Progress, Publish, Wait
from hivelet.sdk.functions import Function
from hivelet.sdk.llm import reinforcement, turns
from hivelet.sdk.llm.loop import AgentLoop
from hivelet.sdk.llm.model_chain import ModelChain
from hivelet.sdk.llm.outputs import Output
from hivelet.sdk.memory import Memory
from hivelet.sdk.registry import Registry
from hivelet.sdk.retries import Retries, pause, run_step, seconds_of
from hivelet.sdk.runtime import branches
from hivelet.sdk.runtime.attempt import Attempt
from hivelet.sdk.runtime.threads import call_function
from hivelet.sdk.session import TaskSession, earlier_turns
from hivelet.sdk.tools.task_tools import TaskTools
from hivelet.sdk.tracker import Tracker

T = TypeVar("T")
Input = Mapping[str, Any] | str | Any
ToolRef = str | Callable[..., Any]
TOOL_NAME = "__hivelet_tool__"
"""The attribute in which `@agent.tool` and `@agent.mcp_tool` store a tool's name on its function."""
_WEEK = 7 * 86_400


def _name(tool: ToolRef) -> str:
    return tool if isinstance(tool, str) else getattr(tool, TOOL_NAME, tool.__name__)


async def apply(attempt: Attempt, function: Function, arguments: Mapping[str, Any]) -> Json:
    """Calls a user's function, passing a context if it takes one, and returns the result as JSON."""
    if name := function.context_name:
        hint = function.hints.get(name)
        context_class = hint if isinstance(hint, type) and issubclass(hint, Context) else Context
        arguments = {**arguments, name: context_class(attempt)}
    return function.dump(await call_function(function.call, **arguments))


class Context:
    """Connects a task's code to Hivelet. A function receives it through a parameter named `ctx`.

    Every call that goes through the context is recorded in the task's journal. After a crash, the task's code runs
    again from the top, and each finished call returns its recorded outcome instead of being repeated.
    """

    def __init__(self, attempt: Attempt) -> None:
        self._attempt = attempt
        self._journal = attempt.journal
        self._tools = TaskTools(attempt, lambda function, bound: apply(attempt, function, bound), self.call)

    @property
    def id(self) -> str:
        """The task's id. It is the same in every replay, so you can use it in an idempotency key."""
        return self._attempt.task

    @property
    def input(self) -> dict[str, Any]:
        """The request's input or, in an event handler, the event's data. Any text is under the key `"text"`."""
        return self._attempt.task_input.input

    @property
    def user(self) -> str | None:
        """The user whom the run's caller named in its message's `metadata.user`, or None."""
        return self._attempt.task_config.origin.user or None

    @property
    def files(self) -> Path:
        """The task's own folder.

        The files that came with the request are in `inputs/`. Files that the task writes to `outputs/` go to its
        caller.
        """
        return self._attempt.workspace.root

    @property
    def memory(self) -> Memory:
        """The values that the run's tasks share, and this agent's facts and episodes about the current user."""
        return Memory(self._journal)

    @property
    def session(self) -> TaskSession:
        """The conversation that this run belongs to, with its history and this agent's values in it."""
        return TaskSession(self._attempt)

    @property
    def registry(self) -> Registry:
        """The registry, which finds live agents and the events that they handle."""
        return Registry(self._journal, self)

    @property
    def tracker(self) -> Tracker:
        """The tracker, which reads the state and progress of the run's tasks."""
        return Tracker(self._journal)

    @overload
    async def step(self, fn: Callable[..., Awaitable[T]], /, *args: Any, **kwargs: Any) -> T: ...
    @overload
    async def step(self, fn: Callable[..., T], /, *args: Any, **kwargs: Any) -> T: ...
    async def step(self, fn: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
        """Runs `fn(*args, **kwargs)` as a step, and records its return value or its exception in the journal.

        A finished step does not run again in a replay. A plain `def` runs in a thread. To give the step retries or a
        timeout, decorate `fn` with `@hivelet.step(...)`.

        The value is returned as the function's annotated type. Without a return annotation, the value must be JSON, a
        Pydantic model or a dataclass, and it is returned as plain JSON.
        """
        function = Function(fn, "step")

        async def run() -> Json:
            return function.dump(await call_function(fn, *args, **kwargs))

        return function.load(await run_step(self._attempt, function.name, (args, kwargs), run, Retries.of(fn)))

    @overload
    async def invoke(
        self,
        prompt: str,
        *,
        system: str | None = ...,
        model: str | TaskProfile | None = ...,
        tools: Sequence[ToolRef] | None = ...,
        thread: str | None = ...,
        history: bool = ...,
        stream: bool = ...,
    ) -> str: ...
    @overload
    async def invoke(
        self,
        prompt: str,
        *,
        system: str | None = ...,
        model: str | TaskProfile | None = ...,
        tools: Sequence[ToolRef] | None = ...,
        output: type[T],
        thread: str | None = ...,
        history: bool = ...,
        stream: bool = ...,
    ) -> T: ...
    @overload
    async def invoke(
        self,
        prompt: str,
        *,
        system: str | None = ...,
        model: str | TaskProfile | None = ...,
        tools: Sequence[ToolRef] | None = ...,
        output: dict[str, Any],
        thread: str | None = ...,
        history: bool = ...,
        stream: bool = ...,
    ) -> Any: ...
    async def invoke(
        self,
        prompt: str,
        *,
        system: str | None = None,
        model: str | TaskProfile | None = None,
        tools: Sequence[ToolRef] | None = None,
        output: type[Any] | dict[str, Any] | None = None,
        thread: str | None = None,
        history: bool = False,
        stream: bool = False,
    ) -> Any:
        """Sends a prompt to a model, runs the tools that the model calls, and returns its final answer.

            ticket = await ctx.invoke(text, system="Turn the complaint into a ticket.", output=Ticket)

        `system` is the system prompt, and defaults to the manifest's `instructions`.

        `model` is the name of a CapabilityProfile, or a `TaskProfile` by which Hivelet selects a model. It defaults to
        the manifest's `model`.

        `tools` lists the tools and agents that the model may use, by name or as functions. It defaults to the tools
        that the code declares.

        `output` is a type or a JSON Schema. The reply is constrained to it, and is returned as a validated value
        instead of text.

        With `thread`, the model also sees the earlier turns of the thread of that name. With `history=True`, it sees
        the earlier turns of the run's conversation.

        With `stream=True`, a caller that streams receives the text as it arrives.

        Raises `HiveletError` if the reply is cut off, empty, refused or invalid.
        """
        past = await earlier_turns(self._attempt) if history else []
        if thread is not None:
            past += await turns.earlier(self._journal, thread)
        return await self._run_model_loop(
            prompt, past, system, tools, model=model, output=output, thread=thread, in_session=history, stream=stream
        )

    async def _run_model_loop(
        self,
        prompt: str,
        past: turns.Past,
        system: str | None,
        tools: Sequence[ToolRef] | None,
        *,
        model: str | TaskProfile | None = None,
        output: Any = None,
        thread: str | None = None,
        in_session: bool,
        stream: bool,
    ) -> Any:
        attempt, task_config = self._attempt, self._attempt.task_config
        system = as_json(task_config.instructions if system is None else system, "`system`", Reason.INVALID_INPUT)
        request = Message.of("user", as_text(as_json(prompt, "The prompt", Reason.INVALID_INPUT)))
        names = [*attempt.tools, *attempt.remote_tools] if tools is None else list(map(_name, tools))
        is_saved = thread is not None or (in_session and task_config.chat and task_config.conversation)
        saving = turns.saving(self._journal, thread, [] if thread is None else [request])
        async with saving if is_saved else nullcontext() as turn:
            toolbox, chain = await self._tools.toolbox(names), await ModelChain.of(self._journal, model)
            system_prompt = "\n\n".join(filter(None, [system, *toolbox.notes]))
            messages = [*([Message.of("system", system_prompt)] if system_prompt else []), *past]
            reply_type = None if output is None else Output(output)
            return await reinforcement.answer(AgentLoop(chain, messages, request, toolbox, reply_type, stream, turn))

    async def tool(self, name: ToolRef, /, **args: Any) -> Any:
        """Calls one of the agent's tools with the given arguments, and returns its result.

        `name` is a tool's name, `SERVER/TOOL` for a remote tool, or a function that was decorated as a tool. The
        guardian checks the call first, as it does when a model calls the tool.
        """
        name = _name(name)
        result = await self._tools.use(name, as_json(args, f"An argument of `{name}`", Reason.INVALID_INPUT))
        return own.function.load(result) if (own := self._attempt.tools.get(name)) else result

    async def call(
        self,
        name: str,
        input: Input = None,
        *,
        task: str | None = None,
        plan: Sequence[Mapping[str, Any]] | None = None,
    ) -> Any:
        """Runs a child task on the Agent or Swarm `name`, and returns its result.

        `input` is a dict, a Pydantic model or text. Text is short for `{"text": ...}`. `task` names one of the agent's
        tasks, and `plan` gives a Swarm its plan. The files that the child returns are put in `inputs/NAME/`.

        Raises `TaskFailed` if the child fails.
        """
        return await self._child(name, _task_input(name, input, task, plan))

    async def _child(self, name: str, task_input: TaskInput, **options: bool) -> Json:
        outcome = await self._journal.call(name, task_input, index=None, **options)
        await self._attempt.workspace.fetch({f"inputs/{name}/{path}": file for path, file in outcome.files.items()})
        return outcome.value

    async def stream(
        self,
        name: str,
        input: Input = None,
        *,
        task: str | None = None,
        plan: Sequence[Mapping[str, Any]] | None = None,
    ) -> AsyncIterator[Update]:
        """Runs a child task as `call` does, and yields updates while it runs.

        An update's `kind` is `progress` or `token`. The last update has the kind `result`, and holds the child's
        result.
        """
        task_input = _task_input(name, input, task, plan)
        key: asyncio.Future[str | None] = asyncio.get_running_loop().create_future()

        async def call() -> Json:
            key.set_result(None if self._journal.carries_call(name, task_input) else branches.CURRENT.get().coming_key)
            return await self._child(name, task_input, stream=True)

        calling = asyncio.create_task(call())
        try:
            batch: dict[str, Json] = {"after": 0, "ended": (call_key := await key) is None}
            while not batch["ended"]:
                batch = (await self._journal.remote(FollowChild, name, None, of=call_key, after=batch["after"])).value
                for kind, text in batch["updates"]:
                    yield Update("progress" if kind == "progress" else "token", text, begins=kind == "draft")
            yield Update("result", result=await calling)
        finally:
            calling.cancel()

    async def progress(self, text: str) -> None:
        """Sends a progress message to the run's caller."""
        await self._journal.remote(Progress, "progress", None, text=str(text).encode(errors="replace").decode())

    async def ask(self, question: str, *, timeout: float = _WEEK) -> Any:
        """Sends a question to the run's caller, waits for the answer, and returns it.

        The answer is text, or a dict if the caller sent a data part. Files that come with it are put in `inputs/`. The
        wait occupies no worker. After `timeout` seconds, a week by default, it raises a `HiveletError` that is also a
        `TimeoutError`.
        """
        text, seconds = as_json(question, "The question", Reason.INVALID_INPUT), seconds_of(timeout, "`timeout`")
        outcome = await self._journal.remote(Ask, "question", text, text=text, seconds=seconds)
        await self._attempt.workspace.fetch({f"inputs/{path}": file for path, file in outcome.files.items()})
        return outcome.value.get("text", "") if outcome.value.keys() <= {"text"} else outcome.value

    async def sleep(self, seconds: float) -> None:
        """Waits for a number of seconds. The wait occupies no worker and survives a crash, so it can last for days."""
        await pause(self._attempt, seconds_of(max(seconds, 0), "A sleep") or 0)

    async def _publish(self, type: str, data: object, subject: str | None, **options: object) -> Json:
        data = as_json(data, f"The data of `{type}`", Reason.INVALID_INPUT)
        fields = {"type": type, "data": data, "subject": subject, "version": self._attempt.versions.get(type)}
        return (
            await self._journal.remote(Publish, type, (data, subject, "reply" in options), **fields, **options)
        ).value

    async def publish(self, type: str, data: Any = None, *, subject: str | None = None) -> str:
        """Publishes an event, and returns its id.

        `subject` says what the event is about, such as an order number. A replay does not publish the event again.
        """
        return str(await self._publish(type, data, subject))

    async def request(
        self, type: str, data: Any = None, *, subject: str | None = None, timeout: float | None = None
    ) -> Any:
        """Publishes an event, and returns the result of the first handler that completes.

        If every handler fails, it raises the last failure. After `timeout` seconds, it raises a `HiveletError` that is
        also a `TimeoutError`.
        """
        try:
            return await self._publish(type, data, subject, reply=True, seconds=seconds_of(timeout, "`timeout`"))
        except TimedOut as error:
            raise TimedOut(error.reason, f"The request `{type}`: {error.message}") from None

    async def wait_for(self, *types: str, subject: str | None = None, timeout: float | None = None) -> Event:
        """Waits for an event of one of these types, and returns it.

        It considers every event since the task was created, and returns the oldest one that the task has not yet
        received. With `subject`, only events about that subject count.

        The wait occupies no worker. After `timeout` seconds, it raises a `HiveletError` that is also a `TimeoutError`.
        """
        name, seconds = " or ".join(map(str, types)), seconds_of(timeout, "`timeout`")
        if not types:
            raise HiveletError(Reason.INVALID_INPUT, "`wait_for` needs the type of an event.")
        try:
            outcome = await self._journal.remote(Wait, name, subject, topics=types, subject=subject, seconds=seconds)
        except TimedOut as error:
            raise TimedOut(error.reason, f"No `{name}` came in {timeout:g} s.") from None
        return Event.model_validate(outcome.value)


def _task_input(name: str, input: Input, task: str | None, plan: Sequence[Mapping[str, Any]] | None) -> TaskInput:
    task_input: dict[str, Json] = {"input": as_input(input, f"The input for `{name}`"), "entry": task}
    task_input["plan"] = as_json(plan, f"The plan for `{name}`", Reason.INVALID_INPUT)
    try:
        return TaskInput.model_validate(task_input)
    except ValidationError as error:
        raise HiveletError(Reason.INVALID_INPUT, f"Wrong call of `{name}`: {error_summary(error)}.") from None
