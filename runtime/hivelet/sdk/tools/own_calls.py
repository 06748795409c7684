"""Runs tools in the worker, and records their outcomes in the journal."""

from collections.abc import Awaitable, Callable
from contextlib import nullcontext

from hivelet.base.values import Json, as_json
from hivelet.errors import HiveletError, Reason
from hivelet.protocol import tool_results
from hivelet.protocol.journal import Outcome
from hivelet.protocol.worker.effects import AuthorizeTool
from hivelet.resources.spec.tools import Traits
from hivelet.sdk.runtime.attempt import Attempt


async def perform(
    attempt: Attempt, name: str, arguments: object, run: Callable[[], Awaitable[Outcome]], kind: str = "tool"
) -> Outcome:
    """Calls `run` in the worker, and journals its outcome. A long result is stored as a file instead."""
    fresh: list[Outcome] = []

    async def stored() -> Outcome:
        outcome, contents = tool_results.stored_apart(whole := await run())
        await attempt.workspace.store(*contents)
        fresh.append(whole)
        return outcome

    outcome = await attempt.journal.perform(kind, name, arguments, stored)
    return fresh[0] if fresh else await tool_results.whole(outcome, attempt.workspace.read)


async def call_own_tool(
    attempt: Attempt, name: str, args: Json, shown: dict[str, Json], traits: Traits, call: Callable[[], Awaitable[Json]]
) -> Outcome:
    """Calls a tool of the agent's own code once the guardian allows it. Only an idempotent tool is ever repeated.

    `args` are the arguments that a replay must repeat, and `shown` are those that the guardian checks.
    """
    at_most_once = not traits.idempotent

    async def run() -> Outcome:
        was_interrupted = at_most_once and attempt.journal.recorded()
        permit = await attempt.journal.remote(AuthorizeTool, name, args, tool=name, args=shown, own=traits)
        if attempt.task_config.origin.dry:
            return Outcome(value=permit.value)
        if was_interrupted:
            message = f"The worker died during `{name}`, which may or may not have had its effect."
            raise HiveletError(Reason.OUTCOME_UNKNOWN, message)
        with attempt.activity.pinned() if at_most_once else nullcontext():
            value = await call()
        return Outcome(value=as_json(value, f"The result of tool `{name}`"))

    return await perform(attempt, name, args, run)
