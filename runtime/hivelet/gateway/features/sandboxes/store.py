"""Starts the tasks that carry out a sandbox's calls, and reads what is known about a sandbox."""

from hivelet.gateway.core.records.tasks import NewTask, WorkerInfo
from hivelet.gateway.core.stores.journal import run_effect
from hivelet.gateway.storage.database import Database
from hivelet.gateway.storage.scripts import Script
from hivelet.guardian.audit import AuditRecord
from hivelet.protocol.worker.effects import RunInSandbox
from hivelet.resources.pools import WorkerPool


class SandboxStore:
    """A sandbox is named by its owner, which is the key of a conversation's `kept:ID` or of a `task:ID`."""

    def __init__(self, database: Database) -> None:
        self._database = database

    async def state(self, tenant: str, owner: str, pool: WorkerPool) -> tuple[bool, bool]:
        """Returns whether the sandbox has had a call, and whether a person has allowed it to run on a laptop."""
        found = await self._database.redis.hget(self._database.key(tenant, owner), f"sandbox {pool}")
        return found is not None, found == b"approved"

    async def start_call(
        self, worker: WorkerInfo, effect: RunInSandbox, child: NewTask, audit: AuditRecord, owner: str, approved: bool
    ) -> None:
        script, state = (
            Script("features/sandboxes/lua/start_call.lua", queues_task=True),
            "approved" if approved else "used",
        )
        await run_effect(
            self._database, script, worker, effect, audit=audit, sandbox=owner, state=state, **child.arguments()
        )
