"""Effects: the requests whose answers are journaled, so that a replay gets the same answers."""

from typing import Annotated, Any, ClassVar, Literal

from pydantic import Field, field_validator

from hivelet import limits
from hivelet.capabilities.profiles import Dimension
from hivelet.protocol.discovery import RegistryQuery
from hivelet.protocol.events import Subject
from hivelet.protocol.files import File, FilePath
from hivelet.protocol.journal import EffectSignature, Outcome
from hivelet.protocol.memory import MemoryKind
from hivelet.protocol.signatures import Signature
from hivelet.protocol.tasks import RoutingDecision, TaskInput
from hivelet.protocol.transcript import History, Message
from hivelet.protocol.worker.requests import (
    JournalKey,
    LeasedRequest,
)
from hivelet.resources.spec.choice import Candidate, Scores, Weights
from hivelet.resources.spec.plan import Plan
from hivelet.resources.spec.tools import Traits
from hivelet.resources.spec.topics import Topic, Topics

EFFECTS: dict[str, type["Effect"]] = {}
"""Every effect's class, by its `op`. A subclass of `Effect` adds itself."""


class Effect(LeasedRequest):
    """A request whose answer is journaled at `key`.

    The class attributes tell the worker and the gateway how to treat it. A subclass overrides those that differ.
    """

    op: str
    """The effect's name on the link. Journals store it as `header.kind`, so it must never change."""
    key: JournalKey
    header: EffectSignature

    ordered: ClassVar[bool] = False
    """Whether the gateway must serve it in the order in which the task asked."""
    waits_within_run: ClassVar[bool] = False
    """Whether it waits only for other tasks of the run. A task that waits for anything else parks sooner."""
    is_bookkeeping: ClassVar[bool] = False
    """Whether it may happen before the messages of a turn in progress have been saved."""
    has_side_effects: ClassVar[bool] = False
    """Whether it acts outside the task, so that it could undo an earlier step."""
    reads_user_data: ClassVar[bool] = False
    """Whether its answer may hold the caller's data, in which case only that caller may retry the run."""
    is_part_of_model_call: ClassVar[bool] = False
    """Whether a retry of the run drops it along with the model's last reply, which may be what went wrong."""
    reused_by_step_retry: ClassVar[bool] = True
    """Whether a step's next try keeps the answer that an earlier try got."""
    reused_by_run_retry: ClassVar[bool] = True
    """Whether a retry of the run keeps its answer. If not, the gateway decides again under the current rules."""
    may_be_reworded: ClassVar[bool] = False
    """Whether it keeps its answer when a newer version of the code asks with other arguments."""
    shown_in_history: ClassVar[bool] = True
    """Whether `hivelet runs show` and the console list it among a task's steps."""

    @classmethod
    def __pydantic_init_subclass__(cls, **options: Any) -> None:
        if not cls.model_fields["op"].is_required():
            EFFECTS[cls.model_fields["op"].default] = cls


class Commit(Effect):
    """Records what the worker did itself."""

    op: Literal["commit"] = "commit"
    outcome: Outcome
    changed: dict[FilePath, File | None] = {}
    seconds: float = Field(0, ge=0, le=limits.WAIT_SECONDS)

    has_side_effects = True


class Progress(Effect):
    op: Literal["progress"] = "progress"
    text: str
    route: RoutingDecision | None = None

    is_bookkeeping = True
    reused_by_step_retry = False
    reused_by_run_retry = False


class AuthorizeTool(Effect):
    """Asks to run a tool in the worker."""

    op: Literal["permit"] = "permit"
    tool: str = Field(max_length=200)
    args: dict[str, Any]
    own: Traits | None = None
    """For a tool of the agent's own code. Unless that is idempotent, the yes is journaled."""

    is_bookkeeping = True
    reused_by_step_retry = False
    reused_by_run_retry = False
    shown_in_history = False


class ListTools(Effect):
    """Lists the granted remote tools that fit these patterns, and what the granted agents among them take."""

    op: Literal["discover"] = "discover"
    patterns: list[str] = Field(max_length=limits.SERVER_TOOLS)

    is_bookkeeping = True
    reused_by_run_retry = False


class UseTool(Effect):
    """Has the gateway call a remote tool."""

    op: Literal["tool"] = "tool"
    tool: str = Field(max_length=200)
    args: dict[str, Any]

    has_side_effects = True


class ChooseModel(Effect):
    """Ranks the models for a conversation: the one that is named, or by these needs, or else by the manifest's."""

    op: Literal["choose"] = "choose"
    profile: str | None = None
    requires: Scores | None = None
    weights: Weights | None = None
    beyond: tuple[str, Dimension] | None = None
    """Only models that are stronger than this one, in this dimension."""
    left: list[str] = Field([], max_length=limits.RANKED_MODELS)
    """With `beyond`, and not these: each failure lowers a score, so two models would take turns."""

    is_bookkeeping = True
    is_part_of_model_call = True
    reused_by_run_retry = False
    shown_in_history = False


