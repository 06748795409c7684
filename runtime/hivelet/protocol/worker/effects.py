"""Defines effects, which are the requests whose answers are journaled so that a replay gets the same answers."""

from typing import Annotated, Any, ClassVar, Literal, NamedTuple

from pydantic import Field, field_validator

from hivelet import limits
from hivelet.capabilities.profiles import Dimension
from hivelet.protocol.base import Record
from hivelet.protocol.discovery import RegistryQuery
from hivelet.protocol.events import Subject
from hivelet.protocol.files import File, FilePath
from hivelet.protocol.journal import EffectSignature, Outcome
from hivelet.protocol.memory import MEMORY_PARTS, PART_PAGES, MemoryKind, PageStart
from hivelet.protocol.signatures import Signature
from hivelet.protocol.tasks import UNMATCHED_CALLS, RoutingDecision, TaskInput
from hivelet.protocol.transcript import History, Message
from hivelet.protocol.updates import DraftPosition
from hivelet.protocol.worker.call_parameters import CallParameters
from hivelet.protocol.worker.requests import (
    JournalKey,
    LeasedRequest,
)
from hivelet.resources.spec.choice import Candidate, Choice, Scores, Weights
from hivelet.resources.spec.plan import Plan
from hivelet.resources.spec.tools import Traits
from hivelet.resources.spec.topics import Topic, Topics

EFFECTS: dict[str, type["Effect"]] = {}
"""Every effect's class, by its `op`. A subclass of `Effect` adds itself."""
BY_POSITION = "chat"
"""The name of a model call that a replay matches by position alone, because a library wrote its prompt."""


class TracedCall(NamedTuple):
    key: str
    """The journal key that gets the call's result."""
    name: str
    arguments: dict[str, Any]
    is_tool: bool = True
    """Whether a chat shows it among the tool calls."""


def traced_around(key: str, name: str, arguments: dict[str, Any]) -> TracedCall:
    """Returns the call of a tool that the worker runs, given the key of the first effect inside that call."""
    return TracedCall(key.rpartition(".")[0] or key, name, arguments)


class Effect(LeasedRequest):
    """Requests something whose answer is journaled at `key`.

    The class attributes tell the worker and the gateway how to treat the effect. A subclass overrides those that
    differ.
    """

    op: str
    """The effect's name on the link. Journals store it as `header.kind`, so it must never change."""
    key: JournalKey
    header: EffectSignature

    ordered: ClassVar[bool] = False
    """Whether the gateway must serve it in the order in which the task asked."""
    waits_within_run: ClassVar[bool] = False
    """Whether it waits only for other tasks of the run. A task that waits for anything else parks sooner."""
    holds_worker: ClassVar[bool] = False
    """Whether the task stays on its worker while a child works on the answer, because a replay would cost more."""
    is_bookkeeping: ClassVar[bool] = False
    """Whether it may happen before the messages of a turn in progress have been saved."""
    has_side_effects: ClassVar[bool] = False
    """Whether it acts outside the task, so that it could undo an earlier step."""
    reads_user_data: ClassVar[bool] = False
    """Whether its answer may hold the caller's data, in which case only that caller may retry the run."""
    is_part_of_model_call: ClassVar[bool] = False
    """Whether a retry of the run drops it along with the model's last reply, which may be what went wrong."""
    reused_by_step_retry: ClassVar[bool] = True
    """Whether a retry of the enclosing step reuses the answer that an earlier attempt got."""
    reused_by_run_retry: ClassVar[bool] = True
    """Whether a retry of the run keeps its answer. If not, the gateway decides again under the current rules."""
    may_be_reworded: ClassVar[bool] = False
    """Whether it keeps its answer when a newer version of the code asks with other arguments."""
    may_stay_unjournaled: ClassVar[bool] = False
    """Whether its entry is written only together with a later effect, so that a replay may not find it."""
    shown_in_history: ClassVar[bool] = True
    """Whether `hivelet runs show` and the console list it among a task's steps."""

    def traced_call(self) -> "TracedCall | None":
        """Returns what the task's trace keeps of this effect's arguments, if anything."""
        return None

    @classmethod
    def __pydantic_init_subclass__(cls, **options: Any) -> None:
        if not cls.model_fields["op"].is_required():
            EFFECTS[cls.model_fields["op"].default] = cls


