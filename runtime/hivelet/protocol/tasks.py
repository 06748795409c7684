"""The input and configuration of a task, as they are sent over the link and stored."""

from typing import Any, Literal

from pydantic import Field

from hivelet.base.values import digest
from hivelet.guardian.grants import CallerInfo, Grant
from hivelet.protocol.base import LargeRecord, Record
from hivelet.protocol.events import Event
from hivelet.protocol.files import File, FilePath, Files
from hivelet.protocol.journal import JournalEntry
from hivelet.resources.spec.plan import Plan


class Lease(Record):
    task: str = Field(pattern=r"^[-\w]{1,64}$")
    fence: int


class TaskInput(LargeRecord):
    """What a task was asked."""

    input: dict[str, Any] = {}
    entry: str | None = None
    """The name of one of the agent's tasks."""
    plan: Plan | None = None
    files: Files = {}
    """Files for `inputs/`, besides the run's."""
    event: Event | None = None
    reply: bool = False
    """Whether the event's publisher waits for this task's result."""
    measure: int | None = None
    """For a swarm: the input is a measurement, which is to go on for so many batches at most."""


class CarriedJournal(LargeRecord):
    """What a task had finished in the run that this one retries."""

    task: str
    """Its `identity`. It is of use only to a task that has the same."""
    journal: dict[str, JournalEntry] = {}
    workspace: dict[FilePath, File | None] = {}

    @staticmethod
    def identity(pool: str, task_input: TaskInput) -> str:
        return digest(pool, task_input.model_dump(mode="json", exclude_defaults=True))


class ConversationRef(Record):
    context: str
    """A2A's `contextId`."""
    key: str
    """Where it is stored. No other caller, user or target has the same."""
    follows: bool = False
    """Whether it may have earlier turns."""


class RoutingDecision(Record):
    """Where a swarm sent a request, and why."""

    by: Literal["request", "session", "examples", "only", "model", "planner", "tool", "nobody"]
    to: str | None = Field(None, max_length=63)
    why: str = Field(max_length=1_000)


class TaskConfig(Record):
    """What a task knows of its agent's manifest, fixed when the task is created so that replays agree."""

    grant: Grant
    origin: CallerInfo
    name: str = ""
    """Of its Agent or Swarm."""
    instructions: str = ""
    has_model: bool = False
    peers: dict[str, str] = {}
    """The description of each agent that it may call."""
    conversation: ConversationRef | None = None
    chat: bool = False
    """Whether its request is a turn of a chat, which it got from the caller or had handed over."""
