"""A run as it is read from Redis: in full, or as a row of a list."""

import json
from dataclasses import dataclass
from typing import Literal

from pydantic import BaseModel, Field, Json

from hivelet.gateway.core.records.questions import Question
from hivelet.gateway.core.records.tasks import TaskState
from hivelet.protocol.files import File
from hivelet.protocol.journal import Failure, Outcome
from hivelet.protocol.tasks import RoutingDecision
from hivelet.resources.pools import WorkerPool
from hivelet.resources.spec.choice import Choice


class TaskView(BaseModel):
    """One task of a run. An alias is the name of the field in the task's hash."""

    id: str
    parent: str | None
    name: str
    pool: str = Field(alias="seat")
    state: TaskState
    model: str | None
    progress: str | None
    tainted: bool | None
    dead_letter: str | None = Field(alias="buried")
    """For the handler of an event, why it did not complete."""
    choice: Json[Choice] | None
    fallback_reasons: str | None = Field(alias="detours")
    born_us: int = Field(alias="born")
    started_us: int | None = Field(alias="started")
    changed_ms: int = Field(alias="changed")
    attempts: int = Field(alias="fence")
    tokens: int | None
    nanos: int | None = Field(alias="usd")
    reason: str | None
    why: str | None
    planned: str | None
    key: str | None
    """Where in its parent's journal it is."""
    printed_us: int | None = Field(alias="printed")
    notes: str | None
    """What it went without, one note on each line."""


class RunView(BaseModel):
    id: str
    pool: str
    state: TaskState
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
    open: int
    """Its unfinished tasks. The handlers of its events may outlive its root."""
    logged: int
    route: RoutingDecision | None
    title: str
    retry_of: str | None
    retried_as: str | None
    holdup: Failure | None
    """Why one of its tasks gets no worker."""

    @property
    def target(self) -> str:
        """The Agent or Swarm that it was sent to."""
        return WorkerPool.parse(self.pool).owner

    @property
    def files(self) -> dict[str, File]:
        return self.outcome.files if self.outcome else {}

    def asking(self) -> set[str]:
        """The tasks that wait for a person, and with them the run's own."""
        return {self.id, *(question.asked.task for question in self.questions)} if self.questions else set()

    def paths(self) -> dict[str, str]:
        """The journal keys down to each task. The handler of an event has none."""
        found = {self.id: ""}
        for task in self.tasks:
            if task.parent in found and task.key:
                found[task.id] = f"{found[task.parent]}/{task.key}"
        return found

    @property
    def halted(self) -> bool:
        """Whether it is the caller's turn."""
        return self.state.ended or bool(self.questions)


@dataclass(frozen=True)
class LogEntry:
    """An entry of a run's log. A `draft` begins a model's text, and each `token` adds to it.

    `drafted` says that the call has given its reply, and has the digest of the text. A draft without one broke off.
    """

    number: int
    task: str
    kind: Literal["state", "progress", "draft", "token", "drafted", "question", "reply"]
    text: str
    tainted: bool = False

    @classmethod
    def stored(cls, number: int, entry: bytes) -> "LogEntry":
        task, kind, text, *tainted = json.loads(entry)
        return cls(number, task, kind, text, bool(tainted))


class RunSummary(BaseModel):
    """A run as a row of a list. An alias is the name of the field in its root task's hash."""

    id: str
    place: int
    """Its score in the list, in microseconds. No two runs have the same, so a page can start from it."""
    questions: int
    """How many open questions it has."""
    state: TaskState
    pool: str = Field(alias="seat")
    caller: str
    context: str
    title: str | None
    reason: str | None
    changed_ms: int = Field(alias="changed")
    tokens: int | None
    nanos: int | None = Field(alias="usd")
    retry_of: str | None
    retried_as: str | None