class RateReply(Effect):
    """Says how the reply at the key `of` turned out, once code had checked it."""

    op: Literal["observe"] = "observe"
    of: str
    outcomes: dict[Dimension, bool]

    is_bookkeeping = True
    is_part_of_model_call = True
    reused_by_run_retry = False
    shown_in_history = False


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

    is_part_of_model_call = True
    may_be_reworded = True

    @field_validator("messages")
    @classmethod
    def _few_histories(cls, messages: list[Message | History | str]) -> list[Message | History | str]:
        if sum(isinstance(each, History) for each in messages) > 2:
            raise ValueError("a call may refer to its conversation and to one thread")
        return messages


class SubmitPlan(Effect):
    op: Literal["adopt"] = "adopt"
    plan: Plan

    reused_by_run_retry = False


class CallAgent(Effect):
    """Starts a child task and waits for it. With `planned`, the target is a task of the adopted plan."""

    op: Literal["call"] = "call"
    target: str
    planned: bool = False
    index: int | None = None
    task_input: TaskInput
    stream: bool = False
    """Whether the child's tokens are followed: by this task or, with `planned`, by whoever follows this one."""

    ordered = True
    waits_within_run = True
    has_side_effects = True


class FollowChild(Effect):
    """Waits for updates from the child at the key `of`."""

    op: Literal["follow"] = "follow"
    of: str
    after: int = Field(ge=0, le=10**12)

    waits_within_run = True
    is_bookkeeping = True
    reused_by_step_retry = False
    reused_by_run_retry = False
    shown_in_history = False


class ListTasks(Effect):
    op: Literal["track"] = "track"

    is_bookkeeping = True
    reused_by_step_retry = False
    reused_by_run_retry = False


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

    ordered = True
    waits_within_run = True
    has_side_effects = True


class Ask(Effect):
    op: Literal["ask"] = "ask"
    text: str = Field(min_length=1, max_length=100_000)
    seconds: Seconds

    reads_user_data = True


class ReadThread(Effect):
    """Counts the earlier turns of a thread, or else of the run's conversation."""

    op: Literal["turns"] = "turns"
    thread: str | None = None
    text: bool = False
    """Whether to answer with what the user and the agent said, and not with the count."""

    reads_user_data = True


class AppendThread(Effect):
    """Ends a turn whose messages have been saved, and adds it to its thread."""

    op: Literal["extend"] = "extend"
    turn: JournalKey

    may_be_reworded = True


class MemoryEffect(Effect):
    as_tool: bool = False
    """Whether it is the built-in tool, which needs a grant even where code could do the same."""


MemoryId = Annotated[str, Field(min_length=1, max_length=1_024)]


class Remember(MemoryEffect):
    op: Literal["remember"] = "remember"
    kind: MemoryKind
    text: str
    id: MemoryId | None = None
    who: str | None = Field(None, max_length=256)
    metadata: dict[str, Any] = {}
    seconds: float | None = Field(None, gt=0, le=limits.WAIT_SECONDS)
    shared: bool = False
    automatic: bool = False
    """Nobody is asked for a yes to the note of a finished task."""


class SearchMemory(MemoryEffect):
    """With no query, it gives the newest episodes. With `tokens`, it gives one block of text."""

    op: Literal["search"] = "search"
    query: str | None = None
    kind: MemoryKind | None = None
    where: dict[str, Any] = Field({}, max_length=20)
    limit: int = Field(10, ge=1, le=100)
    tokens: int | None = Field(None, ge=1, le=100_000)

    reads_user_data = True


class Forget(MemoryEffect):
    op: Literal["forget"] = "forget"
    id: MemoryId
    shared: bool = False

    reads_user_data = True


class ValueEffect(MemoryEffect):
    name: str = Field(min_length=1, max_length=256)
    session: bool = False
    """Whether it is the agent's own value in the session, and not one that the run shares."""


class ReadValue(ValueEffect):
    """Answered with the value and its version, which is empty where there is none."""

    op: Literal["read"] = "read"


class WriteValue(ValueEffect):
    """Answered with whether it was written. With a `version`, that must still be the value's."""

    op: Literal["write"] = "write"
    value: Any = None
    version: str | None = None
    append: bool = False
    """Whether it is added to a list, which takes no right to read that."""


class SearchRegistry(Effect):
    op: Literal["find"] = "find"
    what: Literal["agents", "events"]
    wanted: RegistryQuery


class MatchIntent(Effect):
    """Compares a request with the examples of a swarm's members."""

    op: Literal["match"] = "match"
    text: str


def effect_type(header: EffectSignature) -> type[Effect]:
    """Returns the class whose attributes apply to a journal entry. Work that the worker did itself has no `op`."""
    return Commit if header.kind == "step" else EFFECTS.get(header.kind, Effect)


def matches_journal(recorded: EffectSignature, asked: EffectSignature, *, upgraded: bool) -> bool:
    """Says whether a replay asks for what the journal holds. `upgraded` means that other code wrote the journal."""
    same_call = (asked.kind, asked.name) == (recorded.kind, recorded.name)
    return recorded == asked or (upgraded and same_call and effect_type(recorded).may_be_reworded)


IDEMPOTENT = "idempotent"
"""The journaled answer to an `AuthorizeTool` for a tool that is safe to call again."""
