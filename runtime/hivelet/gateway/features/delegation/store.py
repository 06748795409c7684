"""Stores accepted plans, starts child tasks, and reads their updates."""

from typing import NamedTuple

from hivelet.gateway.core.records.runs import LogEntry
from hivelet.gateway.core.records.tasks import NewTask, NextTry, WorkerInfo
from hivelet.gateway.core.stores.journal import record_effect, run_effect
from hivelet.gateway.storage.database import Database
from hivelet.gateway.storage.scripts import Script
from hivelet.guardian.additions import ApprovedRights
from hivelet.guardian.audit import AuditRecord
from hivelet.protocol.journal import Outcome
from hivelet.protocol.worker.effects import CallAgent, FollowChild, SubmitPlan
from hivelet.resources.spec.plan import PlanTask


class ChildLog(NamedTuple):
    entries: list[LogEntry]
    after: int
    """The position in the run's log to go on from."""
    has_ended: bool
    ended_drafts: int
    is_drafting: bool


class DelegationStore:
    """Stores plans and child tasks.

    Each is written by the same script as its journal entry, so neither can exist without the other.
    """

    def __init__(self, database: Database) -> None:
        self._database = database

    async def submit_plan(
        self,
        worker: WorkerInfo,
        effect: SubmitPlan,
        audit: AuditRecord,
        approved: ApprovedRights | None,
        *,
        declared: bool,
    ) -> Outcome:
        """Journals an accepted plan. `declared` means that the run's caller wrote it, and not a model."""
        script, plan = (
            Script("features/delegation/lua/submit_plan.lua"),
            {task.id: task.model_dump_json() for task in effect.plan},
        )
        more = {"callers_plan": declared, "approved": approved and approved.model_dump_json()}
        return await record_effect(self._database, script, worker, effect, Outcome(), plan=plan, audit=audit, **more)

    async def plan_ids(self, tenant: str, task: str) -> list[str]:
        """Returns the ids of all the tasks that `task` has submitted in its plans so far."""
        return [id.decode() for id in await self._database.redis.hkeys(self._database.key(tenant, f"plan:{task}"))]

    async def approved_rights(self, tenant: str, task: str) -> ApprovedRights | None:
        found = await self._database.redis.hget(self._database.key(tenant, f"task:{task}"), "approved_rights")
        return ApprovedRights.model_validate_json(found) if found else None

    async def plan_task(self, tenant: str, task: str, id: str) -> PlanTask | None:
        """Returns one task of the plan that `task` submitted."""
        found = await self._database.redis.hget(self._database.key(tenant, f"plan:{task}"), id)
        return PlanTask.model_validate_json(found) if found else None

    async def plan_is_callers(self, tenant: str, task: str) -> bool:
        """Returns whether the run's caller wrote the plan that `task` submitted."""
        return bool(await self._database.redis.hget(self._database.key(tenant, f"task:{task}"), "callers_plan") == b"1")

    async def starts_tainted(self, tenant: str, task: str, planned: PlanTask) -> bool:
        """Returns whether the plan itself is tainted, or any task whose result `planned` receives."""
        script = Script("features/delegation/lua/starts_tainted.lua")
        return bool(await self._database.run(script, tenant, task=task, dependencies=planned.dependencies()))

    async def start_child(
        self, worker: WorkerInfo, effect: CallAgent, child: NewTask, audit: AuditRecord, again: NextTry | None
    ) -> bool:
        """Creates a child task. Returns False if a sibling used up the budget's last task first."""
        return bool(
            await run_effect(
                self._database,
                Script("features/delegation/lua/start_child.lua", queues_task=True),
                worker,
                effect,
                audit=audit,
                earlier_key=(again and again.earlier_key) or effect.earlier_key,
                failed_try=again and again.failed_try,
                carried=(again and again.carried_journals) or None,
                unmatched_calls=" ".join(effect.unmatched_calls) or None,
                **child.arguments(),
            )
            == b"ok"
        )

    async def follow(self, worker: WorkerInfo, follow: FollowChild, child: str, after: int) -> ChildLog | None:
        """Returns what a child has logged from the position `after` on.

        Returns None if there is nothing yet, and the child has no live draft. The effect's journal key then waits.
        """
        script = Script("features/delegation/lua/follow_child.lua")
        found = await run_effect(self._database, script, worker, follow, of=follow.of, after=after, child=child)
        if not found:
            return None
        entries, after, has_ended, ended_drafts, is_drafting = found
        updates = [LogEntry.stored(0, entry) for entry in entries]
        return ChildLog(updates, after, bool(has_ended), ended_drafts, bool(is_drafting))

    async def taint(self, worker: WorkerInfo, follow: FollowChild) -> None:
        await run_effect(self._database, Script("features/delegation/lua/taint.lua"), worker, follow)
