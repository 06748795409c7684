"""A task and its worker, as the gateway sees them."""

from dataclasses import dataclass
from enum import StrEnum

from pydantic import BaseModel

from hivelet.gateway.storage.database import NANOS
from hivelet.protocol.files import File
from hivelet.protocol.journal import JournalEntry, Outcome
from hivelet.protocol.tasks import TaskConfig, TaskInput
from hivelet.resources.kinds.run import Usage
from hivelet.resources.pools import WorkerPool
from hivelet.resources.spec.common import Budget


class TaskState(StrEnum):
    QUEUED = "queued"
    RUNNING = "running"
    PARKED = "parked"
    COMPLETED = "completed"
    FAILED = "failed"
    REJECTED = "rejected"
    CANCELED = "canceled"

    @property
    def shown(self) -> str:
        """In A2A's words, which are the ones that users see."""
        return {"queued": "submitted", "running": "working", "parked": "working"}.get(self, self.value)

    @property
    def ended(self) -> bool:
        return self not in (TaskState.QUEUED, TaskState.RUNNING, TaskState.PARKED)


@dataclass(frozen=True)
class NewTask:
    id: str
    pool: WorkerPool
    name: str
    task_config: TaskConfig
    task_input: TaskInput
    budget: Budget
    tainted: bool = False
    planned: str | None = None
    """Its id in its parent's plan."""
    stream_owner: str | None = None
    """The task in whose name its tokens are logged, if anyone follows them."""
    rejection: Outcome | None = None

    def arguments(self) -> dict[str, object]:
        given = {
            "id": self.id,
            "pool": str(self.pool),
            "name": self.name,
            "task_config": self.task_config.model_dump_json(exclude_defaults=True),
            "task_input": self.task_input.model_dump_json(exclude_defaults=True),
            "tasks_limit": self.budget.tasks,
            "tokens_limit": self.budget.tokens,
            "usd_limit": self.budget.usd and round(self.budget.usd * NANOS),
            "ms": self.budget.seconds and self.budget.seconds * 1000,
            "tainted": 1 if self.tainted else None,
            "planned": self.planned,
            "stream_owner": self.stream_owner,
            "handler": 1 if self.task_input.event else None,
            "outcome": self.rejection and self.rejection.model_dump_json(),
        }
        return {name: value for name, value in given.items() if value is not None}


@dataclass(frozen=True)
class Retry:
    """What a new run takes over from one that did not complete."""

    of: str
    inputs: dict[str, File]
    earlier: dict[str, str]
    """By the journal keys down to each task, its `Earlier` as JSON."""
    files: list[File]
    """Those that `earlier` names."""
    personal: bool
    """Whether any of this may hold its caller's memories or conversation."""


class EndedTask(BaseModel):
    id: str
    ended_us: int
    run: str
    parent: str | None
    name: str
    pool: str
    state: TaskState
    reason: str | None
    born_us: int
    started_us: int | None
    pod: str | None
    attempts: int

    @classmethod
    def stored(cls, row: list[bytes | int | None]) -> "EndedTask":
        return cls.model_validate(dict(zip(cls.model_fields, row, strict=True)))


@dataclass(frozen=True)
class WorkerInfo:
    namespace: str
    tenant: str
    pool: WorkerPool
    instance: str
    pod: str | None = None
    code: str | None = None
    """The version of its agent's code."""
    old: bool = False
    """Whether it is there only for the tasks that need that version."""

    def __str__(self) -> str:
        return f"{self.pool}:{self.instance}"


@dataclass(frozen=True)
class Approval:
    subject: str
    by: list[str]


@dataclass(frozen=True)
class TaskSnapshot:
    """A task, as it is about to have an effect."""

    run: str
    task_config: TaskConfig
    tainted: bool
    stream_owner: str | None
    seconds_left: float
    tasks_left: int
    tokens_left: int | None
    usd_left: float | None
    usage: Usage
    """The whole run's."""
    entry: JournalEntry | None
    upgraded: bool
    asking: bool
    approval: Approval | None
    """One that no other attempt has used."""
