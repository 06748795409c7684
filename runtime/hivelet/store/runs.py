"""Runs, from their caller's side."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from enum import StrEnum

from pydantic import BaseModel, TypeAdapter

from hivelet.errors import HiveletError, Reason
from hivelet.guardian.audit import AuditRecord
from hivelet.link.records import Brief, File, Job, Outcome
from hivelet.resources.catalog import Seat
from hivelet.resources.common import Budget
from hivelet.store.connection import NANOS, Database, text
from hivelet.store.questions import Question

FILES = TypeAdapter(dict[str, File])
_STAGED_MS = 600_000


class State(StrEnum):
    QUEUED = "queued"
    RUNNING = "running"
    PARKED = "parked"
    COMPLETED = "completed"
    FAILED = "failed"
    REJECTED = "rejected"
    CANCELED = "canceled"

    @property
    def ended(self) -> bool:
        return self not in (State.QUEUED, State.RUNNING, State.PARKED)


@dataclass(frozen=True)
class NewTask:
    id: str
    seat: Seat
    name: str
    brief: Brief
    job: Job
    budget: Budget
    tainted: bool = False
    planned: str | None = None
    """Its id in its parent's plan."""

    def arguments(self) -> dict[str, object]:
        return {
            "id": self.id,
            "seat": str(self.seat),
            "name": self.name,
            "brief": self.brief.model_dump_json(exclude_defaults=True),
            "job": self.job.model_dump_json(exclude_defaults=True),
            "tasks_limit": self.budget.tasks,
            "tokens_limit": self.budget.tokens,
            "usd_limit": self.budget.usd and round(self.budget.usd * NANOS),
            "ms": self.budget.seconds and self.budget.seconds * 1000,
            "tainted": 1 if self.tainted else None,
            "planned": self.planned,
        }


class TaskView(BaseModel):
    id: str
    parent: str | None
    name: str
    seat: str
    state: State
    model: str | None


class RunView(BaseModel):
    id: str
    seat: str
    state: State
    changed_ms: int
    caller: str
    context: str
    outcome: Outcome | None
    tokens: int
    usd: float
    tasks: list[TaskView]
    questions: list[Question]
    asked: int
    """The questions that it has had, these included."""
    last_event: str

    @property
    def target(self) -> str:
        """The Agent or Swarm that it was sent to."""
        return Seat.parse(self.seat).owner

    @property
    def halted(self) -> bool:
        """Whether it is the caller's turn."""
        return self.state.ended or bool(self.questions)


@dataclass(frozen=True)
class Event:
    id: str
    task: str
    kind: str
    text: str


class RunStore:
    def __init__(self, database: Database) -> None:
        self._database = database

    async def submit(
        self,
        tenant: str,
        root: NewTask,
        files: Mapping[str, bytes],
        context: str,
        retention: int,
        audit: AuditRecord,
        *,
        question: Question | None = None,
        rejection: Outcome | None = None,
    ) -> None:
        inputs = {path: File.of(content) for path, content in files.items()}
        if contents := {inputs[path].digest: content for path, content in files.items()}:
            await self._database.run(
                "stage", tenant, *contents.values(), run=root.id, digests=list(contents), ttl=_STAGED_MS
            )
        await self._database.run(
            "submit",
            tenant,
            **root.arguments(),
            audit=audit,
            question=question and question.argument(),
            outcome=rejection and rejection.model_dump_json(),
            caller=root.brief.origin.name,
            context=context,
            inputs=FILES.dump_json(inputs).decode(),
            input_bytes=sum(map(len, contents.values())),
            retention=retention * 1000,
        )

    async def view(self, tenant: str, run: str, *, tasks: bool = False) -> RunView | None:
        found = await self._database.run("view", tenant, run=run, tasks=tasks)
        if found is None:
            return None
        root, rows, questions, last_event = found
        _, seat, state, changed, caller, context, outcome, tokens, usd, asked = map(text, root)
        return RunView(
            id=run,
            seat=seat,
            state=state,
            changed_ms=changed,
            caller=caller,
            context=context,
            outcome=outcome and Outcome.model_validate_json(outcome),
            tokens=tokens or 0,
            usd=int(usd or 0) / NANOS,
            tasks=[dict(zip(TaskView.model_fields, map(text, row), strict=True)) for row in rows],
            questions=[Question.model_validate_json(body) for body in questions],
            asked=asked or 0,
            last_event=last_event,
        )

    async def events(self, tenant: str, run: str, after: str, until: str) -> list[Event]:
        entries = await self._database.redis.xrange(self._database.key(tenant, f"events:{run}"), f"({after}", until)
        return [
            Event(id.decode(), *(fields[name].decode() for name in (b"task", b"kind", b"text")))
            for id, fields in entries
        ]

    async def contents(self, tenant: str, run: str, digests: Sequence[str]) -> list[bytes]:
        if not digests:
            return []
        found: list[bytes] = await self._database.redis.hmget(self._database.key(tenant, f"files:{run}"), digests)
        if any(content is None for content in found):
            raise HiveletError(Reason.NOT_FOUND, "A file was never stored with this run, or the run has expired.")
        return found

    async def cancel(self, tenant: str, run: str, outcome: Outcome, audit: AuditRecord) -> None:
        stored = outcome.model_dump_json()
        await self._database.run("stop", tenant, task=run, state=State.CANCELED, outcome=stored, audit=audit)

    async def stop_seat(
        self, tenant: str, seat: Seat, state: State, outcome: Outcome, audit: AuditRecord | None = None
    ) -> None:
        stored = outcome.model_dump_json()
        await self._database.run("stop", tenant, seat=str(seat), state=state, outcome=stored, audit=audit)

    async def unfinished(self, tenant: str) -> list[str]:
        return sorted(run.decode() for run in await self._database.redis.smembers(self._database.key(tenant, "runs")))

    async def tick(self, tenant: str, late: Outcome, unknown: Outcome, *, leases: bool) -> tuple[bool, list[str]]:
        """Fires what is due. Says whether there may be more, and which questions have expired."""
        outcomes = {"late": late.model_dump_json(), "unknown": unknown.model_dump_json()}
        more, expired = await self._database.run("tick", tenant, audit=None, leases=leases, **outcomes)
        return bool(more), [id.decode() for id in expired]
