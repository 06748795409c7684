"""Tasks, from their worker's side. Every write shows the lease's fencing number."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from hivelet import limits
from hivelet.link.messages import Assignment, Census, Effect
from hivelet.link.records import Brief, Entry, File, Header, Job, Lease, Outcome
from hivelet.resources.catalog import Role, Seat
from hivelet.resources.plan import PlanTask
from hivelet.store.connection import Database, pairs
from hivelet.store.runs import FILES, NewTask, State


class LeaseLost(Exception):
    """The task has ended, parked, or gone to another worker."""


@dataclass(frozen=True)
class Worker:
    namespace: str
    tenant: str
    seat: Seat
    instance: str

    def __str__(self) -> str:
        return f"{self.seat}:{self.instance}"


@dataclass(frozen=True)
class Position:
    """A task, as it is about to have an effect."""

    run: str
    brief: Brief
    tasks_left: int
    seconds_left: float
    entry: Entry | None


@dataclass(frozen=True)
class Spending:
    profile: str
    tokens: int
    usd: float


def _entry(header: bytes, outcome: bytes | None) -> Entry:
    return Entry(
        header=Header.model_validate_json(header), outcome=Outcome.model_validate_json(outcome) if outcome else None
    )


class TaskStore:
    def __init__(self, database: Database) -> None:
        self._database = database

    async def _run(self, script: str, worker: Worker, /, *contents: bytes, **arguments: object) -> Any:
        result = await self._database.run(script, worker.tenant, *contents, worker=str(worker), **arguments)
        if result == b"stale":
            raise LeaseLost
        return result

    async def _held(self, script: str, worker: Worker, lease: Lease, /, *contents: bytes, **arguments: object) -> Any:
        return await self._run(script, worker, *contents, task=lease.task, fence=lease.fence, **arguments)

    async def _journal(self, script: str, worker: Worker, effect: Effect, /, **arguments: object) -> Any:
        header = effect.header.model_dump_json()
        return await self._held(script, worker, effect.lease, key=effect.key, header=header, **arguments)

    async def claim(self, worker: Worker, seconds: float) -> Assignment | None:
        zombie = worker.instance if worker.seat.role is Role.ZOMBIE else None
        found = await self._run("claim", worker, seat=str(worker.seat), lease_ms=seconds * 1000, zombie=zombie)
        if found is None:
            return None
        task, fence, brief, job, inputs, workspace, headers, answers = found
        outcomes = pairs(answers)
        return Assignment(
            lease=Lease(task=task, fence=fence),
            brief=Brief.model_validate_json(brief),
            job=Job.model_validate_json(job),
            inputs=FILES.validate_json(inputs),
            workspace={path: json.loads(file) for path, file in pairs(workspace).items()},
            journal={key: _entry(header, outcomes.get(key)) for key, header in pairs(headers).items()},
        )

    async def renew(
        self, worker: Worker, leases: Sequence[Lease], seconds: float, *, shorten: bool = False
    ) -> list[Lease]:
        """Returns the leases that the worker has lost."""
        held = [(lease.task, lease.fence) for lease in leases]
        lost = await self._run("renew", worker, leases=held, lease_ms=seconds * 1000, shorten=shorten)
        return [leases[index] for index in lost]

    async def position(self, worker: Worker, lease: Lease, key: str = "") -> Position:
        run, brief, tasks_left, ms_left, header, outcome = await self._held("position", worker, lease, key=key)
        entry = _entry(header, outcome) if header else None
        return Position(run.decode(), Brief.model_validate_json(brief), tasks_left, ms_left / 1000, entry)

    async def record(
        self,
        worker: Worker,
        effect: Effect,
        outcome: Outcome,
        *,
        changed: Mapping[str, File | None] | None = None,
        progress: str | None = None,
        plan: Sequence[PlanTask] | None = None,
        callers_plan: bool = False,
    ) -> Outcome:
        """Returns what the journal holds at the key afterwards."""
        known = await self._journal(
            "record",
            worker,
            effect,
            outcome=outcome.model_dump_json(exclude_defaults=True),
            changed=changed and {path: file.model_dump_json() if file else "null" for path, file in changed.items()},
            progress=progress,
            plan=plan and {task.id: task.model_dump_json() for task in plan},
            callers_plan=callers_plan,
        )
        return outcome if known == b"ok" else Outcome.model_validate_json(known[0])

    async def record_call(self, worker: Worker, effect: Effect, outcome: Outcome, spent: Spending) -> Outcome:
        """Like `record`, with no lease: a call that the gateway made counts even if the worker has died."""
        known = await self._run(
            "record",
            worker,
            task=effect.lease.task,
            key=effect.key,
            header=effect.header.model_dump_json(),
            outcome=outcome.model_dump_json(exclude_defaults=True),
            model=spent.profile,
            tokens=spent.tokens,
            usd=spent.usd,
        )
        return outcome if known == b"ok" else Outcome.model_validate_json(known[0])

    async def spawn(self, worker: Worker, effect: Effect, child: NewTask) -> bool:
        """False when a sibling took the budget's last task first."""
        return bool(await self._journal("spawn", worker, effect, **child.arguments()) == b"ok")

    async def ask(self, worker: Worker, effect: Effect, question: str) -> None:
        await self._journal("ask", worker, effect, question=question)

    async def park(self, worker: Worker, lease: Lease, waiting: Sequence[str]) -> bool:
        return bool(await self._held("park", worker, lease, waiting=waiting) == b"ok")

    async def finish(self, worker: Worker, lease: Lease, outcome: Outcome) -> None:
        state = State.FAILED if outcome.error else State.COMPLETED
        await self._held("finish", worker, lease, state=state, outcome=outcome.model_dump_json(exclude_defaults=True))

    async def upload(self, worker: Worker, lease: Lease, contents: Sequence[bytes]) -> bool:
        """False when the run's files are at their limit."""
        digests = [File.of(content).digest for content in contents]
        status = await self._held("upload", worker, lease, *contents, digests=digests, limit=limits.RUN_FILES_BYTES)
        return bool(status == b"ok")

    async def _field(self, tenant: str, key: str, field: str) -> bytes | None:
        found: bytes | None = await self._database.redis.hget(self._database.key(tenant, key), field)
        return found

    async def answer(self, tenant: str, task: str, key: str) -> Outcome | None:
        found = await self._field(tenant, f"answers:{task}", key)
        return Outcome.model_validate_json(found) if found else None

    async def has_ended(self, tenant: str, task: str) -> bool:
        state = await self._field(tenant, f"task:{task}", "state")
        return state is None or State(state.decode()).ended

    async def job(self, tenant: str, task: str) -> Job:
        return Job.model_validate_json(await self._field(tenant, f"task:{task}", "job") or b"{}")

    async def planned(self, tenant: str, task: str, id: str) -> PlanTask | None:
        found = await self._field(tenant, f"plan:{task}", id)
        return PlanTask.model_validate_json(found) if found else None

    async def plan_is_callers(self, tenant: str, task: str) -> bool:
        return await self._field(tenant, f"task:{task}", "callers_plan") == b"1"

    async def census(self, builder: Worker, census: Census) -> tuple[int, list[str], list[str]]:
        """The number of queued tasks, the idle zombies, and the busy ones."""
        queued, idle, busy = await self._run(
            "census",
            builder,
            seat=str(Seat(builder.seat.owner, Role.ZOMBIE)),
            **census.model_dump(include={"zombies", "dead", "retire"}),
        )
        return queued, [zombie.decode() for zombie in idle], [zombie.decode() for zombie in busy]
