"""Defines the input and configuration of a task, as they are stored and sent over the link."""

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
    """Identifies one attempt at a task. `fence` rises with each claim, and Redis refuses writes with an older one."""

    task: str = Field(pattern=r"^[-\w]{1,64}$")
    fence: int


class TaskInput(LargeRecord):
    """Holds the request that a task works on."""

    input: dict[str, Any] = {}
    entry: str | None = None
    """The name of the agent's task to run, if the request names one."""
    plan: Plan | None = None
    files: Files = {}
    """The files to put into `inputs/`, in addition to the run's files."""
    event: Event | None = None
    reply: bool = False
    """Whether the event's publisher waits for this task's result."""
    measure: int | None = None
    """The maximum number of batches, if the task is a swarm's measurement. `input` then holds the measurement."""


class CarriedJournal(LargeRecord):
    """Holds the work that a task had finished in the run that this run retries."""

    task: str
    """The `identity` of the original task. Only a task with the same identity may reuse the journal."""
    journal: dict[str, JournalEntry] = {}
    workspace: dict[FilePath, File | None] = {}

    @staticmethod
    def identity(pool: str, task_input: TaskInput) -> str:
        return digest(pool, task_input.model_dump(mode="json", exclude_defaults=True))


class ConversationRef(Record):
    context: str
    """A2A's `contextId`."""
    key: str
    """The id under which the conversation is stored. It differs for each caller, user and target."""
    follows: bool = False
    """Whether the conversation may have earlier turns."""


class RoutingDecision(Record):
    """Records where a swarm sent a request, and why."""

    by: Literal["request", "session", "examples", "only", "model", "planner", "tool", "nobody"]
    to: str | None = Field(None, max_length=63)
    why: str = Field(max_length=1_000)


class TaskConfig(Record):
    """Holds what a task knows of its agent's manifest. It is fixed when the task is created, so that replays agree."""

    grant: Grant
    origin: CallerInfo
    name: str = ""
    """The name of the task's Agent or Swarm."""
    instructions: str = ""
    has_model: bool = False
    peers: dict[str, str] = {}
    """The description of each agent that the task may call."""
    conversation: ConversationRef | None = None
    chat: bool = False
    """Whether the request is a turn of a chat, either straight from the caller or handed over by another task."""
