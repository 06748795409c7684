"""The link: one WebSocket, one JSON frame a message.

The worker sends `Hello` and gets `Welcome`. From then on it sends requests, and gets one reply to each, in
any order. After a reconnect it sends all unanswered requests again, so each is safe to serve twice.
"""

from typing import Annotated, Any, Literal

from pydantic import ConfigDict, Field, SerializeAsAny, TypeAdapter, field_validator

from hivelet import limits
from hivelet.capabilities.profiles import Dimension
from hivelet.link.chat import Abilities, Signature
from hivelet.link.events import Subject
from hivelet.link.findings import Kind, Wanted
from hivelet.link.records import (
    Brief,
    Entry,
    Failure,
    File,
    FilePath,
    Files,
    Header,
    Job,
    Lease,
    Outcome,
    Record,
    Route,
)
from hivelet.link.transcript import History, Message
from hivelet.resources.choice import Candidate, Scores, Weights
from hivelet.resources.plan import Plan
from hivelet.resources.tools import Traits
from hivelet.resources.topics import Topic, Topics

VERSION = 3
PATH = "/link"
AUDIENCE = "hivelet"
HEARTBEAT_SECONDS = 2.0
SPENT = 4001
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
    """From the heartbeat process of a worker whose event loop is blocked. It gets `Holding`, and the link ends."""


class Holding(Record):
    tasks: list[str]
    """The worker's tasks that may go on."""


class Welcome(Record):
    seat: str
    inline: str | None = None
    module: str | None = None
    files: dict[str, bytes] = {}
    code_version: str = ""
    subscribe: list[str] = []
    secrets: list[str] = []
    """The variables whose values come from a Secret."""


class Register(Record):
    """Answered with the version of each of the schemas."""

    op: Literal["register"] = "register"
    abilities: Abilities
    schemas: dict[Topic, dict[str, Any]] = {}


class Take(Record):
    """Waits for a task, and takes others that are queued along with it."""

    op: Literal["take"] = "take"
    most: int = Field(1, ge=1, le=limits.WORKER_SLOTS)
    build: str = Field("", max_length=64)
    """A digest of the worker's code and SDK together."""


class Held(Record):
    """A request on behalf of a task. It is refused with `Stale` once the lease is not the worker's."""

    lease: Lease


JournalKey = Annotated[str, Field(pattern=r"^[0-9t.]{1,1000}$")]


class Effect(Held):
    key: JournalKey
    header: Header


class Commit(Effect):
    """Records what the worker did itself."""

    op: Literal["commit"] = "commit"
    outcome: Outcome
    changed: dict[FilePath, File | None] = {}
    seconds: float = Field(0, ge=0, le=limits.WAIT_SECONDS)


class Progress(Effect):
    op: Literal["progress"] = "progress"
    text: str
    route: Route | None = None


class Permit(Effect):
    """Asks to run a tool in the worker."""

    op: Literal["permit"] = "permit"
    tool: str = Field(max_length=200)
    args: dict[str, Any]
    own: Traits | None = None
    """For a tool of the agent's own code. Unless that is idempotent, the yes is journaled."""


class Discover(Effect):
    """Lists the granted remote tools that fit these patterns, and what the granted agents among them take."""

    op: Literal["discover"] = "discover"
    patterns: list[str] = Field(max_length=limits.SERVER_TOOLS)


class UseTool(Effect):
    """Has the gateway call a remote tool."""

    op: Literal["tool"] = "tool"
    tool: str = Field(max_length=200)
    args: dict[str, Any]


class Choose(Effect):
    """Ranks the models for a conversation: the one that is named, or by these needs, or else by the manifest's."""

    op: Literal["choose"] = "choose"
    profile: str | None = None
    requires: Scores | None = None
    weights: Weights | None = None
    beyond: tuple[str, Dimension] | None = None
    """Only models that are stronger than this one, in this dimension."""
    left: list[str] = Field([], max_length=limits.RANKED_MODELS)
    """With `beyond`, and not these: each failure lowers a score, so two models would take turns."""


class Observe(Effect):
    """Says how the reply at the key `of` turned out, once code had checked it."""

    op: Literal["observe"] = "observe"
    of: str
    outcomes: dict[Dimension, bool]


class Recommend(Effect):
    op: Literal["recommend"] = "recommend"
    purpose: str