class Commit(Effect):
    """Records the outcome of work that the worker did itself, such as a step, with the files that it changed."""

    op: Literal["commit"] = "commit"
    outcome: Outcome
    changed: dict[FilePath, File | None] = {}
    seconds: float = Field(0, ge=0, le=limits.WAIT_SECONDS)
    note: str = Field("", max_length=1_000)
    """Tells the user, in the run's record, what the work had to go without."""

    has_side_effects = True


class BranchPosition(Record):
    """Says how many effects and asyncio tasks a branch has numbered."""

    effects: int = Field(ge=0)
    forks: int = Field(ge=0)


class Checkpoint(Effect):
    """Replaces all the entries of a branch with one at its first key, from which a replay goes on.

    The entry's value has `value` as its `state`, and the fields of `saved`. The branch keeps counting from there, so
    that no key is used twice, nor any id that is derived from one.
    """

    op: Literal["checkpoint"] = "checkpoint"
    value: Any
    saved: BranchPosition
    changed: dict[FilePath, File | None] = {}

    is_bookkeeping = True


class Progress(Effect):
    """Adds a progress message to the run's log."""

    op: Literal["progress"] = "progress"
    text: str
    route: RoutingDecision | None = None
    is_note: bool = False
    """Whether the text goes among the task's notes instead, which tell the user what the work had to go without."""
    is_relayed: bool = False
    """Whether it passes on a child's tokens, and so gets no journal entry."""

    is_bookkeeping = True
    reused_by_step_retry = False
    reused_by_run_retry = False

    def traced_call(self) -> TracedCall:
        return TracedCall(self.key, self.header.name, {"text": self.text[:2_000]}, is_tool=False)


class AuthorizeTool(Effect):
    """Asks for permission to run a tool in the worker. In a dry run, an own tool's result is the answer instead."""

    op: Literal["permit"] = "permit"
    tool: str = Field(max_length=200)
    args: dict[str, Any]
    own: Traits | None = None
    """The tool's traits, if the agent's own code defines it. Unless it is idempotent, the permission is journaled."""
    is_report: bool = False
    """Whether it only reports that a model asked for a tool that it was not offered, so that nothing will run."""

    is_bookkeeping = True
    reused_by_step_retry = False
    reused_by_run_retry = False
    shown_in_history = False

    def traced_call(self) -> TracedCall:
        return (TracedCall if self.is_report else traced_around)(self.key, self.tool, self.args)


class RequestApproval(Effect):
    """Waits for an approval of a tool call that the agent's own code requires. A refusal fails with `Denied`.

    The guardian still checks the call itself afterwards.
    """

    op: Literal["approval"] = "approval"
    tool: str = Field(max_length=200)
    args: dict[str, Any]
    text: str = Field(max_length=100_000)
    """Tells the approver why the call needs approval."""

    reused_by_step_retry = False
    reused_by_run_retry = False


class ListTools(Effect):
    """Lists the granted remote tools that match these patterns, and the inputs of the granted agents that match."""

    op: Literal["discover"] = "discover"
    patterns: list[str] = Field(max_length=limits.SERVER_TOOLS)

    is_bookkeeping = True
    reused_by_run_retry = False


class UseTool(Effect):
    """Asks the gateway to call a remote tool."""

    op: Literal["tool"] = "tool"
    tool: str = Field(max_length=200)
    args: dict[str, Any]

    has_side_effects = True

    def traced_call(self) -> TracedCall:
        return TracedCall(self.key, self.tool, self.args)


