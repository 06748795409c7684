"""Stores the remote tool calls that are under way, their questions and results, MCP sessions, and callers' tokens."""

from hivelet.base.values import digest
from hivelet.gateway.core.records.questions import Question
from hivelet.gateway.core.records.tasks import WorkerInfo
from hivelet.gateway.core.stores.journal import record_effect, run_effect, wait_for_replica
from hivelet.gateway.storage.database import Database, text
from hivelet.gateway.storage.scripts import Script
from hivelet.guardian.audit import AuditRecord
from hivelet.protocol.journal import Outcome
from hivelet.protocol.worker.effects import Effect


class ToolStore:
    """Stores remote tool calls. A call is claimed before it is made, so that no two gateways make it."""

    def __init__(self, database: Database) -> None:
        self._database = database

    async def begin_call(
        self, worker: WorkerInfo, effect: Effect, audit: AuditRecord, seconds: float, again: bool
    ) -> bool:
        """Claims a call for `seconds`.

        Returns False if another request has already begun it. `again` says whether the call may be repeated if its
        gateway dies.
        """
        mode = "again" if again else "once"
        return bool(
            await run_effect(
                self._database,
                Script("features/tools/lua/begin_call.lua"),
                worker,
                effect,
                audit=audit,
                mode=mode,
                ms=seconds * 1000,
            )
            == b"ok"
        )

    async def wait_for_replica(self, worker: WorkerInfo, effect: Effect) -> None:
        await wait_for_replica(self._database, worker, effect.lease, effect.key)

    async def extend_call(self, worker: WorkerInfo, effect: Effect, seconds: float) -> None:
        """Extends this gateway's claim on a call, until `seconds` from now."""
        script = Script("features/tools/lua/extend_call.lua")
        await self._database.run(script, worker.tenant, task=effect.lease.task, key=effect.key, ms=seconds * 1000)

    async def record_result(self, worker: WorkerInfo, effect: Effect, outcome: Outcome, *, taints: bool) -> Outcome:
        """Journals a call's result, even if its worker has died meanwhile."""
        script = Script("features/tools/lua/record_result.lua")
        return await record_effect(self._database, script, worker, effect, outcome, taints=taints)

    async def ask(self, tenant: str, effect: Effect, question: Question, taints: bool) -> Outcome | None:
        """Opens a question for a call that is under way, and returns its answer if it has one already."""
        found = await self._database.run(
            Script("features/tools/lua/ask_in_call.lua"),
            tenant,
            task=effect.lease.task,
            key=effect.key,
            question=question.argument(),
            taints=taints,
        )
        return None if found == b"ok" else await Outcome.from_stored(found[0])

    async def keep_caller_token(self, tenant: str, caller: str, sealed: str, expires: float) -> None:
        await self._database.write(tenant, "SET", [f"token:{digest(caller)}"], sealed, "PXAT", int(expires * 1000))

    async def caller_token(self, tenant: str, caller: str) -> str | None:
        return text(await self._database.redis.get(self._database.key(tenant, f"token:{digest(caller)}")))

    async def mcp_session(self, tenant: str, task: str, server: str, new: str | None, lost: str | None) -> str | None:
        """Returns a task's session with a server, after storing `new` if there is none, and deleting `lost`."""
        return text(
            await self._database.run(
                Script("features/tools/lua/mcp_session.lua"), tenant, task=task, server=server, new=new, lost=lost
            )
        )