class Complete(Effect):
    """One model call."""

    op: Literal["complete"] = "complete"
    models: list[Candidate] = Field([], max_length=limits.RANKED_MODELS)
    """In the order to try them. With none, the gateway chooses."""
    messages: list[Message | History | str]
    """A string is the digest of a message that this task has sent before."""
    past: int = Field(0, ge=0)
    """How many of them come before the present turn."""
    tools: list[Signature] = []
    reply_schema: dict[str, Any] | None = None
    must: Literal["call", "answer"] | None = None
    """What alone the model may do now, where its reply is constrained."""
    stream: bool = False
    """Whether its text goes, as it comes, to whoever follows the task."""

    @field_validator("messages")
    @classmethod
    def _few_histories(cls, messages: list[Message | History | str]) -> list[Message | History | str]:
        if sum(isinstance(each, History) for each in messages) > 2:
            raise ValueError("a call may refer to its conversation and to one thread")
        return messages


class Adopt(Effect):
    op: Literal["adopt"] = "adopt"
    plan: Plan


class Call(Effect):
    """Starts a child task and waits for it. With `planned`, the target is a task of the adopted plan."""

    op: Literal["call"] = "call"
    target: str
    planned: bool = False
    index: int | None = None
    job: Job
    stream: bool = False
    """Whether the child's tokens are followed: by this task or, with `planned`, by whoever follows this one."""


class Follow(Effect):
    """Waits for updates from the child at the key `of`."""

    op: Literal["follow"] = "follow"
    of: str
    after: int = Field(ge=0, le=10**12)


class Track(Effect):
    op: Literal["track"] = "track"


Seconds = Annotated[float, Field(ge=0, le=limits.WAIT_SECONDS)]


class Wait(Effect):
    """For an event. Once `seconds` have passed, it fails with `Timeout`."""

    op: Literal["wait"] = "wait"
    topics: list[Topics] = Field([], max_length=100)
    subject: Subject | None = None
    seconds: Seconds | None = None


class Publish(Effect):
    """With `reply`, it waits up to `seconds` for a handler's result."""

    op: Literal["publish"] = "publish"
    type: Topic
    data: Any = None
    subject: Subject | None = None
    version: int | None = Field(None, ge=1, le=limits.SCHEMA_VERSIONS)
    reply: bool = False
    seconds: Seconds | None = None


class Ask(Effect):
    op: Literal["ask"] = "ask"
    text: str = Field(min_length=1, max_length=100_000)
    seconds: Seconds


class Turns(Effect):
    """Counts the earlier turns of a thread, or else of the run's conversation."""

    op: Literal["turns"] = "turns"
    thread: str | None = None
    text: bool = False
    """Whether to answer with what the user and the agent said, and not with the count."""


class Extend(Effect):
    """Ends a turn whose messages have been saved, and adds it to its thread."""

    op: Literal["extend"] = "extend"
    turn: JournalKey


class MemoryEffect(Effect):
    as_tool: bool = False
    """Whether it is the built-in tool, which needs a grant even where code could do the same."""


MemoryId = Annotated[str, Field(min_length=1, max_length=1_024)]


class Remember(MemoryEffect):
    op: Literal["remember"] = "remember"
    kind: Kind
    text: str
    id: MemoryId | None = None
    who: str | None = Field(None, max_length=256)
    metadata: dict[str, Any] = {}
    seconds: float | None = Field(None, gt=0, le=limits.WAIT_SECONDS)
    shared: bool = False
    automatic: bool = False
    """Nobody is asked for a yes to the note of a finished task."""


class Search(MemoryEffect):
    """With no query, it gives the newest episodes. With `tokens`, it gives one block of text."""

    op: Literal["search"] = "search"
    query: str | None = None
    kind: Kind | None = None
    where: dict[str, Any] = Field({}, max_length=20)
    limit: int = Field(10, ge=1, le=100)
    tokens: int | None = Field(None, ge=1, le=100_000)


class Forget(MemoryEffect):
    op: Literal["forget"] = "forget"
    id: MemoryId
    shared: bool = False


class Keyed(MemoryEffect):
    name: str = Field(min_length=1, max_length=256)
    session: bool = False
    """Whether it is the agent's own value in the session, and not one that the run shares."""


class Read(Keyed):
    """Answered with the value and its version, which is empty where there is none."""

    op: Literal["read"] = "read"


class Write(Keyed):
    """Answered with whether it was written. With a `version`, that must still be the value's."""

    op: Literal["write"] = "write"
    value: Any = None
    version: str | None = None
    append: bool = False
    """Whether it is added to a list, which takes no right to read that."""


class Find(Effect):
    op: Literal["find"] = "find"
    what: Literal["agents", "events"]
    wanted: Wanted


class Match(Effect):
    """Compares a request with the examples of a swarm's members."""

    op: Literal["match"] = "match"
    text: str


class Upload(Held):
    op: Literal["upload"] = "upload"
    contents: list[bytes]


class Download(Held):
    op: Literal["download"] = "download"
    digests: list[str]


