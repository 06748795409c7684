"""Defines the messages of the link, which is one WebSocket that carries one JSON message in each frame.

The worker sends `Hello` and gets `Welcome`. From then on it sends requests, and gets one reply to each, in any order.
After a reconnect it sends all unanswered requests again, so each must be safe to serve twice.
"""

from functools import reduce
from operator import or_
from typing import TYPE_CHECKING, Annotated, Literal

from pydantic import ConfigDict, Field, SerializeAsAny, TypeAdapter

from hivelet import limits
from hivelet.protocol.base import Record
from hivelet.protocol.files import File, FilePath, Files
from hivelet.protocol.journal import EffectSignature, Failure, JournalEntry, Outcome
from hivelet.protocol.tasks import CarriedJournal, Lease, TaskConfig, TaskInput
from hivelet.protocol.worker.effects import EFFECTS, Effect
from hivelet.protocol.worker.matches import FindUnreusedCall, RecordMatches
from hivelet.protocol.worker.requests import (
    AppendOutput,
    ClaimTasks,
    Download,
    Finish,
    HideSecrets,
    Idle,
    Migrate,
    Park,
    PodReport,
    Register,
    Release,
    ReportLoadError,
    SaveMessages,
    Upload,
    WatchAnswers,
)
from hivelet.protocol.worker.skills import OpenSkill

LINK_VERSION = 7
LINK_PATH = "/link"
AUDIENCE = "hivelet"
HEARTBEAT_SECONDS = 2.0
ZOMBIE_FINISHED = 4001
"""The close code for a zombie whose one attempt is over."""
BUSY = "Busy"
"""The reason for refusing a request while its namespace has no memory to spare. The worker sends it again."""
RESEND = "Resend"
"""The reason for refusing a model call that names a message which this gateway does not have."""


class Hello(Record):
    version: int
    instance: str = Field(pattern=r"^[-\w]{1,64}$")
    link: int = Field(0, ge=0, le=2**53)
    """How many links this worker has had before."""
    code: str | None = Field(None, pattern=r"^[0-9a-f]{1,64}$")
    """The version of the agent's code that the worker was started for."""
    old: bool = False
    """Whether the worker runs only the tasks that need that version."""
    blocked: bool = False
    """Whether the sender is the heartbeat process of a worker whose event loop is blocked.

    The gateway answers it with `HeldTasks`, and closes the link.
    """


class HeldTasks(Record):
    tasks: list[str]
    """The worker's tasks that may continue."""


class Welcome(Record):
    """Tells a worker which pool it belongs to, and which code to load."""

    pool: str
    inline: str | None = None
    module: str | None = None
    files: dict[str, bytes] = {}
    code_version: str = ""
    subscribe: list[str] = []
    secrets: list[str] = []
    """The names of the environment variables whose values come from a Secret."""
    is_sandbox: bool = False
    """Whether the worker is a zombie that serves the calls of one sandbox."""


if TYPE_CHECKING:
    AnyEffect = Effect
else:
    AnyEffect = reduce(or_, EFFECTS.values())
RequestBody = (
    Register
    | ReportLoadError
    | HideSecrets
    | ClaimTasks
    | Migrate
    | RecordMatches
    | FindUnreusedCall
    | OpenSkill
    | Release
    | AnyEffect
    | Upload
    | Download
    | AppendOutput
    | SaveMessages
    | Park
    | Idle
    | WatchAnswers
    | Finish
    | PodReport
)


class LinkRequest(Record):
    op: Literal["request"] = "request"
    id: int
    body: Annotated[RequestBody, Field(discriminator="op")]


class Abandon(Record):
    """Tells the gateway that the worker no longer wants the reply to a request."""

    op: Literal["abandon"] = "abandon"
    id: int


class Heartbeat(Record):
    """Renews the worker's leases."""

    op: Literal["heartbeat"] = "heartbeat"
    leases: list[Lease]
    token: str | None = Field(None, repr=False)
    """The worker's token, if it has changed."""


class UnfinishedWork(Record):
    """Lists what a task had begun that is not in its journal."""

    entered: dict[str, EffectSignature]
    """The steps that the task was inside of, by journal key."""
    asked: dict[str, EffectSignature | None]
    """The effects that a person was asked about, by journal key. Storage format 1 kept no signature for them."""


