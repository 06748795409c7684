"""What a run did, why, and at what cost. Times are seconds since 1970."""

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
    """What to ask for as `before`, if there may be more."""


class TaskRow(Record):
    id: str
    parent: str | None
    name: str
    agent: str
    state: RunState
    after: list[str]
    """The names in its parent's plan that it waited for."""
    planned: str | None
    created: float
    started: float | None
    ended: float | None
    attempts: int
    usage: Usage
    """With all below it."""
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


class RunDetail(RunRow):
    now: float
    result: Any
    error: Failure | None
    holdup: Failure | None
    route: RoutingDecision | None
    files: dict[str, int]
    """Each one's size."""
    tasks: list[TaskRow]
    questions: list[OpenQuestion]
    open: bool
    """Whether any task is unfinished. The handlers of its events may outlive its root."""
    news: list[RunEvent]
    logged: int
    """What to ask for as `after`, to hear what is new."""


class Risk(Record):
    """Why a retry could repeat an effect, or leave one out. Its user must confirm that."""

    id: str
    text: str


class RetryRequest(Record):
    confirmed: list[str] = Field([], max_length=limits.JOURNAL_ENTRIES)
    """The ids of risks."""


class RetryReply(Record):
    id: str | None = None
    """The run's one retry. There is none while a risk is unconfirmed."""
    is_new: bool = False
    unconfirmed: list[Risk] = []


class StepRow(Record):
    key: str
    kind: str
    name: str
    state: Literal["working", "completed", "failed", "kept"]
    """`kept` is from the run that this one retries."""
    text: str
    """The start of its value or its error."""


class TaskDetail(Record):
    input: str
    result: str | None
    steps: list[StepRow]
    decisions: list[dict[str, Any]]


class LogChunk(Record):
    task: str
    place: int
    """Its time, in microseconds."""
    attempt: int
    text: str
