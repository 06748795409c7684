"""Registers an agent's functions with the gateway, and picks the function that each task runs."""

import inspect
import logging
from functools import partial

from hivelet.base.values import Json, as_json
from hivelet.errors import HiveletError, Reason, suggest
from hivelet.protocol.events import Event
from hivelet.protocol.journal import Outcome
from hivelet.protocol.signatures import Registration, Signature
from hivelet.protocol.worker.link import OutcomeReply, Welcome
from hivelet.protocol.worker.requests import Register
from hivelet.resources.spec.tools import READ_SKILL
from hivelet.resources.spec.topics import matches
from hivelet.sdk import episodes, steps
from hivelet.sdk.agent import Agent
from hivelet.sdk.context import Context, apply
from hivelet.sdk.continuing import run_continuable
from hivelet.sdk.default_task import follow_instructions
from hivelet.sdk.functions import Function
from hivelet.sdk.retries import Retries, run_step
from hivelet.sdk.runtime.attempt import Attempt, Handler
from hivelet.sdk.runtime.connection import Link

log = logging.getLogger(__name__)


def _main(agent: Agent) -> Function | None:
    return next(iter(agent._tasks.values())) if len(agent._tasks) == 1 else agent._tasks.get("main")


def _is_tool_loop(agent: Agent) -> bool:
    """Returns whether the agent has tools but no task, so that a request goes straight to its model."""
    return not agent._tasks and bool(agent._tools or agent._remote_tools)


def _handler_signature(topic: str, function: Function) -> Signature:
    """Returns a handler's signature.

    It leaves out `event`, which receives the whole event and not a key of its data.
    """
    schema = function.schema()
    schema.get("properties", {}).pop("event", None)
    schema.get("$defs", {}).pop("Event", None)
    schema["required"] = [name for name in schema.get("required", []) if name != "event"]
    return Signature(name=topic, description=inspect.getdoc(function.call) or "", parameters=schema)


def _registration(agent: Agent, code_version: str) -> Registration:
    main = _main(agent)
    schema = steps.schema(agent._steps) if agent._steps else main.schema() if main else {}
    named = [task for task in agent._tasks.values() if agent._steps or task is not main]
    entries = [
        Signature(name=each.name, description=inspect.getdoc(each.call) or "", parameters=each.schema())
        for each in (*named, *(tool.function for tool in agent._tools.values()))
    ]
    handlers = [_handler_signature(topic, handler.function) for handler in agent._handlers for topic in handler.topics]
    return Registration(
        code_version=code_version,
        has_main=bool(agent._steps or main or _is_tool_loop(agent)),
        main=schema if schema.get("properties") else None,
        entries=entries,
        handlers=handlers,
        tools=[*agent._tools, *agent._remote_tools, *(agent._framework_tools or ())],
        is_tool_loop=agent._framework_tools is not None or (_is_tool_loop(agent) and not agent._steps),
    )


def check(agent: Agent) -> None:
    """Raises `InvalidCode` if the agent has no functions, or if its step graph is invalid."""
    if not (agent._steps or agent._tasks or agent._tools or agent._remote_tools or agent._handlers):
        raise HiveletError(Reason.INVALID_CODE, "The agent does nothing. Give it an `@agent.step` or an `@agent.task`.")
    steps.check(agent._steps)


def handler_of(agent: Agent, versions: dict[str, int] | None = None) -> Handler:
    """Returns the function that runs one attempt at a task of this agent.

    `versions` has its event schemas' versions.
    """
    check(agent)

    async def handle(attempt: Attempt) -> Outcome:
        attempt.tools, attempt.remote_tools, attempt.versions = agent._tools, agent._remote_tools, versions or {}
        if attempt.task_config.skills and READ_SKILL in agent._tools:
            raise HiveletError(
                Reason.INVALID_CODE, f"The agent's skills need the name `{READ_SKILL}`. Rename your tool."
            )
        event = attempt.task_input.event
        outcome = await attempt.in_workspace(
            lambda: _handle_event(agent, attempt, event) if event else _handle_request(agent, attempt)
        )
        await episodes.note(attempt, outcome.value)
        return outcome

    return handle


async def register(agent: Agent, link: Link, welcome: Welcome) -> Handler:
    """Sends the agent's signatures and event schemas to the gateway, and returns the handler for its tasks."""
    check(agent)
    registration = _registration(agent, welcome.code_version)
    for topic in registration.topics:
        if not (matches(welcome.subscribe, topic) or any(matches([topic], each) for each in welcome.subscribe)):
            log.warning(
                "The handler for `%s` will never run. Add that type to the manifest's `events.subscribe`.", topic
            )
    try:
        request = Register(registration=registration, schemas=agent._schemas)
    except ValueError:
        raise HiveletError(Reason.INVALID_CODE, "`agent.schema` takes one type of event, with no `*`.") from None
    versions = (await link.request(request, OutcomeReply)).outcome.value
    link.registration = request
    return handler_of(agent, versions)


async def _call(attempt: Attempt, function: Function, others: dict[str, Json]) -> Json:
    return await apply(attempt, function, function.bind(function.pick(attempt.task_input.input, others)))


async def _handle_request(agent: Agent, attempt: Attempt) -> Json:
    name, input = attempt.task_input.entry, attempt.task_input.input
    if name is None and agent._steps:
        return await steps.run(agent._steps, attempt)
    if name in agent._tools:
        return await Context(attempt)._tools.use(name, input)
    if task := agent._tasks.get(name) if name else _main(agent):
        if inspect.iscoroutinefunction(task.call):
            return await run_continuable(attempt, partial(_call, attempt, task, {}))
        return await steps.run_bound(attempt, task, task.pick(input), Retries.of(task.call), is_last=True)
    if name is None and _is_tool_loop(agent):
        return await follow_instructions(attempt)
    fix = suggest(name or "main", [*agent._tasks, *agent._tools])
    raise HiveletError(Reason.NOT_FOUND, f"The agent has no task `{name or 'main'}`. {fix}")


async def _handle_event(agent: Agent, attempt: Attempt, event: Event) -> Json:
    """Runs every handler that matches the event, one after another, and returns the last handler's result."""
    handlers = [handler for handler in agent._handlers if matches(handler.topics, event.type)]
    if attempt.task_input.reply and not handlers:
        raise HiveletError(Reason.NOT_FOUND, f"The agent has no handler of `{event.type}`.")
    result = None
    for handler in handlers:
        event_argument = {"event": as_json(event, "The event")} if "event" in handler.function.named else {}
        values = handler.function.pick(attempt.task_input.input, event_argument)
        run = partial(run_continuable, attempt, partial(_call, attempt, handler.function, event_argument))
        result = await run_step(attempt, handler.function.name, values, run, handler.retries, "handler")
    return result
