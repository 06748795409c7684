"""Reads a task, and writes its journal, its output and its final outcome."""

import json
from collections.abc import Mapping, Sequence
from typing import Any

from hivelet import limits
from hivelet.base.pacing import yield_if_slow
from hivelet.base.values import as_text
from hivelet.gateway.core.records.search import ending_text
from hivelet.gateway.core.records.tasks import Approval, TaskSnapshot, TaskState, WorkerInfo
from hivelet.gateway.core.stores.journal import SIGNATURES, journal_entry, record_effect, run_effect, wait_for_replica
from hivelet.gateway.core.stores.messages import store_message
from hivelet.gateway.core.stores.runs import RUN_FIELDS
from hivelet.gateway.storage.database import NANOS, Database, text
from hivelet.gateway.storage.scripts import Script
from hivelet.guardian.audit import AuditRecord
from hivelet.protocol.files import File
from hivelet.protocol.journal import Outcome
from hivelet.protocol.tasks import Lease, TaskConfig, TaskInput
from hivelet.protocol.worker.effects import Checkpoint, Commit, Effect, Progress
from hivelet.protocol.worker.matches import FindUnreusedCall, RecordMatches, Unreused
from hivelet.protocol.worker.requests import AppendOutput, Finish
from hivelet.resources.kinds.run import Usage


def _stored_files(files: Mapping[str, File | None]) -> dict[str, str]:
    return {path: file.model_dump_json() if file else "null" for path, file in files.items()}


