"""Defines the input and configuration of a task, as they are stored and sent over the link."""

from typing import Any, Literal

from pydantic import Field

from hivelet.base.values import digest
from hivelet.guardian.grants import CallerInfo, Grant
from hivelet.protocol.base import LargeRecord, Record
from hivelet.protocol.events import Event
from hivelet.protocol.files import File, FilePath, Files
from hivelet.protocol.journal import EffectSignature, JournalEntry
from hivelet.resources.base import Model
from hivelet.resources.spec.plan import Plan

UNMATCHED_CALLS = 5_000
"""The most calls of the earlier run that a retry tells one child task not to repeat."""
COMPARED_ACROSS_TASKS = ("tool", "publish", "call")
"""The kinds of call that a retry must not repeat in another task. Steps of different tasks are not the same code."""


class Lease(Record):
    """Identifies one attempt at a task. `fence` rises with each claim, and Redis refuses writes with an older one."""

    task: str = Field(pattern=r"^[-\w]{1,64}$")
    fence: int


class RecordedCall(Model):
    """Holds the answer that a dry run gives to one call of a tool."""

    tool: str = Field(min_length=1, max_length=200)
    arguments: dict[str, Any] | None = None
    """The arguments that a call must have. It may have others too."""
    digest: str | None = None
    """The digest of the arguments, if code made the call. A journal does not keep the arguments themselves."""
    result: Any = None
    text: str | None = None
    """What a remote tool returned in addition to its structured result."""
    error: str | None = None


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
    recorded: list[RecordedCall] = []
    """The recording from which a dry run's tools are answered. Only the run's root task has it."""
    is_judging: bool = False
    """Whether the task asks a model for an evaluation's verdict, instead of running the agent."""


class CarriedJournal(LargeRecord):
    """Holds the work that a task had finished in the run that this run retries."""

    continues: str = ""
    """The task whose place in the events the retry takes over. It comes first, because a script reads it."""
    task: str
    """The `identity` of the original task. Only a task with the same identity may reuse the journal."""
    function: str = ""
    """The task's `function_id`. Storage format 1 kept none."""
    journal: dict[str, JournalEntry] = {}
    """The entries that the retry may reuse."""
    unfinished: dict[str, EffectSignature] | None = None
    """The signatures of the other calls, such as a step that failed. Storage format 1 kept none."""
    idempotent: list[str] = []
    """The keys in `journal` of the tool calls that are safe to repeat."""
    in_children: dict[str, list[str]] = {}
    """The calls with side effects that each child task and its descendants finished, by the child's key."""
    repeatable: list[str] = []
    """The names of the calls that the retry's caller has agreed to repeat."""
    workspace: dict[FilePath, File | None] = {}

    def signatures(self) -> dict[str, EffectSignature]:
        """Returns the signature at every key, with the finished calls first."""
        return {key: entry.header for key, entry in self.journal.items()} | (self.unfinished or {})

    def side_effects(self, *, steps: bool = True) -> dict[str, list[str]]:
        """Returns the finished calls that must not be repeated, by the key that they belong to.

        Each is written as `FINGERPRINT:FUNCTION`, with the `function_id` of the task that made it.
        """
        kinds, idempotent = (*COMPARED_ACROSS_TASKS, *(["step"] if steps else [])), set(self.idempotent)
        found = {key: list(calls) for key, calls in self.in_children.items()}
        for key, entry in self.journal.items():
            if entry.header.kind in kinds and key not in idempotent:
                found.setdefault(key, []).append(f"{entry.header.fingerprint}:{self.function}")
        return found

    @staticmethod
    def function_id(pool: str, task_input: TaskInput) -> str:
        """Returns a digest of which code a task runs. A fix cannot move a call between tasks that run the same code."""
        return digest(pool, task_input.entry, task_input.event and task_input.event.type)[:8]

    @staticmethod
    def identity(pool: str, task_input: TaskInput) -> str:
        """Returns a digest of a task's request. A retry publishes a request's event anew, with another id and time."""
        return digest(
            pool, task_input.model_dump(mode="json", exclude_defaults=True, exclude={"event": {"id", "time"}})
        )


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


class TaskSkill(Record):
    """Describes a skill that a task's model may read."""

    description: str
    digest: str | None = None
    """The digest of the skill's archive, unless its files were missing when the task was created."""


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
    resent_files: list[str] = []
    """The run's files that belong to earlier turns, which a caller that stores the chat itself has sent again."""
    turns: int = 20
    """The most model calls in one loop. The default is the fixed limit that a task of storage format 1 had."""
    skills: dict[str, TaskSkill] = Field({}, exclude_if=lambda skills: not skills)
    """The agent's skills that have files, by id."""

    @property
    def is_turn(self) -> bool:
        """Whether the task is a turn of a stored conversation, which keeps its messages and its files."""
        return self.chat and self.conversation is not None