class RunInSandbox(Effect):
    """Runs `run_shell` or `run_python` in the task's sandbox, as a child task. The answer is a `SandboxResult`."""

    op: Literal["sandbox"] = "sandbox"
    tool: Literal["run_shell", "run_python"]
    args: dict[str, Any]
    listing: File
    """A file that maps each path of the task's workspace to its file, as JSON."""
    follows: bool = False
    """Whether the task has the results of calls that another sandbox made."""

    holds_worker = True
    has_side_effects = True
    shown_in_history = False

    def traced_call(self) -> TracedCall:
        return traced_around(self.key, self.tool, self.args)


class ChooseModel(Effect):
    """Ranks the models for a conversation.

    The gateway uses the named `profile` if there is one, then the requirements given here, and then the manifest's.
    """

    op: Literal["choose"] = "choose"
    profile: str | None = None
    requires: Scores | None = None
    weights: Weights | None = None
    beyond: tuple[str, Dimension] | None = None
    """A model and a dimension. Only models that are stronger than that model in that dimension are ranked."""
    doubted: tuple[str, Annotated[str, Field(max_length=200)]] | None = None
    """A model, and the check that its answer failed. Only models that are stronger for the task are ranked."""
    left: list[str] = Field([], max_length=limits.RANKED_MODELS)
    """The models to exclude among the stronger ones. Each failure lowers a score, so two could otherwise alternate."""
    sees: bool = False
    """Whether the request has pictures. The models that cannot see are then left out, unless none can."""
    suggested: str | None = Field(None, max_length=256)
    """The model that a framework's code names. It counts only if the manifest has no `model`, and a profile fits."""
    may_defer: bool = False
    """Whether the worker can send the choice back with its first model call, to be journaled together with that."""

    may_stay_unjournaled = True
    is_bookkeeping = True
    is_part_of_model_call = True
    reused_by_run_retry = False
    shown_in_history = False


class RateReply(Effect):
    """Reports whether the model's reply at the journal key `of` passed the worker's checks."""

    op: Literal["observe"] = "observe"
    of: str
    outcomes: dict[Dimension, bool]

    is_bookkeeping = True
    is_part_of_model_call = True
    reused_by_run_retry = False
    shown_in_history = False


class Recommend(Effect):
    """Asks which models and agents suit a purpose."""

    op: Literal["recommend"] = "recommend"
    purpose: str

    def traced_call(self) -> TracedCall:
        return TracedCall(self.key, self.header.name, {"purpose": self.purpose})


IS_SHOWN = "is_shown"
"""The field that the answer to a `ChooseModel` has only if it was not journaled. See `DeferredChoice.is_shown`."""


class DeferredChoice(Record):
    """Holds the answer to a `ChooseModel` that is not in the journal yet."""

    key: JournalKey
    header: EffectSignature
    choice: Choice
    is_shown: bool
    """Whether the task is to show the choice."""


class Complete(Effect):
    """Asks the gateway to make one model call."""

    op: Literal["complete"] = "complete"
    models: list[Candidate] = Field([], max_length=limits.RANKED_MODELS)
    """The models, in the order in which to try them. If the list is empty, the gateway chooses."""
    messages: list[Message | History | str]
    """The prompt. A string is the digest of a message that this task has sent before."""
    past: int = Field(0, ge=0)
    """How many items of `messages` come before the current turn."""
    tools: list[Signature] = []
    reply_schema: dict[str, Any] | None = None
    must: Literal["call", "answer"] | None = None
    """The only thing that the model may do in this call, if its reply is constrained."""
    stream: bool = False
    """Whether the model's text is streamed to whoever follows the task."""
    may_overflow: bool = False
    """Whether the worker can shorten the prompt. The answer to one that is too long is then an `Overflow`."""
    parameters: CallParameters | None = None
    """The parameters of a call that came through OpenAI's client. The reply to such a call has its usage."""
    deferred: DeferredChoice | None = None

    is_part_of_model_call = True
    may_be_reworded = True

    @field_validator("messages")
    @classmethod
    def _few_histories(cls, messages: list[Message | History | str]) -> list[Message | History | str]:
        if sum(isinstance(each, History) for each in messages) > 2:
            raise ValueError("a call may refer to its conversation and to one thread")
        return messages


