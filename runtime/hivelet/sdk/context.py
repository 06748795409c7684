"""What a task's code has at hand."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping, Sequence
from contextlib import nullcontext
from pathlib import Path
from typing import Any, TypeVar, overload

from pydantic import ValidationError

from hivelet.base.values import Json, as_input, as_json, as_text
from hivelet.capabilities.profiles import TaskProfile
from hivelet.errors import HiveletError, Reason, TimedOut, complaints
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
from hivelet.sdk.session import TaskSession, past_of
from hivelet.sdk.tools.task_tools import TaskTools
from hivelet.sdk.tracker import Tracker

T = TypeVar("T")
Input = Mapping[str, Any] | str | Any
ToolRef = str | Callable[..., Any]
TOOL_NAME = "__hivelet_tool__"
_WEEK = 7 * 86_400


def _name(tool: ToolRef) -> str:
    return tool if isinstance(tool, str) else getattr(tool, TOOL_NAME, tool.__name__)


async def apply(attempt: Attempt, function: Function, arguments: Mapping[str, Any]) -> Json:
    """Calls a user's function, with a context if it takes one."""
    if name := function.context_name:
        kind = function.hints.get(name)
        own = kind if isinstance(kind, type) and issubclass(kind, Context) else Context
        arguments = {**arguments, name: own(attempt)}
    return function.dump(await call_function(function.call, **arguments))


