"""Builds the Hivelet `Agent` whose one task runs an agent of another framework."""

import asyncio
from collections.abc import Awaitable, Callable, Iterable, Sequence
from contextlib import nullcontext
from dataclasses import dataclass
from typing import Any

from pydantic_core import PydanticSerializationError, to_jsonable_python

from hivelet.base.values import Json
from hivelet.errors import HiveletError, Reason
from hivelet.integrations.conversation import FrameworkConversation
from hivelet.integrations.dependencies import Dependencies
from hivelet.integrations.other_frameworks import guard_imported_frameworks
from hivelet.integrations.scopes import ACTIVE, FrameworkRun, Scope
from hivelet.protocol.transcript import ModelReply
from hivelet.protocol.worker.effects import Complete
from hivelet.resources.spec.tools import Traits, covers
from hivelet.sdk.agent import Agent
from hivelet.sdk.context import Context
from hivelet.sdk.llm import turns
from hivelet.sdk.llm.chat_format import ChatFormat
from hivelet.sdk.runtime import branches
from hivelet.sdk.runtime.attempt import Attempt
from hivelet.sdk.runtime.threads import call_function

Factory = Callable[[Context], Any]
"""A function that builds one task's dependencies."""


@dataclass(frozen=True)
class DeclaredTraits:
    """Holds the names of the tools that have each trait. A name that ends in `*` is a prefix."""

    read_only: Sequence[str]
    idempotent: Sequence[str]
    untrusted: Sequence[str]

    def __post_init__(self) -> None:
        for argument, names in vars(self).items():
            if not (isinstance(names, list | tuple | set) and all(isinstance(name, str) for name in names)):
                message = f'`{argument}` is a list of the names of tools, as in `{argument}=["search"]`.'
                raise HiveletError(Reason.INVALID_CODE, message)

    def of(self, tool: str) -> Traits:
        return Traits(
            readOnly=covers(self.read_only, tool),
            idempotent=covers([*self.read_only, *self.idempotent], tool),
            untrusted=covers(self.untrusted, tool),
        )


def check_options(options: dict[str, Any], allowed: Sequence[str]) -> None:
    if unknown := sorted(options.keys() - set(allowed)):
        message = f"`durable` takes no `{unknown[0]}`. Of the framework's options, it takes: {', '.join(allowed)}."
        raise HiveletError(Reason.INVALID_CODE, message)


def _recall_replies(attempt: Attempt) -> None:
    """Lets a model get back the reasoning of replies that a replay skips, along with the step around them."""
    for value in attempt.journal.values_of(Complete):
        if "message" in value:
            ChatFormat.of(attempt).reply(ModelReply.stored(value).message)


def _result(answer: object) -> Json:
    try:
        return to_jsonable_python(answer, by_alias=True)
    except (PydanticSerializationError, UnicodeError) as error:
        raise HiveletError(Reason.INVALID_OUTPUT, f"The agent's answer is not JSON: {error}.") from None


def agent_for(
    answer: Callable[[Scope], Awaitable[object]],
    factory: Factory | None,
    traits: DeclaredTraits,
    stream: bool,
    tools: Iterable[str],
) -> Agent:
    """Returns an agent that calls `answer` for each request. `answer` runs the framework.

    `tools` names those of its tools that are known before it runs, for people who look at the agent.
    """
    if not (factory is None or callable(factory)):
        message = "Give `durable` a function that builds the dependencies, such as `lambda ctx: Deps(ctx.user)`."
        raise HiveletError(Reason.INVALID_CODE, f"{message} Otherwise all users would share one object.")

    async def in_root_scope(run: FrameworkRun) -> object:
        with (scope := Scope(run, branches.CURRENT.get().path, is_main=True, streams=stream)).entered():
            return await answer(scope)

    async def main(ctx: Context) -> Json:
        attempt = ctx._attempt
        _recall_replies(attempt)
        dependencies = Dependencies(await call_function(factory, ctx) if factory else None)
        # The code may have imported a framework since it called `durable`.
        guard_imported_frameworks()
        async with turns.saving(attempt.journal, None, []) if attempt.task_config.is_turn else nullcontext() as turn:
            conversation = FrameworkConversation(attempt, turn)
            ACTIVE.add(run := FrameworkRun(attempt, conversation, dependencies, traits.of, asyncio.get_running_loop()))
            try:
                found = await attempt.activity.unwatched(lambda: in_root_scope(run))
            except Exception as error:
                run.raise_failure()
                if turn:
                    await turn.save()
                if (own := _unwrapped(error)) is not error:
                    raise own from None
                raise
            finally:
                ACTIVE.discard(run)
                run.ended.set()
            run.raise_failure()
            return _result(found)

    guard_imported_frameworks()
    agent = Agent()
    agent.task(main)
    agent._framework_tools = list(dict.fromkeys(tools))
    return agent


def _unwrapped(error: Exception) -> Exception:
    """Returns Hivelet's own error if a framework has raised another one from it, and otherwise the error itself."""
    cause: BaseException | None = error
    while cause and not isinstance(cause, HiveletError):
        cause = cause.__cause__
    return cause if isinstance(cause, HiveletError) else error
