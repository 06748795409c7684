"""Handles the effects of a dry run that would act outside the run."""

import json

from hivelet.base.values import Json, digest, whole_numbers
from hivelet.errors import HiveletError, Reason
from hivelet.gateway.core.effect_context import EffectContext
from hivelet.gateway.core.effects import EffectDispatcher
from hivelet.gateway.core.stores.tasks import TaskStore
from hivelet.gateway.features.evaluation.store import EvaluationStore
from hivelet.gateway.features.tools.effects import check_grant
from hivelet.protocol.journal import Outcome
from hivelet.protocol.tasks import RecordedCall
from hivelet.protocol.worker.effects import AuthorizeTool, Forget, Remember, RequestApproval, UseTool


def _same(one: Json, other: Json) -> bool:
    return digest(whole_numbers(one)) == digest(whole_numbers(other))


def _matches(recorded: RecordedCall, request: AuthorizeTool | UseTool) -> bool:
    if recorded.tool != request.tool or recorded.digest not in (None, request.header.digest):
        return False
    # The guardian sees an own tool's arguments after their conversion, and the header has those that the model wrote.
    given = recorded.arguments or {}
    return digest(json.dumps(given)) == request.header.digest or all(
        name in request.args and _same(value, request.args[name]) for name, value in given.items()
    )


def _outcome(recorded: RecordedCall) -> Outcome:
    if recorded.error is not None:
        return Outcome.failed(Reason.TOOL_ERROR, recorded.error)
    return Outcome(value=recorded.result, text=recorded.text)


class DryRuns:
    """Answers remote tools and an agent's own tools from the run's recording, and never calls one."""

    def __init__(self, store: EvaluationStore, tasks: TaskStore, table: EffectDispatcher) -> None:
        self._store = store
        self._tasks = tasks
        self._table = table

    def register(self) -> None:
        """Adds the handlers for dry runs to the table of effects."""
        self._table.dry_handlers |= {
            UseTool: self.answer_call,
            AuthorizeTool: self.authorize_tool,
            RequestApproval: self.skip_approval,
            Remember: self.change_memory,
            Forget: self.change_memory,
        }

    async def answer_call(self, context: EffectContext, request: AuthorizeTool | UseTool) -> Outcome:
        """Applies the rules that deny. Nobody is asked for an approval, since the call will not be made."""
        facts = check_grant(context, request)
        if (verdict := await context.decide(facts)).outcome == "deny":
            context.check(facts, verdict)
        recording = (await self._tasks.task_input(context.worker.tenant, context.snapshot.run)).recorded
        if not (matches := {place: _outcome(each) for place, each in enumerate(recording) if _matches(each, request)}):
            message = f"This is a dry run, and its recording has no call of `{request.tool}` with these arguments."
            raise HiveletError(Reason.NOT_RECORDED, message)
        taints = bool(facts.object.get("untrusted"))
        return await self._store.answer_call(context.worker, request, context.snapshot.run, matches, taints=taints)

    async def authorize_tool(self, context: EffectContext, request: AuthorizeTool) -> Outcome:
        """Lets a built-in tool run as usual, because it works on the task's own files."""
        handler = self._table.handlers[AuthorizeTool] if request.own is None else self.answer_call
        return await handler(context, request)

    async def skip_approval(self, context: EffectContext, request: RequestApproval) -> Outcome:
        return await context.record(Outcome())

    async def change_memory(self, context: EffectContext, request: Remember | Forget) -> Outcome:
        """Leaves the memory that all users share as it is. An evaluation has no user whose own memory could change."""
        if not request.shared:
            return await self._table.handlers[type(request)](context, request)
        return await context.record(Outcome(), notes=["The dry run did not change the shared memory."])
