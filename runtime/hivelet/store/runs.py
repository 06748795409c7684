"""Runs, from their caller's side."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from enum import StrEnum

from pydantic import BaseModel, TypeAdapter

from hivelet.errors import HiveletError, Reason
from hivelet.link.records import Brief, File, Job, Outcome
from hivelet.resources.catalog import Seat
from hivelet.store.connection import Database, pairs, text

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
    task_limit: int | None
    seconds: int | None

    def arguments(self) -> dict[str, object]:
        return {
            "id": self.id,
            "seat": str(self.seat),
            "name": self.name,
            "brief": self.brief.model_dump_json(exclude_defaults=True),
            "job": self.job.model_dump_json(exclude_defaults=True),
            "task_limit": self.task_limit,
            "ms": self.seconds and self.seconds * 1000,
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
    questions: dict[str, str]
    last_event: str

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
        self, tenant: str, root: NewTask, files: Mapping[str, bytes], caller: str, context: str, retention: int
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
            caller=caller,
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
        _, seat, state, changed, caller, context, outcome, tokens, usd = map(text, root)
        return RunView(
            id=run,
            seat=seat,
            state=state,
            changed_ms=changed,
            caller=caller,
            context=context,
            outcome=outcome and Outcome.model_validate_json(outcome),
            tokens=tokens or 0,
            usd=usd or 0,
            tasks=[dict(zip(TaskView.model_fields, map(text, row), strict=True)) for row in rows],
            questions=dict(sorted(pairs(questions).items())),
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

    async def reply(self, tenant: str, run: str, question: str, outcome: Outcome) -> bool:
        stored = outcome.model_dump_json()
        return bool(await self._database.run("reply", tenant, run=run, question=question, outcome=stored))

    async def cancel(self, tenant: str, run: str, outcome: Outcome) -> None:
        await self._database.run("stop", tenant, task=run, state=State.CANCELED, outcome=outcome.model_dump_json())

    async def fail_seat(self, tenant: str, seat: Seat, outcome: Outcome) -> None:
        await self._database.run("stop", tenant, seat=str(seat), state=State.FAILED, outcome=outcome.model_dump_json())

    async def unfinished(self, tenant: str) -> list[str]:
        return sorted(run.decode() for run in await self._database.redis.smembers(self._database.key(tenant, "runs")))

    async def tick(self, tenant: str, late: Outcome, *, leases: bool) -> bool:
        """Fires what is due, and says whether there may be more."""
        return bool(await self._database.run("tick", tenant, late=late.model_dump_json(), leases=leases))
