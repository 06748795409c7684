"""The link: one WebSocket, one JSON frame a message.

The worker sends `Hello` and gets `Welcome`. From then on it sends requests, and gets one reply to each, in
any order. After a reconnect it sends all unanswered requests again, so each is safe to serve twice.
"""

from functools import reduce
from operator import or_
from typing import TYPE_CHECKING, Annotated, Literal

from pydantic import ConfigDict, Field, SerializeAsAny, TypeAdapter

from hivelet import limits
from hivelet.protocol.base import Record
from hivelet.protocol.files import File, FilePath, Files
from hivelet.protocol.journal import EffectSignature, Failure, JournalEntry, Outcome
from hivelet.protocol.tasks import Lease, TaskConfig, TaskInput
from hivelet.protocol.worker.effects import EFFECTS, Effect
from hivelet.protocol.worker.requests import (
    AppendOutput,
    ClaimTasks,
    Download,
    Finish,
    Idle,
    Migrate,
    Park,
    PodReport,
    Register,
    Release,
    SaveMessages,
    Upload,
)

LINK_VERSION = 4
LINK_PATH = "/link"
AUDIENCE = "hivelet"
HEARTBEAT_SECONDS = 2.0
ZOMBIE_FINISHED = 4001
"""The close code for a zombie whose one attempt is over."""
BUSY = "Busy"
"""The reason for refusing a request for which the namespace has no room just now. The worker sends it again."""
RESEND = "Resend"
"""The reason for refusing a model call that names a message which this gateway does not have."""


class Hello(Record):
    version: int
    instance: str = Field(pattern=r"^[-\w]{1,64}$")
    link: int = Field(0, ge=0, le=2**53)
    """How many links this worker has had before."""
    code: str | None = Field(None, pattern=r"^[0-9a-f]{1,64}$")
    """The version of its agent's code that it was started for."""
    old: bool = False
    """Whether it is there only for the tasks that need that version."""
    blocked: bool = False
    """From the heartbeat process of a worker whose event loop is blocked. It gets `HeldTasks`, and the link ends."""


class HeldTasks(Record):
    tasks: list[str]
    """The worker's tasks that may go on."""


class Welcome(Record):
    pool: str
    inline: str | None = None
    module: str | None = None
    files: dict[str, bytes] = {}
    code_version: str = ""
    subscribe: list[str] = []
    secrets: list[str] = []
    """The variables whose values come from a Secret."""


if TYPE_CHECKING:
    AnyEffect = Effect
else:
    AnyEffect = reduce(or_, EFFECTS.values())
RequestBody = (
    Register
    | ClaimTasks
    | Migrate
    | Release
    | AnyEffect
    | Upload
    | Download
    | AppendOutput
    | SaveMessages
    | Park
    | Idle
    | Finish
    | PodReport
)


class LinkRequest(Record):
    op: Literal["request"] = "request"
    id: int
    body: Annotated[RequestBody, Field(discriminator="op")]


class Abandon(Record):
    """The worker no longer wants the reply to a request."""

    op: Literal["abandon"] = "abandon"
    id: int


class Heartbeat(Record):
    op: Literal["heartbeat"] = "heartbeat"
    leases: list[Lease]
    token: str | None = Field(None, repr=False)
    """The worker's token, if that has changed."""


class UnfinishedWork(Record):
    """What a task had begun that its journal does not hold."""

    entered: dict[str, EffectSignature]
    asked: dict[str, EffectSignature | None]
    """The effects that a person was asked about. Format 1 kept no header for them."""


class Assignment(Record):
    lease: Lease
    run: str
    task_config: TaskConfig
    task_input: TaskInput
    inputs: Files
    """The run's files."""
    workspace: dict[FilePath, File | None]
    """What earlier attempts changed."""
    journal: dict[str, JournalEntry]
    earlier: dict[str, JournalEntry] = {}
    """What it finished in the run that this one retries. Each stands once for the same request in its branch."""
    upgraded: bool = False
    """Whether another version of the code or the SDK wrote some of the journal."""
    to_check: UnfinishedWork | None = None
    """Set if the task is on another version of the code. It has no effect here until it has been migrated."""
    file_bytes: int = limits.FILE_BYTES
    """The most that one file may have."""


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
    op: Literal["demand"] = "demand"
    queued: int
    warm: int
    max: int
    idle: list[str]
    busy: list[str]


class Refusal(Record):
    """The request was not served, and nothing was recorded."""

    op: Literal["refusal"] = "refusal"
    error: Failure


class Stale(Record):
    op: Literal["stale"] = "stale"


ReplyBody = ClaimedTasks | OutcomeReply | FileContents | Demand | Refusal | Stale


class LinkReply(Record):
    op: Literal["reply"] = "reply"
    id: int
    body: SerializeAsAny[Annotated[ReplyBody, Field(discriminator="op")]]
    """As a union, pydantic would copy it before writing it."""


class Waiting(Record):
    """The reply to a request depends on a child, a person, an event or a timer, so its task may park."""

    op: Literal["waiting"] = "waiting"
    id: int


class Revoke(Record):
    op: Literal["revoke"] = "revoke"
    leases: list[Lease]


class DemandChanged(Record):
    """To a builder: the demand may have changed."""

    op: Literal["nudge"] = "nudge"


WorkerMessage = LinkRequest | Abandon | Heartbeat
GatewayMessage = LinkReply | Waiting | Revoke | DemandChanged

_LAZY = ConfigDict(defer_build=True)
WORKER_MESSAGE: TypeAdapter[WorkerMessage] = TypeAdapter(
    Annotated[WorkerMessage, Field(discriminator="op")], config=_LAZY
)
GATEWAY_MESSAGE: TypeAdapter[GatewayMessage] = TypeAdapter(
    Annotated[GatewayMessage, Field(discriminator="op")], config=_LAZY
)
