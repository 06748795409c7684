"""Defines the messages that show what a run did, why, and at what cost. Times are in seconds since 1970."""

from typing import Any, Literal

from pydantic import Field

from hivelet import limits
from hivelet.protocol.api import OpenQuestion
from hivelet.protocol.base import Record
from hivelet.protocol.journal import Failure
from hivelet.protocol.tasks import RoutingDecision
from hivelet.resources.kinds.run import Usage
from hivelet.resources.spec.choice import Choice

RunState = Literal["submitted", "working", "input-required", "completed", "failed", "rejected", "canceled"]
FINAL_STATES = ("completed", "failed", "rejected", "canceled")


class RunRow(Record):
    id: str
    to: str
    caller: str
    title: str
    state: RunState
    reason: str | None
    created: float
    ended: float | None
    usage: Usage
    retry_of: str | None
    retried_as: str | None


class RunPage(Record):
    runs: list[RunRow]
    next: int | None
    """The value to pass as `before` to get the next page, if there may be one."""


class TaskRow(Record):
    id: str
    parent: str | None
    name: str
    agent: str
    state: RunState
    after: list[str]
    """The names of the tasks in the parent's plan that this task waited for."""
    planned: str | None
    """The task's id in its parent's plan."""
    created: float
    started: float | None
    ended: float | None
    attempts: int
    try_number: int = 1
    """Which try this is, under the `retries` of a plan's task."""
    usage: Usage
    """The usage of this task and all its descendants."""
    model: str | None
    choice: Choice | None
    notes: list[str] = []
    progress: str | None
    error: Failure | None
    dead_letter: bool


class RunEvent(Record):
    task: str
    kind: str
    text: str


class AgentVersion(Record):
    """Identifies what an agent was made of when it worked for a run. Equal digests mean that nothing has changed."""

    agent: str
    code: str
    """A digest of the agent's code, and of Hivelet's own."""
    instructions: str | None


class RunDetail(RunRow):
    now: float
    result: Any
    error: Failure | None
    holdup: Failure | None
    """Why one of the run's tasks cannot get a worker."""
    route: RoutingDecision | None
    files: dict[str, int]
    """The size of each file, in bytes."""
    tasks: list[TaskRow]
    versions: list[AgentVersion] = []
    questions: list[OpenQuestion]
    open: bool
    """Whether any task is unfinished. The handlers of the run's events may outlive its root task."""
    news: list[RunEvent]
    """The entries of the run's log that follow the requested `after`."""
    logged: int
    """The length of the run's log. Pass it as `after` in the next request, to get only newer entries."""


class Risk(Record):
    """Explains how a retry could repeat an effect, or leave one out.

    The user must confirm it before the retry starts.
    """

    id: str
    text: str


class RetryRequest(Record):
    confirmed: list[str] = Field([], max_length=limits.JOURNAL_ENTRIES)
    """The ids of the risks that the user has confirmed."""


class RetryReply(Record):
    id: str | None = None
    """The id of the retry, of which a run has at most one. It is None while a risk is unconfirmed."""
    is_new: bool = False
    unconfirmed: list[Risk] = []


class StepRow(Record):
    key: str
    kind: str
    name: str
    state: Literal["working", "completed", "failed", "kept"]
    """The step's state. `kept` means that its result was reused from the run that this one retries."""
    text: str
    """The beginning of the step's value or error."""


class TaskDetail(Record):
    input: str
    result: str | None
    steps: list[StepRow]
    decisions: list[dict[str, Any]]


class LogChunk(Record):
    """Holds a piece of what a task printed."""

    task: str
    place: int
    """The time at which the chunk was stored, in microseconds."""
    attempt: int
    text: str
