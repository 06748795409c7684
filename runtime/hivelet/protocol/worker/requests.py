"""The requests with which a worker claims, keeps and ends tasks. Unlike effects, they are not journaled."""

from typing import Annotated, Any, Literal

from pydantic import Field

from hivelet import limits
from hivelet.protocol.base import Record
from hivelet.protocol.journal import EffectSignature, Failure, Outcome
from hivelet.protocol.signatures import Registration
from hivelet.protocol.tasks import Lease
from hivelet.protocol.transcript import Message
from hivelet.resources.spec.topics import Topic


class Register(Record):
    """Answered with the version of each of the schemas."""

    op: Literal["register"] = "register"
    registration: Registration
    schemas: dict[Topic, dict[str, Any]] = {}


class ClaimTasks(Record):
    """Waits for a task, and takes others that are queued along with it."""

    op: Literal["take"] = "take"
    most: int = Field(1, ge=1, le=limits.WORKER_SLOTS)
    build: str = Field("", max_length=64)
    """A digest of the worker's code and SDK together."""


class LeasedRequest(Record):
    """A request on behalf of a task. It is refused with `Stale` once the lease is not the worker's."""

    lease: Lease


JournalKey = Annotated[str, Field(pattern=r"^[0-9t.]{1,1000}$")]


class Upload(LeasedRequest):
    op: Literal["upload"] = "upload"
    contents: list[bytes]


class Download(LeasedRequest):
    op: Literal["download"] = "download"
    digests: list[str]


class AppendOutput(LeasedRequest):
    """Adds to the task's output."""

    op: Literal["print"] = "print"
    number: int
    text: str = Field(max_length=limits.OUTPUT_BYTES)


class SaveMessages(LeasedRequest):
    """Adds messages to a turn that is in progress. It has no place in the journal, and a replay repeats it."""

    op: Literal["save"] = "save"
    turn: JournalKey
    """Where in the journal the turn began."""
    thread: str | None = None
    """With none, the messages belong to the run's turn of its conversation."""
    first: int = Field(ge=0)
    """How many messages of the turn come before these."""
    messages: list[Message]
    failure: Failure | None = None
    """Ends a thread's turn."""


class Park(LeasedRequest):
    op: Literal["park"] = "park"
    waiting: list[str]
    entered: dict[JournalKey, EffectSignature] = {}
    """The steps that the task is inside of. The journal has a step only once it has ended."""


class Idle(LeasedRequest):
    """Says that a task which cannot park only waits for these keys or, with none, that it is at work again."""

    op: Literal["idle"] = "idle"
    waiting: list[str]


class Release(LeasedRequest):
    """Says that a task's code has stopped. Unless the task is being canceled, it is queued again."""

    op: Literal["release"] = "release"
    entered: dict[JournalKey, EffectSignature] | None = None


class Migrate(LeasedRequest):
    """Moves a task to this worker's version of the code."""

    op: Literal["migrate"] = "migrate"
    build: str = Field(max_length=64)


class Finish(LeasedRequest):
    op: Literal["finish"] = "finish"
    outcome: Outcome


class PodExit(Failure):
    final: bool = False
    """Whether another pod would end the same way."""
    deleted: bool = False
    """Whether somebody took the pod away, which says nothing of the next one."""


class PodReport(Record):
    """From a builder: its zombies, why some are dead, and the idle ones that it would like to remove."""

    op: Literal["census"] = "census"
    zombies: list[str]
    dead: dict[str, PodExit] = {}
    retire: list[str] = []
    holdup: Failure | None = None
    """Why no new one starts."""
