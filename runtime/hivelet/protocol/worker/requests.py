"""Defines the requests with which a worker claims, keeps and ends tasks. Unlike effects, they are not journaled."""

from typing import Annotated, Any, Literal

from pydantic import Field

from hivelet import limits
from hivelet.protocol.base import Record
from hivelet.protocol.files import File, FilePath
from hivelet.protocol.journal import EffectSignature, Failure, Outcome
from hivelet.protocol.signatures import Registration
from hivelet.protocol.tasks import Lease
from hivelet.protocol.transcript import Message
from hivelet.resources.spec.topics import Topic


class Register(Record):
    """Registers what the agent's code provides, and its event schemas. The reply has each schema's version."""

    op: Literal["register"] = "register"
    registration: Registration
    schemas: dict[Topic, dict[str, Any]] = {}


class ReportLoadError(Record):
    """Says why the agent's code does not load, just before the worker exits."""

    op: Literal["load_error"] = "load_error"
    error: Failure


class HideSecrets(Record):
    """Names values of Secrets that the next request holds, so that the history of runs can redact them."""

    op: Literal["hide"] = "hide"
    values: list[Annotated[str, Field(min_length=6)]] = Field(max_length=limits.HIDDEN_SECRETS)


class ClaimTasks(Record):
    """Waits until a task is queued, then claims up to `most`."""

    op: Literal["take"] = "take"
    most: int = Field(1, ge=1, le=limits.WORKER_SLOTS)
    build: str = Field("", max_length=64)
    """A digest of the worker's code and SDK together."""


class LeasedRequest(Record):
    """Requests something on behalf of a task. The reply is `Stale` if the worker has lost the lease."""

    lease: Lease


JournalKey = Annotated[str, Field(pattern=r"^[0-9t.]{1,1000}$")]


class Upload(LeasedRequest):
    """Stores parts of files with the task's run."""

    op: Literal["upload"] = "upload"
    contents: list[bytes]


class Download(LeasedRequest):
    """Reads parts of the run's files by their digests."""

    op: Literal["download"] = "download"
    digests: list[str]


class AppendOutput(LeasedRequest):
    """Adds printed text to the task's output."""

    op: Literal["print"] = "print"
    number: int
    text: str = Field(max_length=limits.OUTPUT_BYTES)


class SaveMessages(LeasedRequest):
    """Adds messages to a turn that is in progress. It is not journaled, so a replay sends it again."""

    op: Literal["save"] = "save"
    turn: JournalKey
    """The journal key at which the turn began."""
    thread: str | None = None
    """The thread's name. If it is None, the messages belong to the run's turn of its conversation."""
    first: int = Field(ge=0)
    """How many messages of the turn come before these."""
    messages: list[Message]
    failure: Failure | None = None
    """The failure with which a thread's turn ends, if it failed."""


IdleSeconds = Annotated[float, Field(ge=0, le=1)]
"""How long a task has only waited for something outside its run, since it last said so. The run gets that time back."""


class Park(LeasedRequest):
    """Asks to take the task off its worker until one of the journal keys in `waiting` is answered."""

    op: Literal["park"] = "park"
    waiting: list[str]
    entered: dict[JournalKey, EffectSignature] = {}
    """The steps that the task is inside of. The journal has a step only once it has ended."""
    idle_seconds: IdleSeconds = 0


class Idle(LeasedRequest):
    """Says that a task which cannot park is only waiting for these keys.

    An empty list says that it is working again.
    """

    op: Literal["idle"] = "idle"
    waiting: list[str]
    idle_seconds: IdleSeconds = 0


class WatchAnswers(LeasedRequest):
    """Waits for the answers at many journal keys, so that a replay need not send each pending effect again.

    The gateway sends `Answered` as they arrive, and replies after the last one.
    """

    op: Literal["watch_answers"] = "watch_answers"
    keys: list[JournalKey] = Field(max_length=limits.JOURNAL_ENTRIES)


class Release(LeasedRequest):
    """Says that a task's code has stopped. Unless the task is being canceled, it is queued again."""

    op: Literal["release"] = "release"
    entered: dict[str, EffectSignature] | None = None


class Migrate(LeasedRequest):
    """Moves a task to this worker's version of the code."""

    op: Literal["migrate"] = "migrate"
    build: str = Field(max_length=64)


class LastStep(Record):
    """Holds a step that has succeeded without changing files, and after which none of the agent's code runs."""

    key: JournalKey
    header: EffectSignature
    outcome: Outcome
    seconds: float = Field(ge=0, le=limits.WAIT_SECONDS)


class Finish(LeasedRequest):
    op: Literal["finish"] = "finish"
    outcome: Outcome
    last_step: LastStep | None = None
    """A step that has no `Commit` of its own, because it is journaled by the write that ends the task."""
    entered: dict[str, EffectSignature] = {}
    """The steps that a failed task had started and not ended, so that a retry can recognise them."""
    changed: dict[FilePath, File | None] = {}
    """The changes to the task's files since its last step, for its conversation to keep."""


class PodExit(Failure):
    """Says why a zombie's pod died."""

    final: bool = False
    """Whether another pod would end the same way."""
    deleted: bool = False
    """Whether the pod was deleted from outside, which does not suggest that the next one will fail."""


class PodReport(Record):
    """Reports a builder's zombies, why some have died, and which idle ones it would like to remove."""

    op: Literal["pod_report"] = "pod_report"
    zombies: list[str]
    dead: dict[str, PodExit] = {}
    retire: list[str] = []
    holdup: Failure | None = None
    """Why no new zombie can start."""