class Context:
    """One task. All that goes through it is journaled, so it is not done again after a crash."""

    def __init__(self, attempt: Attempt) -> None:
        self._attempt = attempt
        self._journal = attempt.journal
        self._tools = TaskTools(attempt, lambda function, bound: apply(attempt, function, bound), self.call)

    @property
    def id(self) -> str:
        """The task's id. It is the same in every replay, so it can go into an idempotency key."""
        return self._attempt.task

    @property
    def input(self) -> dict[str, Any]:
        """The request, or the event's data. Its text, if it has any, is under `"text"`."""
        return self._attempt.task_input.input

    @property
    def user(self) -> str | None:
        """The person whom the run's caller named in its message's `metadata.user`."""
        return self._attempt.task_config.origin.user or None

    @property
    def files(self) -> Path:
        """The task's folder. Its files are in `inputs/`, and what it leaves in `outputs/` goes to its caller."""
        return self._attempt.workspace.root

    @property
    def memory(self) -> Memory:
        """The run's shared values, and this agent's facts and episodes about this user."""
        return Memory(self._journal)

    @property
    def session(self) -> TaskSession:
        """The conversation that the run is a turn of."""
        return TaskSession(self._attempt)

    @property
    def registry(self) -> Registry:
        """Finds live agents, and the events that they handle."""
        return Registry(self._journal, self)

    @property
    def tracker(self) -> Tracker:
        """Reads the state and progress of the run's tasks."""
        return Tracker(self._journal)

    @overload
    async def step(self, fn: Callable[..., Awaitable[T]], /, *args: Any, **kwargs: Any) -> T: ...
    @overload
    async def step(self, fn: Callable[..., T], /, *args: Any, **kwargs: Any) -> T: ...
    async def step(self, fn: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
        """Runs `fn`, and journals its value or its exception. The value comes back as its annotated type."""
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
        """Asks a model, which may use the tools and agents in `tools`. The default is those that the code declares.

        `system` defaults to the manifest's `instructions`, and `model` to its `model`. That is the name of a
        CapabilityProfile, or a `TaskProfile` to choose by.
        With `output`, a type or a JSON Schema, the reply is constrained to that, and validated.
        With `thread`, the model sees the earlier turns of that name, and with `history` those of the session.
        With `stream`, a caller who streams gets the text as it comes.
        """
        past = await past_of(self._attempt) if history else []
        if thread is not None:
            past += await turns.earlier(self._journal, thread)
        return await self._converse(
            prompt, past, system, tools, model=model, output=output, thread=thread, in_session=history, stream=stream
        )

    async def _converse(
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
        is_kept = thread is not None or (in_session and task_config.chat and task_config.conversation)
        saving = turns.saving(self._journal, thread, [] if thread is None else [request])
        async with saving if is_kept else nullcontext() as turn:
            toolbox, panel = await self._tools.box(names), await ModelChain.of(self._journal, model)
            told = "\n\n".join(filter(None, [system, *toolbox.notes]))
            messages = [*([Message.of("system", told)] if told else []), *past]
            reply_type = None if output is None else Output(output)
            return await reinforcement.answer(AgentLoop(panel, messages, request, toolbox, reply_type, stream, turn))

    async def tool(self, name: ToolRef, /, **args: Any) -> Any:
        """Calls one of the agent's tools."""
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
        """Runs a child task on an agent or a swarm, and gives its result. Its failure raises `TaskFailed`.

        Text is short for `{"text": ...}`. The files that the child leaves land in `inputs/NAME/`.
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
        """Like `call`, with the child's progress and tokens on the way."""
        task_input = _task_input(name, input, task, plan)
        key: asyncio.Future[str | None] = asyncio.get_running_loop().create_future()

        async def call() -> Json:
            key.set_result(None if self._journal.carries_call(name, task_input) else branches.CURRENT.get().coming_key)
            return await self._child(name, task_input, stream=True)

        calling = asyncio.create_task(call())
        try:
            news: dict[str, Json] = {"after": 0, "ended": (of := await key) is None}
            while not news["ended"]:
                news = (await self._journal.remote(FollowChild, name, None, of=of, after=news["after"])).value
                for kind, text in news["updates"]:
                    yield Update("progress" if kind == "progress" else "token", text, begins=kind == "draft")
            yield Update("result", result=await calling)
        finally:
            calling.cancel()

    async def progress(self, text: str) -> None:
        """Tells the run's caller how it is going."""
        await self._journal.remote(Progress, "progress", None, text=str(text).encode(errors="replace").decode())

    async def ask(self, question: str, *, timeout: float = _WEEK) -> Any:
        """Waits for the run's caller. The answer is text or, with a data part, a dict. Files land in `inputs/`."""
        text, seconds = as_json(question, "The question", Reason.INVALID_INPUT), seconds_of(timeout, "`timeout`")
        outcome = await self._journal.remote(Ask, "question", text, text=text, seconds=seconds)
        await self._attempt.workspace.fetch({f"inputs/{path}": file for path, file in outcome.files.items()})
        return outcome.value.get("text", "") if outcome.value.keys() <= {"text"} else outcome.value

    async def sleep(self, seconds: float) -> None:
        """Waits, for days if need be, with no worker."""
        await pause(self._attempt, seconds_of(max(seconds, 0), "A sleep") or 0)

    async def _publish(self, type: str, data: object, subject: str | None, **options: object) -> Json:
        data = as_json(data, f"The data of `{type}`", Reason.INVALID_INPUT)
        fields = {"type": type, "data": data, "subject": subject, "version": self._attempt.versions.get(type)}
        return (
            await self._journal.remote(Publish, type, (data, subject, "reply" in options), **fields, **options)
        ).value

    async def publish(self, type: str, data: Any = None, *, subject: str | None = None) -> str:
        """Publishes an event, and gives its id. `subject` says what it is about, such as an order's number."""
        return str(await self._publish(type, data, subject))

    async def request(
        self, type: str, data: Any = None, *, subject: str | None = None, timeout: float | None = None
    ) -> Any:
        """Publishes an event, and gives the result of the first handler that completes."""
        try:
            return await self._publish(type, data, subject, reply=True, seconds=seconds_of(timeout, "`timeout`"))
        except TimedOut as error:
            raise TimedOut(error.reason, f"The request `{type}`: {error.message}") from None

    async def wait_for(self, *types: str, subject: str | None = None, timeout: float | None = None) -> Event:
        """Gives the oldest event of these types since the task was created, of those that it has not had."""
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
        raise HiveletError(Reason.INVALID_INPUT, f"Wrong call of `{name}`: {complaints(error)}.") from None
