"""Handles a task's reads and writes of working memory, and of its session's values."""

from hivelet import limits
from hivelet.base.values import Json, as_json, check_json
from hivelet.errors import HiveletError, Reason
from hivelet.gateway.core.effect_context import EffectContext, deny_zombies
from hivelet.gateway.core.effects import EffectDispatcher
from hivelet.gateway.features.memory.access import check_grant
from hivelet.gateway.features.memory.stores.kv import ValueStore
from hivelet.guardian.audit import AuditRecord
from hivelet.protocol.journal import Outcome
from hivelet.protocol.worker.effects import ReadValue, ValueEffect, WriteValue

_PLAN = "plan"


async def _authorize(
    context: EffectContext, request: ValueEffect, tool: str, **args: Json
) -> tuple[str | None, AuditRecord | None]:
    """Checks a task's access to a value, and returns a conversation's key and an audit record.

    A session's value has the key of its conversation, if there is one, and no record. A value in working memory has no
    key, and the record of the guardian's decision.
    """
    if not request.session:
        return None, await context.authorize(check_grant(context, request, tool, {"key": request.name, **args}))
    deny_zombies(context, "session")
    conversation = context.snapshot.task_config.conversation
    return conversation.key if conversation else None, None


class ValueEffects:
    """Reads and writes named values.

    A value belongs to the run or, with `session`, to one agent in the conversation.
    """

    def __init__(self, store: ValueStore) -> None:
        self._store = store

    def register(self, table: EffectDispatcher) -> None:
        """Adds this feature's handlers to the table of effects."""
        table.add(ReadValue, self.read)
        table.add(WriteValue, self.write)

    async def read(self, context: EffectContext, request: ReadValue) -> Outcome:
        store, worker = self._store, context.worker
        conversation, record = await _authorize(context, request, "memory_get")
        if request.name == _PLAN and not request.session:
            value, tainted = await store.plan(worker.tenant, request.lease.task)
            version = _PLAN if value else ""
        else:
            value, version, tainted = await store.read(worker, request, conversation)
        outcome = Outcome(value=as_json([value, version], f"The value of `{request.name}`"))
        return await context.record(outcome, taints=tainted, audit=record)

    async def write(self, context: EffectContext, request: WriteValue) -> Outcome:
        if request.name == _PLAN and not request.session:
            raise HiveletError(Reason.INVALID_INPUT, f"`{_PLAN}` is the plan's own state. Choose another key.")
        value = check_json(
            request.value, f"The value of `{request.name}`", Reason.INVALID_INPUT, limits.KEPT_VALUE_BYTES
        )
        return await self._store.write(
            context.worker, request, *await _authorize(context, request, "memory_set", value=value)
        )