class SubmitPlan(Effect):
    """Submits the plan that this task will carry out, or tasks to add to it."""

    op: Literal["adopt"] = "adopt"
    plan: Plan

    reused_by_run_retry = False

    def traced_call(self) -> TracedCall:
        return TracedCall(self.key, self.header.name, {"tasks": [task.plain() for task in self.plan]}, is_tool=False)


_EarlierKey = Annotated[str, Field(pattern=r"^[-+.0-9t]+$", max_length=1_024)]
_EarlierCall = Annotated[str, Field(pattern=r"^[0-9a-f]{16}:([0-9a-f]{8})?$")]
_EarlierCalls = Annotated[list[_EarlierCall], Field(max_length=UNMATCHED_CALLS)]


class CallAgent(Effect):
    """Starts a child task and waits for it. With `planned`, `target` names a task of the submitted plan."""

    op: Literal["call"] = "call"
    target: str
    planned: bool = False
    index: int | None = None
    task_input: TaskInput
    stream: bool = False
    """Whether the child's tokens are streamed: to this task or, with `planned`, to whoever follows this task."""
    earlier_key: _EarlierKey | None = None
    """In a retry, the carried key of the child that this one continues, or `-` if it continues none."""
    unmatched_calls: _EarlierCalls = []
    """In a retry, the child's `Assignment.unmatched_calls`."""
    failed_tries: list[JournalKey] = Field([], max_length=limits.PLAN_RETRIES)
    """With `planned`, the keys of the earlier tries of the same task. The child reuses what they finished."""

    ordered = True
    waits_within_run = True
    has_side_effects = True

    def traced_call(self) -> TracedCall | None:
        # A plan's tasks are in the run's graph, and their inputs may repeat one large value many times.
        return None if self.planned else TracedCall(self.key, self.target, self.task_input.input)


DENIED_CALL = "(denied)"
"""What follows the name of a tool, in the answer to a `ListPlanCalls`, if a rule or a person has refused the call."""


class ListPlanCalls(Effect):
    """Lists the tool calls that the tasks of this task's plan have made, by the id of each, for the planner."""

    op: Literal["calls"] = "calls"

    is_bookkeeping = True
    shown_in_history = False


class FollowChild(Effect):
    """Waits for updates from the child that was started at the journal key `of`.

    The gateway does not journal the answer. The worker does, if a replay needs it: see `sdk/runtime/streams.py`.
    """

    op: Literal["follow"] = "follow"
    of: str
    after: int = Field(ge=0, le=10**12)
    draft: DraftPosition = (0, 0)

    may_stay_unjournaled = True
    waits_within_run = True
    is_bookkeeping = True
    reused_by_step_retry = False
    reused_by_run_retry = False
    shown_in_history = False


class ListTasks(Effect):
    """Lists the run's tasks and their states, for `ctx.tracker`."""

    op: Literal["track"] = "track"

    is_bookkeeping = True
    reused_by_step_retry = False
    reused_by_run_retry = False


Seconds = Annotated[float, Field(ge=0, le=limits.WAIT_SECONDS)]


class Wait(Effect):
    """Waits for an event, and fails with `Timeout` after `seconds`. A sleep is a wait with no topics."""

    op: Literal["wait"] = "wait"
    topics: list[Topics] = Field([], max_length=100)
    subject: Subject | None = None
    seconds: Seconds | None = None


class Publish(Effect):
    """Publishes an event. With `reply`, it then waits up to `seconds` for a handler's result."""

    op: Literal["publish"] = "publish"
    type: Topic
    data: Any = None
    subject: Subject | None = None
    version: int | None = Field(None, ge=1, le=limits.SCHEMA_VERSIONS)
    reply: bool = False
    seconds: Seconds | None = None
    earlier_key: _EarlierKey | None = None
    """With `reply`, the handlers are matched in a retry like the child of a `CallAgent`."""
    unmatched_calls: _EarlierCalls = []

    ordered = True
    waits_within_run = True
    has_side_effects = True


