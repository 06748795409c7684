"""Defines the messages that show what a run did, why, and at what cost. Times are in seconds since 1970."""

from typing import Any, Literal

from pydantic import Field

from hivelet import limits
from hivelet.protocol.api import DecidedQuestion, OpenQuestion
from hivelet.protocol.base import Record
from hivelet.protocol.journal import Failure
from hivelet.protocol.signatures import Signature
from hivelet.protocol.tasks import RoutingDecision
from hivelet.protocol.transcript import MessageRole
from hivelet.protocol.updates import DraftPosition
from hivelet.protocol.usage import Spend
from hivelet.resources.kinds.run import Usage
from hivelet.resources.spec.choice import Choice

RunState = Literal["submitted", "working", "input-required", "completed", "failed", "rejected", "canceled"]
FINAL_STATES = ("completed", "failed", "rejected", "canceled")


class ModelSpend(Spend):
    """Holds what was spent on one model."""

    model: str | None
    """The profile's name. It is None for what an earlier release recorded only as a total."""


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
    unconfirmed: Usage = Usage()
    """The part of `usage` that no provider has reported, and that is the most that those calls can have used."""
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
    unconfirmed: Usage = Usage()
    spend: list[ModelSpend] = []
    """What this task itself has spent. With the `usage` of its children, it adds up to its own `usage`."""
    round: int = 1
    """The round of its parent's plan that the task belongs to, or that it plans."""
    version: str | None = None
    """The version of its agent's code, as in the Agent's status."""
    readable: bool = True
    """Whether the person who asks may see the task's input, steps and output."""
    model: str | None
    """The last model that answered."""
    choice: Choice | None
    notes: list[str] = []
    progress: str | None
    error: Failure | None
    dead_letter: bool


class RunEvent(Record):
    task: str
    kind: str
    text: str


class RunText(Record):
    """Holds a model's new text, for a follower of a run in which nothing else has changed."""

    news: list[RunEvent]
    draft: DraftPosition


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
    decided: list[DecidedQuestion] = []
    spend: list[ModelSpend] = []
    """What all the tasks have spent, by model."""
    settling: bool = False
    """Whether a model call is under way, or has just been broken off, so that its cost is not counted yet."""
    cause: str | None = None
    """The id of the task in which the error that failed the run began."""
    tool_calls: int = 0
    may_cancel: bool = True
    may_retry: bool = True
    open: bool
    """Whether any task is unfinished. The handlers of the run's events may outlive its root task."""
    draft: DraftPosition = (0, 0)
    """How much of the model's text the follower has, once it has read `news`."""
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


class ModelAttempt(Record):
    """Describes one request to a provider."""

    model: str
    started: float
    seconds: float | None
    """How long it took, or None while it is under way."""
    usage: Usage
    written: int | None
    """How many of its tokens are output."""
    is_confirmed: bool
    """Whether the provider reported the usage. If not, `usage` is the most that the attempt can have used."""
    error: Failure | None
    notes: list[str]


class StepRow(Record):
    key: str
    kind: str
    name: str
    state: Literal["working", "completed", "failed", "canceled", "kept"]
    """The step's state. `kept` means that its result was reused from the run that this one retries."""
    text: str
    """The beginning of the step's value or error."""
    arguments: str | None = None
    """The beginning of a tool call's arguments."""
    started: float | None = None
    seconds: float | None = None
    attempts: list[ModelAttempt] = []
    """The requests to providers that the step made, which are all that it cost."""


class ToolRow(StepRow):
    task: str


class TaskDetail(Record):
    input: str
    result: str | None
    is_shortened: bool = False
    """Whether the input or the result is only the start of a longer one."""
    steps: list[StepRow]
    cause: str | None = None
    """The key of the step whose error failed the task."""
    decisions: list[dict[str, Any]]


class ModelOffer(Record):
    """Holds what a model call gives its model besides the messages."""

    tools: list[Signature] = []
    reply_schema: dict[str, Any] | None = None
    must: Literal["call", "answer"] | None = None
    parameters: dict[str, Any] = {}


class ShownPart(Record):
    type: Literal["text", "reasoning", "tool_call", "tool_result", "file"]
    text: str
    """The text, a call's arguments, or the text of a file."""
    name: str = ""
    """The name of the tool or the file."""
    pictures: list[str] = []
    """A file's pictures as `data:` URLs, if they were asked for."""


class ShownMessage(Record):
    role: MessageRole
    parts: list[ShownPart]


class StepDetail(StepRow):
    """Holds a step with nothing shortened. `text` is its whole result or error, and `arguments` are whole too."""

    files: list[ShownPart] = []
    """The files that a tool returned."""
    messages: list[ShownMessage] | None = None
    """A model call's prompt."""
    offer: ModelOffer | None = None
    reply: ShownMessage | None = None
    is_cut: bool = False
    """Whether the reply was cut off at `max_tokens`."""
    missing: list[str] = []
    """Sentences on what is not recorded, or is no longer stored."""


class LogChunk(Record):
    """Holds a piece of what a task printed."""

    task: str
    place: int
    """The time at which the chunk was stored, in microseconds."""
    attempt: int
    text: str