class TaskStore:
    def __init__(self, database: Database) -> None:
        self._database = database

    async def _run_leased(self, script: Script, worker: WorkerInfo, lease: Lease, /, **arguments: Any) -> Any:
        return await self._database.run(
            script, worker.tenant, worker=str(worker), task=lease.task, fence=lease.fence, **arguments
        )

    async def now_ms(self) -> int:
        seconds, microseconds = await self._database.redis.time()
        return int(seconds * 1000 + microseconds // 1000)

    async def fire_timers(
        self, tenant: str, outcomes: Mapping[str, Outcome], lease_seconds: float, awake_ms: int | None
    ) -> tuple[bool, list[str]]:
        """Fires a batch of due timers. It returns whether more may be due, and the questions that have expired."""
        stored = {name: outcome.model_dump_json() for name, outcome in outcomes.items()}
        more, expired = await self._database.run(
            Script("core/lua/tasks/fire_timers.lua"),
            tenant,
            audit=None,
            lease_ms=lease_seconds * 1000,
            awake=awake_ms,
            **stored,
        )
        return bool(more), [id.decode() for id in expired]

    async def snapshot(self, worker: WorkerInfo, lease: Lease, key: str = "") -> TaskSnapshot:
        task, amounts, (header, outcome), asking, approval = await self._run_leased(
            Script("core/lua/tasks/snapshot.lua", max_concurrent=8), worker, lease, key=key
        )
        run, task_config, tainted, stream_owner, ms_left, upgraded, catalog_version = task
        tasks_left, tokens_left, usd_left, tokens, usd = amounts
        subject, by, used = approval
        return TaskSnapshot(
            run=run.decode(),
            task_config=TaskConfig.model_validate_json(task_config),
            tainted=bool(tainted),
            stream_owner=text(stream_owner),
            seconds_left=ms_left / 1000,
            tasks_left=tasks_left,
            tokens_left=tokens_left,
            usd_left=usd_left and usd_left / NANOS,
            usage=Usage(tokens=int(tokens or 0), usd=int(usd or 0) / NANOS),
            entry=await journal_entry(header, outcome) if header else None,
            upgraded=bool(upgraded),
            catalog_version=text(catalog_version),
            asking=bool(asking),
            approval=Approval(subject.decode(), json.loads(by))
            if subject and int(used or lease.fence) == lease.fence
            else None,
        )

    async def record(
        self,
        worker: WorkerInfo,
        effect: Effect,
        outcome: Outcome,
        *,
        audit: AuditRecord | None = None,
        taints: bool = False,
        notes: Sequence[str] = (),
    ) -> Outcome:
        """Journals an effect's outcome, and returns what the journal holds at its key afterwards."""
        script = Script("core/lua/tasks/record.lua")
        return await record_effect(
            self._database, script, worker, effect, outcome, audit=audit, taints=taints, notes=notes or None
        )

    async def commit(self, worker: WorkerInfo, effect: Commit) -> Outcome:
        """Journals a step that the worker ran, with the files that it changed."""
        script, failed = Script("core/lua/tasks/commit.lua"), bool(effect.outcome.error)
        changed, notes = _stored_files(effect.changed), [effect.note] if effect.note else None
        more = {"changed": changed, "failed": failed, "notes": notes, "seconds": round(effect.seconds, 4)}
        return await record_effect(self._database, script, worker, effect, effect.outcome, **more)

    async def answered(self, worker: WorkerInfo, lease: Lease, keys: Sequence[str]) -> list[str]:
        """Returns those of a task's journal keys that have an answer."""
        found = await self._run_leased(Script("core/lua/tasks/answered.lua"), worker, lease, keys=keys)
        return [key.decode() for key in found]

    async def checkpoint(self, worker: WorkerInfo, effect: Checkpoint) -> Outcome:
        """Replaces the entries of a branch of the journal with one. The value says whether to release the task."""
        stored = Outcome(value=effect.saved.model_dump() | {"state": effect.value}).model_dump_json(
            exclude_defaults=True
        )
        script, changed = Script("core/lua/tasks/checkpoint.lua"), _stored_files(effect.changed)
        answer = await run_effect(self._database, script, worker, effect, outcome=stored, changed=changed)
        return Outcome(value=answer == b"recheck")

    async def wait_for_replica(self, worker: WorkerInfo, lease: Lease, key: str) -> None:
        await wait_for_replica(self._database, worker, lease, key)

    async def progress(self, worker: WorkerInfo, effect: Progress) -> Outcome:
        """Journals a task's progress, and adds it to the run's log."""
        script, route = Script("core/lua/tasks/progress.lua"), effect.route and effect.route.model_dump_json()
        text = effect.text[: limits.PROGRESS_CHARACTERS]
        if effect.is_note:
            return await self.record(worker, effect, Outcome(), notes=[" ".join(text.split())])
        if effect.is_relayed:
            await self._run_leased(script, worker, effect.lease, text=text)
            return Outcome()
        return await record_effect(self._database, script, worker, effect, Outcome(), text=text, route=route)

    async def record_decision(self, worker: WorkerInfo, effect: Effect, audit: AuditRecord) -> None:
        await run_effect(self._database, Script("core/lua/tasks/record_decision.lua"), worker, effect, audit=audit)

    async def append_output(self, worker: WorkerInfo, request: AppendOutput) -> None:
        await self._run_leased(
            Script("core/lua/tasks/append_output.lua"),
            worker,
            request.lease,
            number=request.number,
            text=request.text,
            most=limits.OUTPUT_BYTES,
        )

    async def record_matches(self, worker: WorkerInfo, effect: RecordMatches) -> None:
        script = Script("core/lua/tasks/record_matches.lua")
        stopped_before = effect.header.name if effect.stopped else None
        await self._run_leased(script, worker, effect.lease, matches=effect.matches, stopped_before=stopped_before)

    async def find_unreused(self, worker: WorkerInfo, effect: FindUnreusedCall) -> Unreused:
        script = Script("core/lua/tasks/find_unreused.lua")
        call = {"fingerprint": effect.header.fingerprint, "function_id": effect.function}
        found = await self._run_leased(script, worker, effect.lease, **call)
        return Unreused(found.decode())

    async def finish(self, worker: WorkerInfo, request: Finish, *, views: bool = False) -> list[Any] | None:
        """Ends a task. With `views`, the task must be a run's root, and the result is for `RunStore.view_of`."""
        lease, outcome, entered = request.lease, request.outcome, request.entered
        state = TaskState.FAILED if outcome.error else TaskState.COMPLETED
        stored = outcome.model_dump_json(exclude_defaults=True)
        await yield_if_slow()
        reply, owner = None, {"fence": lease.fence, "worker": str(worker)}
        if error := outcome.error:
            text = f"{error.reason} {error.message}"
        else:
            text = as_text(outcome.value)
            reply = await store_message(self._database, worker.tenant, lease.task, "assistant", text, **owner)
        searched = ending_text(text)
        del text
        steps = SIGNATURES.dump_json(entered).decode() if entered else None
        outputs = {} if worker.is_sandbox else {f"outputs/{path}": file for path, file in outcome.files.items()}
        changed = json.dumps(_stored_files(files)) if (files := request.changed | outputs) else None
        ending: dict[str, Any] = {
            "state": state,
            "result": stored,
            "reply": reply,
            "entered": steps,
            "changed": changed,
        }
        if step := request.last_step:
            ending |= {"key": step.key, "header": step.header.model_dump_json(), "seconds": round(step.seconds, 4)}
            ending["outcome"] = step.outcome.model_dump_json(exclude_defaults=True)
        script, fields = Script("core/lua/tasks/finish.lua"), RUN_FIELDS if views else None
        found: list[Any] | None = await self._run_leased(
            script, worker, lease, search_text=searched, run_fields=fields, **ending
        )
        return found

    async def _field(self, tenant: str, key: str, field: str) -> bytes | None:
        found: bytes | None = await self._database.redis.hget(self._database.key(tenant, key), field)
        return found

    async def has_ended(self, tenant: str, task: str) -> bool:
        """Says whether the task has ended, or is being canceled."""
        state, ending = await self._database.redis.hmget(self._database.key(tenant, f"task:{task}"), "state", "ending")
        return state is None or TaskState(state.decode()).ended or ending is not None

    async def run_of(self, tenant: str, task: str) -> str:
        return text(await self._field(tenant, f"task:{task}", "run")) or ""

    async def task_input(self, tenant: str, task: str) -> TaskInput:
        return await TaskInput.from_stored(await self._field(tenant, f"task:{task}", "job") or b"{}")

    async def task_config(self, tenant: str, task: str) -> TaskConfig:
        return TaskConfig.model_validate_json(await self._field(tenant, f"task:{task}", "brief") or b"")
