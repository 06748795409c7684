"""Defines `Context`, through which a task's code uses models, tools, other agents, events and memory."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping, Sequence
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, NoReturn, TypeVar, overload

from hivelet.base.values import Json, as_input, as_json
from hivelet.capabilities.profiles import TaskProfile
from hivelet.errors import HiveletError, Reason, TimedOut
from hivelet.protocol.events import Event
from hivelet.protocol.transcript import Message
from hivelet.protocol.updates import Update
from hivelet.protocol.worker.effects import Ask, Publish, Wait
from hivelet.sdk import continuing
from hivelet.sdk.children import child_input, run_child, with_files
from hivelet.sdk.functions import Function
from hivelet.sdk.llm import turns
from hivelet.sdk.memory import Memory
from hivelet.sdk.registry import Registry
from hivelet.sdk.retries import Retries, pause, run_step, seconds_of
from hivelet.sdk.runtime import branches
from hivelet.sdk.runtime.attempt import Attempt
from hivelet.sdk.runtime.redaction import redacted
from hivelet.sdk.runtime.threads import call_function
from hivelet.sdk.session import TaskSession, earlier_turns
from hivelet.sdk.tools.task_tools import TaskTools
from hivelet.sdk.tracker import Tracker

if TYPE_CHECKING:
    from openai import AsyncOpenAI

T = TypeVar("T")
Input = Mapping[str, Any] | str | Any
Prompt = str | PathLike[str] | Sequence[str | PathLike[str] | Mapping[str, Any]]
Paths = Sequence[str | PathLike[str]]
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
        self._tools = TaskTools(attempt, lambda function, bound: apply(attempt, function, bound))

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
    def dry(self) -> bool:
        """Whether this is a run of `hivelet eval --dry`. Its tools are answered from a recording, but its steps run."""
        return self._attempt.task_config.origin.dry

    @property
    def files(self) -> Path:
        """The task's own folder.

        The files that came with the request are in `inputs/`. Files that the task writes to `outputs/` go to its
        caller. In a conversation, the folder starts with the files of the earlier turns.
        """
        return self._attempt.workspace.root

    @property
    def attachments(self) -> list[Path]:
        """The files in `inputs/` that came with this request, and not with an earlier turn."""
        return [self.files / "inputs" / path for path in self._attempt.new_inputs]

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
        prompt: Prompt,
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
        prompt: Prompt,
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
        prompt: Prompt,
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
        prompt: Prompt,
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

        `prompt` is text, or a list of texts and files, such as `["Read the total.", *ctx.attachments]`. A `Path` is an
        image or a document, and a relative one starts at `ctx.files`. The list may also hold OpenAI's content parts.

        `system` is the system prompt, and defaults to the manifest's `instructions`.

        `model` is the name of a CapabilityProfile, or a `TaskProfile` by which Hivelet selects a model. It defaults to
        the manifest's `model`.

        `tools` lists the tools and agents that the model may use, by name or as functions. It defaults to the tools
        that the code declares, and `read_skill` if the agent has skills with files. With that tool, the system prompt
        also lists those skills.

        `output` is a type or a JSON Schema. The reply is constrained to it, and is returned as a validated value
        instead of text.

        With `thread`, the model also sees the earlier turns of the thread of that name. With `history=True`, it sees
        the earlier turns of the run's conversation.

        With `stream=True`, a caller that streams receives the text as it arrives.

        Raises `HiveletError` if the reply is cut off, empty, refused or invalid.
        """
        # The code for models is imported on first use, so that a worker that calls none stays small.
        from hivelet.sdk.llm.chat_format import ChatFormat

        request = Message(role="user", parts=await ChatFormat.of(self._attempt).parts(prompt))
        past = await earlier_turns(self._attempt) if history else []
        if thread is not None:
            past += await turns.earlier(self._journal, thread)
        return await self._run_model_loop(
            request, past, system, tools, model=model, output=output, thread=thread, in_session=history, stream=stream
        )

    async def _run_model_loop(
        self,
        request: Message,
        past: turns.Past,
        system: str | None,
        tools: Sequence[ToolRef] | None,
        **options: Any,
    ) -> Any:
        from hivelet.sdk.llm.invocation import run_loop

        names = None if tools is None else list(map(_name, tools))
        return await run_loop(self._attempt, self._tools.toolbox, request, past, system, names, **options)

    async def complete(
        self,
        messages: Sequence[Mapping[str, Any]],
        *,
        tools: Sequence[Mapping[str, Any]] | None = None,
        output: type[Any] | dict[str, Any] | None = None,
        model: str | TaskProfile | None = None,
        stream: bool = False,
    ) -> dict[str, Any]:
        """Makes one model call, and returns the assistant's message. It runs no tool.

            reply = await ctx.complete([{"role": "user", "content": "Hello"}])

        `messages`, `tools` and the reply are in OpenAI's chat format, and a message's content may also hold a `Path`.
        The model sees only these messages, and not the manifest's `instructions`. Append the reply to the list to go
        on, and the model gets its own reasoning back.

        With `output`, the reply also has the validated value under `"parsed"`, which is None if the model calls tools.
        `model` and `stream` are as for `invoke`.

        Raises `HiveletError` if the reply is cut off, empty, refused or invalid.
        """
        from hivelet.sdk.llm.completion import complete

        return await complete(self._attempt, messages, tools or [], output, model, stream)

    def openai(self) -> "AsyncOpenAI":
        """Returns OpenAI's own client, whose chat completions are model calls like those of `complete`.

            reply = await ctx.openai().chat.completions.create(model="auto", messages=messages)

        `model` is the name of a CapabilityProfile, or `"auto"` for the manifest's `model`. Give the client to any
        library that takes one. It needs no key, and it has no other endpoint.

        A replay matches these calls by their position alone, so a prompt may hold the time or a random id.
        """
        from hivelet.sdk.llm.openai_client import openai_client

        return openai_client()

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
        files: Paths = (),
    ) -> Any:
        """Runs a child task on the Agent or Swarm `name`, and returns its result.

        `input` is a dict, a Pydantic model or text. Text is short for `{"text": ...}`. `task` names one of the agent's
        tasks, and `plan` gives a Swarm its plan. The files that the child returns are put in `inputs/NAME/`.

        `files` lists files and folders of `ctx.files` for the child, which finds each in `inputs/` under its name. It
        gets the files of the run's request in any case.

        Raises `TaskFailed` if the child fails.
        """
        task_input = await with_files(self._attempt, child_input(name, input, task, plan), files)
        return (await run_child(self._attempt, name, task_input)).value

    async def stream(
        self,
        name: str,
        input: Input = None,
        *,
        task: str | None = None,
        plan: Sequence[Mapping[str, Any]] | None = None,
        files: Paths = (),
    ) -> AsyncIterator[Update]:
        """Runs a child task as `call` does, and yields updates while it runs.

        An update's `kind` is `progress` or `token`. The last update has the kind `result`, and holds the child's
        result.
        """
        task_input = await with_files(self._attempt, child_input(name, input, task, plan), files)
        key: asyncio.Future[str | None] = asyncio.get_running_loop().create_future()

        async def call() -> Json:
            key.set_result(None if self._journal.carries_call(name, task_input) else branches.CURRENT.get().coming_key)
            return (await run_child(self._attempt, name, task_input, stream=True)).value

        calling = asyncio.create_task(call())
        try:
            if (call_key := await key) is not None:
                async for kind, text in self._journal.streams.follow(name, call_key):
                    yield Update("progress" if kind == "progress" else "token", text, begins=kind == "draft")
            yield Update("result", result=await calling)
        finally:
            calling.cancel()

    async def progress(self, text: str) -> None:
        """Sends a progress message to the run's caller."""
        await self._journal.progress(redacted(str(text)).encode(errors="replace").decode())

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

    async def continue_as_new(self, input: Input = None) -> NoReturn:
        """Ends this call of the task's function, and calls the function again with `input` and an empty journal.

            await ctx.continue_as_new({"total": total})

        Use it in a loop that lives long, because every wake replays the journal. The task keeps its id, its files, its
        budget and its place in the events. Its unfinished children and asyncio tasks are canceled.
        """
        continuing.continue_as_new(self._attempt, as_input(input, "The input for `continue_as_new`"))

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
