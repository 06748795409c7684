"""Stores the values that a run's tasks share, and those that an agent keeps in a session."""

import json
from typing import Any

from hivelet import limits
from hivelet.base.values import Json
from hivelet.errors import HiveletError, Reason
from hivelet.gateway.core.records.tasks import TaskState, WorkerInfo
from hivelet.gateway.core.stores.journal import holder_of
from hivelet.gateway.storage.database import Database
from hivelet.gateway.storage.scripts import Script
from hivelet.guardian.audit import AuditRecord
from hivelet.protocol.journal import Outcome
from hivelet.protocol.worker.effects import ValueEffect, WriteValue


class ValueStore:
    def __init__(self, database: Database) -> None:
        self._database = database

    async def _run(self, worker: WorkerInfo, effect: ValueEffect, conversation: str | None, **more: Any) -> Any:
        where: dict[str, Any] = {
            "field": f"{worker.pool if effect.session else ''} {effect.name}",
            "conversation": conversation,
        }
        return await self._database.run(
            Script("features/memory/lua/value.lua"), worker.tenant, **holder_of(worker, effect), **where, **more
        )

    async def read(self, worker: WorkerInfo, effect: ValueEffect, conversation: str | None) -> tuple[Json, str, bool]:
        """Returns a value, its version, and whether a tainted task wrote it."""
        stored, version = await self._run(worker, effect, conversation)
        return (json.loads(stored[1:]), version.decode(), stored.startswith(b"1")) if stored else (None, "", False)

    async def write(
        self, worker: WorkerInfo, write: WriteValue, conversation: str | None, audit: AuditRecord | None
    ) -> Outcome:
        change = {
            "value": json.dumps(write.value, ensure_ascii=False),
            "version": write.version,
            "append": write.append,
        }
        maximums = {"most": limits.KEPT_VALUES, "bytes": limits.KEPT_VALUE_BYTES}
        if (stored := await self._run(worker, write, conversation, audit=audit, **change, **maximums)) == b"full":
            message = (
                f"A run or a session may have {limits.KEPT_VALUES} keys, of {limits.mib(limits.KEPT_VALUE_BYTES)} each."
            )
            raise HiveletError(Reason.TOO_LARGE, message)
        if stored == b"no list":
            raise HiveletError(Reason.INVALID_INPUT, f"The value of `{write.name}` is no list.")
        return await Outcome.from_stored(stored)

    async def plan(self, tenant: str, task: str) -> tuple[Json, bool]:
        """Returns the state of each task in the nearest plan, and whether any of their results is tainted.

        The nearest plan is that of `task` or of its closest ancestor that has one. Without a plan, the state is None.
        """
        ids, started = await self._database.run(Script("features/memory/lua/plan_state.lua"), tenant, task=task) or (
            None,
            [],
        )
        if ids is None:
            return None, False
        begun = {planned for planned, *_ in started}
        state: dict[str, Json] = {id.decode(): {"state": "pending", "result": None} for id in sorted(set(ids) - begun)}
        for _, name, stored_state, outcome, _ in started:
            result = (await Outcome.from_stored(outcome)).value if outcome else None
            state[name.decode()] = {"state": TaskState(stored_state.decode()).shown, "result": result}
        return state, any(outcome and tainted for *_, outcome, tainted in started)
