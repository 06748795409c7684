"""Defines a run as it is read from Redis, either in full or as a row of a list."""

import json
from dataclasses import dataclass
from typing import Literal, NamedTuple

from pydantic import BaseModel, Field, Json

from hivelet.gateway.core.records.questions import Question
from hivelet.gateway.core.records.tasks import TaskState
from hivelet.protocol.files import File
from hivelet.protocol.journal import Failure, Outcome
from hivelet.protocol.tasks import RoutingDecision
from hivelet.resources.pools import WorkerPool
from hivelet.resources.spec.choice import Choice


class OnceOnly(NamedTuple):
    """Names a field of a hash that gets the id of a run that is not denied. While it is set, no other run starts."""

    hash: str
    field: str


class TaskView(BaseModel):
    """Holds one task of a run. An alias is the name of the field in the task's hash."""

    id: str
    parent: str | None
    name: str
    pool: str = Field(alias="seat")
    state: TaskState
    model: str | None
    progress: str | None
    tainted: bool | None
    dead_letter: str | None = Field(alias="buried")
    """Why the task did not complete, if it is an event's handler and became a dead letter."""
    choice: Json[Choice] | None
    fallback_reasons: str | None = Field(alias="detours")
    unavailable_model: str | None = Field(alias="unavailable")
    born_us: int = Field(alias="born")
    started_us: int | None = Field(alias="started")
    changed_ms: int = Field(alias="changed")
    attempts: int = Field(alias="fence")
    tokens: int | None
    nanos: int | None = Field(alias="usd")
    unconfirmed_tokens: int | None
    unconfirmed_nanos: int | None = Field(alias="unconfirmed_usd")
    held_tokens: int | None = Field(alias="tokens_held")
    spend: Json[dict[str, str]] | None
    """The six sums of the task's own calls to each model."""
    tool_calls: int | None
    reason: str | None
    why: str | None
    planned: str | None
    key: str | None
    """The key in the parent's journal that receives the task's outcome."""
    earlier_key: str | None
    """In a retry, the key in the parent's carried journal of the task that this one continues."""
    failed_try: str | None
    """The id of the try that this one repeats, under the `retries` of a plan's task."""
    build: str | None = Field(alias="version")
    """A digest of the code and the SDK of the worker that last ran the task."""
    code: str | None
    """The id of the version of its agent's code that the task was on."""
    instructions: str | None
    """A digest of the manifest's `instructions`, if it has any."""
    is_handler: bool | None = Field(alias="handler")
    printed_us: int | None = Field(alias="printed")
    notes: str | None
    """What the task had to run without, one note on each line."""

    def path_below(self, parent: str, key: str) -> str:
        """Returns the task's path, given its parent's. A request's handlers share a key, so each adds its agent."""
        return f"{parent}/{key}@{WorkerPool.parse(self.pool).owner}" if self.is_handler else f"{parent}/{key}"


class RunView(BaseModel):
    """Holds a consistent snapshot of a run."""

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
    """How many questions the run has asked in total, including the open ones."""
    open: int
    """The number of unfinished tasks. The handlers of the run's events may outlive its root task."""
    logged: int
    """The number of entries in the run's log."""
    ended_drafts: int
    """How many drafts of the root task have ended."""
    route: RoutingDecision | None
    title: str
    retry_of: str | None
    retried_as: str | None
    holdup: Failure | None
    """Why one of the run's tasks cannot get a worker."""

    @property
    def target(self) -> str:
        """Returns the Agent or Swarm that the run was sent to."""
        return WorkerPool.parse(self.pool).owner

    @property
    def files(self) -> dict[str, File]:
        return self.outcome.files if self.outcome else {}

    def asking(self) -> set[str]:
        """Returns the ids of the tasks that wait for a person and, if there are any, of the root task."""
        return {self.id, *(question.asked.task for question in self.questions)} if self.questions else set()

    def paths(self, *, any_root: bool = False) -> dict[str, str]:
        """Returns each task's path of keys from the root, under which a retry finds what the task carried over.

        The handler of an event that expects no reply has no path that a retry of the run could use. With `any_root` it
        has one too, for the tries of a plan's task below it.
        """
        found = {self.id: ""}
        for task in self.tasks:
            if task.parent in found and (task.key or any_root):
                found[task.id] = task.path_below(found[task.parent], task.earlier_key or task.key or "-")
        return found

    @property
    def halted(self) -> bool:
        """Says whether the run has ended, or is waiting for a person."""
        return self.state.ended or bool(self.questions)


@dataclass(frozen=True)
class LogEntry:
    """Holds an entry of a run's log.

    A `draft` begins a model's text, and each `token` adds to it. `drafted` says that the call has returned its reply,
    and holds the digest of the text. A draft with no `drafted` entry was interrupted. The stored log has each draft
    whole, from when its attempt ended. Only in storage format 1 does it have tokens.
    """

    number: int
    task: str
    kind: Literal["state", "progress", "draft", "token", "drafted", "question", "reply"]
    text: str
    tainted: bool = False
    draft: int = 0
    """The `number` of the `LiveDraft` that it holds."""

    @classmethod
    def stored(cls, number: int, entry: bytes) -> "LogEntry":
        task, kind, text, *more = json.loads(entry)
        return cls(number, task, kind, text, any(more[:1]), *more[1:])


class RunSummary(BaseModel):
    """Holds a run as a row of a list. An alias is the name of the field in its root task's hash."""

    id: str
    place: int
    """The run's score in the list, in microseconds. No two runs share a score, so it can be a page's cursor."""
    questions: int
    """The number of open questions."""
    state: TaskState
    pool: str = Field(alias="seat")
    caller: str
    context: str
    title: str | None
    reason: str | None
    changed_ms: int = Field(alias="changed")
    tokens: int | None
    nanos: int | None = Field(alias="usd")
    unconfirmed_tokens: int | None
    unconfirmed_nanos: int | None = Field(alias="unconfirmed_usd")
    retry_of: str | None
    retried_as: str | None