class Print(Held):
    """Adds to the task's output."""

    op: Literal["print"] = "print"
    number: int
    text: str = Field(max_length=limits.OUTPUT_BYTES)


class Save(Held):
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


class Park(Held):
    op: Literal["park"] = "park"
    waiting: list[str]
    entered: dict[JournalKey, Header] = {}
    """The steps that the task is inside of. The journal has a step only once it has ended."""


class Idle(Held):
    """Says that a task which cannot park only waits for these keys or, with none, that it is at work again."""

    op: Literal["idle"] = "idle"
    waiting: list[str]


class Release(Held):
    """Says that a task's code has stopped. Unless the task is being canceled, it is queued again."""

    op: Literal["release"] = "release"
    entered: dict[JournalKey, Header] | None = None


class Migrate(Held):
    """Moves a task to this worker's version of the code."""

    op: Literal["migrate"] = "migrate"
    build: str = Field(max_length=64)


class Finish(Held):
    op: Literal["finish"] = "finish"
    outcome: Outcome


class Death(Failure):
    final: bool = False
    """Whether another pod would end the same way."""
    deleted: bool = False
    """Whether somebody took the pod away, which says nothing of the next one."""


class Census(Record):
    """From a builder: its zombies, why some are dead, and the idle ones that it would like to remove."""

    op: Literal["census"] = "census"
    zombies: list[str]
    dead: dict[str, Death] = {}
    retire: list[str] = []
    holdup: Failure | None = None
    """Why no new one starts."""


_Working = Commit | Progress | Permit | Discover | UseTool | Choose | Complete | Observe | Turns | Extend
AnyEffect = (
    _Working
    | Remember
    | Search
    | Forget
    | Read
    | Write
    | Find
    | Match
    | Recommend
    | Adopt
    | Call
    | Follow
    | Track
    | Wait
    | Publish
    | Ask
)
Body = (
    Register | Take | Migrate | Release | AnyEffect | Upload | Download | Print | Save | Park | Idle | Finish | Census
)


class Request(Record):
    op: Literal["request"] = "request"
    id: int
    body: Annotated[Body, Field(discriminator="op")]


class Abandon(Record):
    """The worker no longer wants the reply to a request."""

    op: Literal["abandon"] = "abandon"
    id: int


class Heartbeat(Record):
    op: Literal["heartbeat"] = "heartbeat"
    leases: list[Lease]
    token: str | None = Field(None, repr=False)
    """The worker's token, if that has changed."""


class Unfinished(Record):
    """What a task had begun that its journal does not hold."""

    entered: dict[str, Header]
    asked: dict[str, Header | None]
    """The effects that a person was asked about. Format 1 kept no header for them."""


class Assignment(Record):
    lease: Lease
    run: str
    brief: Brief
    job: Job
    inputs: Files
    """The run's files."""
    workspace: dict[FilePath, File | None]
    """What earlier attempts changed."""
    journal: dict[str, Entry]
    earlier: dict[str, Entry] = {}
    """What it finished in the run that this one retries. Each stands once for the same request in its branch."""
    upgraded: bool = False
    """Whether another version of the code or the SDK wrote some of the journal."""
    to_check: Unfinished | None = None
    """Set if the task is on another version of the code. It has no effect here until it has been migrated."""
    file_bytes: int = limits.FILE_BYTES
    """The most that one file may have."""


class Taken(Record):
    op: Literal["taken"] = "taken"
    assignments: list[Assignment]


class Answer(Record):
    op: Literal["answer"] = "answer"
    outcome: Outcome = Outcome.model_construct()


class Contents(Record):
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


Result = Taken | Answer | Contents | Demand | Refusal | Stale


class Reply(Record):
    op: Literal["reply"] = "reply"
    id: int
    body: SerializeAsAny[Annotated[Result, Field(discriminator="op")]]
    """As a union, pydantic would copy it before writing it."""


class Waiting(Record):
    """The reply to a request depends on a child, a person, an event or a timer, so its task may park."""

    op: Literal["waiting"] = "waiting"
    id: int


class Revoke(Record):
    op: Literal["revoke"] = "revoke"
    leases: list[Lease]


class Nudge(Record):
    """To a builder: the demand may have changed."""

    op: Literal["nudge"] = "nudge"


Upward = Request | Abandon | Heartbeat
Downward = Reply | Waiting | Revoke | Nudge

_LAZY = ConfigDict(defer_build=True)
UPWARD: TypeAdapter[Upward] = TypeAdapter(Annotated[Upward, Field(discriminator="op")], config=_LAZY)
DOWNWARD: TypeAdapter[Downward] = TypeAdapter(Annotated[Downward, Field(discriminator="op")], config=_LAZY)