class Ask(Effect):
    """Asks the run's caller a question, and waits up to `seconds` for the answer."""

    op: Literal["ask"] = "ask"
    text: str = Field(min_length=1, max_length=100_000)
    seconds: Seconds

    reads_user_data = True


class ReadThread(Effect):
    """Counts the earlier turns of a thread or, if none is named, of the run's conversation.

    If the agent has kept a summary of some, the answer is an object with `turns`, `first` and `summary`.
    """

    op: Literal["turns"] = "turns"
    thread: str | None = None
    text: bool = False
    """Whether to return what the user and the agent said, instead of the count."""
    whole: bool = False
    """Whether to return the messages as the agent's model would see them, instead of the count."""
    result: str | None = Field(None, max_length=64)
    """The id of a tool result, whose message to return instead of the count."""

    reads_user_data = True
    shown_in_history = False


class KeepSummary(Effect):
    """Stores the agent's summary of the first `turns` turns of a thread or of the conversation, for later tasks."""

    op: Literal["summary"] = "summary"
    thread: str | None = None
    turns: int = Field(ge=1, le=10**9)
    text: str = Field(max_length=limits.RESULT_CHARACTERS)

    is_bookkeeping = True
    is_part_of_model_call = True
    may_be_reworded = True
    reused_by_run_retry = False
    shown_in_history = False


class AppendThread(Effect):
    """Ends a turn whose messages have been saved, and adds it to its thread."""

    op: Literal["extend"] = "extend"
    turn: JournalKey

    may_be_reworded = True


class MemoryEffect(Effect):
    as_tool: bool = False
    """Whether the built-in tool made the request. The tool needs a grant even where code would need none."""

    def traced_call(self) -> TracedCall | None:
        if not self.as_tool:
            return None
        given = self.model_dump(mode="json", exclude={*MemoryEffect.model_fields}, exclude_defaults=True)
        return TracedCall(self.key, self.header.name, given)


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
    """Whether this is the automatic note about a finished task, for which no approval is ever requested."""
    pages: list[PageStart] = Field([], max_length=PART_PAGES)
    """Where each page begins in `text`. No chunk spans two pages, and each chunk's metadata names its page."""
    part: int = Field(0, ge=0, lt=MEMORY_PARTS)
    parts: int = Field(1, ge=1, le=MEMORY_PARTS)
    """A long document comes in `parts` requests with one `id`. Part 0 deletes any further parts that the id had."""


class SearchMemory(MemoryEffect):
    """Searches memory. With no `query` it returns the newest episodes, and with `tokens` one block of text."""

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
    """Whether the value is the agent's own in the session, and not in the working memory that the run shares."""


class ReadValue(ValueEffect):
    """Reads a value and its version. The version is empty if the value does not exist."""

    op: Literal["read"] = "read"


class WriteValue(ValueEffect):
    """Writes a value, and returns whether it did. If `version` is set, the stored value must still have it."""

    op: Literal["write"] = "write"
    value: Any = None
    version: str | None = None
    append: bool = False
    """Whether to append the value to a list, which needs no permission to read that list."""


class SearchRegistry(Effect):
    """Searches for live agents or for event types."""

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
    """Says whether a replay asks for what the journal holds. `upgraded` means that another version wrote it."""
    same_call = (asked.kind, asked.name) == (recorded.kind, recorded.name)
    may_differ = upgraded or (recorded.kind, recorded.name) == ("complete", BY_POSITION)
    return recorded == asked or (may_differ and same_call and effect_type(recorded).may_be_reworded)


IDEMPOTENT = "idempotent"
"""The journaled answer to an `AuthorizeTool` for a tool that is safe to call again."""
