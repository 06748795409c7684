"""Defines a task and its worker, as the gateway sees them."""

from dataclasses import dataclass
from enum import StrEnum
from typing import NamedTuple

from pydantic import BaseModel

from hivelet.base.values import digest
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
        """Returns A2A's name for the state, which is the name that users see."""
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
    """The task's id in its parent's plan."""
    stream_owner: str | None = None
    """The task under whose id this task's tokens are logged, if anyone follows them."""
    rejection: Outcome | None = None

    def arguments(self) -> dict[str, object]:
        """Returns the task in the form that the Lua function `create` takes."""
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
            "instructions": digest(self.task_config.instructions) if self.task_config.instructions else None,
            "stream_owner": self.stream_owner,
            "is_turn": 1 if self.task_config.is_turn else None,
            "handler": 1 if self.task_input.event else None,
            "outcome": self.rejection and self.rejection.model_dump_json(),
        }
        return {name: value for name, value in given.items() if value is not None}


class CallPlace(NamedTuple):
    """Says where an earlier run finished a call."""

    path: str
    key: str
    """The key in the carried journal at `path` whose match reuses the call."""
    function: str
    """The `function_id` of the task that made the call."""


@dataclass(frozen=True)
class Retry:
    """Holds what a new run reuses from a run that did not complete."""

    of: str
    inputs: dict[str, File]
    carried_journals: dict[str, str]
    """Each task's `CarriedJournal` as JSON, by the task's path of journal keys."""
    finished_calls: dict[str, list[CallPlace]]
    """Where each call with side effects was finished, by its fingerprint."""
    files: list[File]
    """The files that the carried journals refer to."""
    has_user_data: bool
    """Whether any of this may hold the caller's memories or conversation."""


@dataclass(frozen=True)
class NextTry:
    """Holds what another try of a plan's task reuses from the try that failed."""

    failed_try: str
    earlier_key: str | None = None
    """The last part of the path under which the new task finds its journal, if it starts with one."""
    carried_journals: dict[str, str] | None = None


class EndedTask(BaseModel):
    """Describes a task that a script has ended. The fields are in the order in which Lua's `finish` returns them."""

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
    """The version of the agent's code that the worker runs."""
    old: bool = False
    """Whether the worker runs only the tasks that need that version."""
    is_sandbox: bool = False

    def __str__(self) -> str:
        return f"{self.pool}:{self.instance}"


@dataclass(frozen=True)
class Approval:
    subject: str
    by: list[str]


@dataclass(frozen=True)
class TaskSnapshot:
    """Holds the state of a task just before one of its effects."""

    run: str
    task_config: TaskConfig
    tainted: bool
    stream_owner: str | None
    seconds_left: float
    tasks_left: int
    tokens_left: int | None
    usd_left: float | None
    usage: Usage
    """The usage of the whole run."""
    entry: JournalEntry | None
    upgraded: bool
    catalog_version: str | None
    asking: bool
    approval: Approval | None
    """The approval for this journal key, unless another attempt has already used it."""