class Assignment(Record):
    """Holds a claimed task, with everything that the worker needs to run or replay it."""

    lease: Lease
    run: str
    task_config: TaskConfig
    task_input: TaskInput
    inputs: Files
    """The run's files."""
    earlier_files: dict[FilePath, File] = {}
    """The files that the conversation's earlier turns have left, by their paths in the workspace.

    For a sandbox's call, they are the files with which that sandbox's `STORE_FILES` completed.
    """
    workspace: dict[FilePath, File | None]
    """The files that earlier attempts changed. None marks a deleted file."""
    journal: dict[str, JournalEntry]
    earlier: CarriedJournal = CarriedJournal(task="")
    """What the task did in the run that this run retries. Its files are in `workspace`."""
    matches: dict[str, str] = {}
    """The key in `earlier` that each journal key has been matched with, and the same for the paths of branches."""
    unmatched_calls: list[str] = []
    """The calls that other tasks finished in that run, and that this task may not repeat.

    Each is written as `FINGERPRINT:FUNCTION`. A task that runs that same function may make the call.
    """
    run_has_earlier_calls: bool = False
    """Whether any task of that run finished a call with side effects."""
    upgraded: bool = False
    """Whether another version of the code or the SDK wrote some of the journal."""
    to_check: UnfinishedWork | None = None
    """The task's unfinished work, if another version of the code began the task.

    The worker must then check that its own code replays the journal, and migrate the task before any new effect.
    """
    file_bytes: int = limits.FILE_BYTES
    """The maximum size of one file."""


class ClaimedTasks(Record):
    op: Literal["taken"] = "taken"
    assignments: list[Assignment]


class OutcomeReply(Record):
    op: Literal["answer"] = "answer"
    outcome: Outcome = Outcome.model_construct()


class FileContents(Record):
    op: Literal["contents"] = "contents"
    contents: list[bytes]


class Demand(Record):
    """Tells a builder how many tasks need a zombie, the swarm's limits, and which zombies are idle or busy."""

    op: Literal["demand"] = "demand"
    queued: int
    warm: int
    max: int
    idle: list[str]
    busy: list[str]
    recheck_seconds: float | None = None
    """When to report again at the latest, because a sandbox will then have been idle for long enough."""


class Refusal(Record):
    """Says that the request was not served, and that nothing was recorded."""

    op: Literal["refusal"] = "refusal"
    error: Failure


class Stale(Record):
    """Says that the worker no longer holds the lease that the request named."""

    op: Literal["stale"] = "stale"


ReplyBody = ClaimedTasks | OutcomeReply | FileContents | Demand | Refusal | Stale


class LinkReply(Record):
    op: Literal["reply"] = "reply"
    id: int
    body: SerializeAsAny[Annotated[ReplyBody, Field(discriminator="op")]]
    """The reply. It is marked `SerializeAsAny` because Pydantic would copy a plain union before serialising it."""


class Waiting(Record):
    """Says that a request is waiting for a child, a person, an event or a timer, so its task may park."""

    op: Literal["waiting"] = "waiting"
    id: int
    is_durable: bool = True
    """False if it waits for a model instead. Its task must then stay on the worker, but leaves room for another."""


class Answered(Record):
    """Names journal keys of a `WatchAnswers` whose effects are worth sending again."""

    op: Literal["answered"] = "answered"
    id: int
    keys: list[str]


class Revoke(Record):
    """Tells the worker to stop these tasks."""

    op: Literal["revoke"] = "revoke"
    leases: list[Lease]


class DemandChanged(Record):
    """Tells a builder that the demand for zombies may have changed."""

    op: Literal["demand_changed"] = "demand_changed"


WorkerMessage = LinkRequest | Abandon | Heartbeat
GatewayMessage = LinkReply | Waiting | Answered | Revoke | DemandChanged

_LAZY = ConfigDict(defer_build=True)
WORKER_MESSAGE: TypeAdapter[WorkerMessage] = TypeAdapter(
    Annotated[WorkerMessage, Field(discriminator="op")], config=_LAZY
)
GATEWAY_MESSAGE: TypeAdapter[GatewayMessage] = TypeAdapter(
    Annotated[GatewayMessage, Field(discriminator="op")], config=_LAZY
)
