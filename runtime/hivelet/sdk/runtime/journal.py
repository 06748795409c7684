"""Replays a task's effects. Each effect is looked up in the journal, and is run and recorded only if it is missing."""

import asyncio
import json
import time
from collections import defaultdict
from collections.abc import Awaitable, Callable
from contextlib import suppress
from contextvars import ContextVar
from typing import Any

from pydantic import ValidationError

from hivelet.base.values import Json, as_json, digest, plain
from hivelet.errors import HiveletError, Reason, TaskFailed, TimedOut, error_summary
from hivelet.protocol.journal import EffectSignature, Failure, JournalEntry, Outcome
from hivelet.protocol.tasks import TaskInput
from hivelet.protocol.transcript import Message
from hivelet.protocol.worker.effects import (
    BranchPosition,
    CallAgent,
    Checkpoint,
    Commit,
    Complete,
    Effect,
    Progress,
    Publish,
    effect_type,
    matches_journal,
)
from hivelet.protocol.worker.large_requests import SMALL_BYTES
from hivelet.protocol.worker.link import RESEND, Assignment, OutcomeReply
from hivelet.protocol.worker.matches import FindUnreusedCall, RecordMatches, Unreused
from hivelet.protocol.worker.requests import LastStep, SaveMessages
from hivelet.sdk.runtime import branches, failures
from hivelet.sdk.runtime.answers import PendingAnswers
from hivelet.sdk.runtime.connection import Link, OnWaiting, Released
from hivelet.sdk.runtime.earlier_run import EarlierRun, Matches
from hivelet.sdk.runtime.migration import Migration
from hivelet.sdk.runtime.parking import Activity
from hivelet.sdk.runtime.redaction import redacted
from hivelet.sdk.runtime.streams import StreamUpdates
from hivelet.sdk.runtime.workspace import Workspace, with_folder_of

BEFORE_EFFECT: ContextVar[Callable[[], Awaitable[None]] | None] = ContextVar("hivelet_before_effect", default=None)
"""A function to await before each effect that has no outcome in the journal yet."""
_MATCH_POLLS, _MATCH_POLL_SECONDS = 10, 0.05
# Another task may first need a pod, or run a failed step again, before it gets to the call that it reuses.
_OTHER_TASK_POLLS, _OTHER_TASK_POLL_SECONDS = 240, 0.25


def _outline(value: object) -> Json:
    # A step's arguments may include a client or the context. Such an object is compared only by its type.
    with suppress(TypeError, ValueError):
        return plain(value)
    return type(value).__name__


def _fingerprint(arguments: object) -> str:
    # Workspace paths are normalised first, because a retried run has new tasks, each with a different folder.
    return digest(with_folder_of("0" * 32, json.dumps(arguments, default=_outline, skipkeys=True)))


def _signature(kind: str, name: str, arguments: object) -> EffectSignature:
    return EffectSignature(kind=kind, name=name[:200], digest=_fingerprint(arguments))


_CHECKPOINT = _signature("checkpoint", "", None)


def _is_small(outcome: Outcome) -> bool:
    return len(outcome.model_dump_json()) < SMALL_BYTES // 4


def _call_arguments(task_input: TaskInput) -> Json:
    return task_input.model_dump(mode="json", exclude_defaults=True)


class Journal:
    """Holds the journal of one task during an attempt. Every effect of the task goes through it."""

    def __init__(
        self,
        link: Link,
        assignment: Assignment,
        earlier: EarlierRun,
        workspace: Workspace,
        activity: Activity,
        abort: Callable[[HiveletError], None],
        requeue: Callable[[], None],
        migration: Migration | None,
    ) -> None:
        self._migration = migration
        self.entered: dict[str, EffectSignature] = {}
        """The steps that have started and not yet ended, by journal key."""
        self._link = link
        self._lease = assignment.lease
        self._entries = assignment.journal
        self._upgraded = assignment.upgraded
        self._sent: set[str] = set()
        """The digests of the messages that have already been sent to the gateway."""
        self._earlier = earlier
        self._unsaved: dict[str, Matches] = {}
        """The matches with the earlier run that the gateway does not have yet, by the key that led to them."""
        self._workspace = workspace
        self._activity = activity
        self._abort, self._requeue = abort, requeue
        self._retried: dict[str, list[str]] = {}
        self.repeats_keys = False
        """Whether the code may ask for the same key again in this attempt, so that each outcome must be kept."""
        self.updating: defaultdict[object, asyncio.Lock] = defaultdict(asyncio.Lock)
        """A lock for each value that is being updated.

        Updates take turns, since each lost race adds journal entries.
        """
        self.asked: dict[str, EffectSignature] = {}
        """Every effect that this attempt has requested, by journal key."""
        self.streams = StreamUpdates(link, self._lease, activity, self._look_up)
        self.pending = PendingAnswers(link, assignment)
        self.last_step: LastStep | None = None
        """A step that is not in the journal yet, because it can go there with the end of the task."""
        self.first_pass: dict[str, EffectSignature] | None = None
        """During a replay check, every effect that the first pass requested. Otherwise None."""

    def recorded(self) -> bool:
        """Returns whether an earlier attempt got as far as this branch's next effect."""
        return branches.CURRENT.get().coming_key in self._entries

    def skip_other_calls(self, effect: type[Effect], name: str, arguments: object) -> None:
        """Moves the branch past the entries that an earlier attempt made with other arguments.

        This is only for a write that replaces what those entries wrote.
        """
        branch, header = branches.CURRENT.get(), _signature(effect.model_fields["op"].default, name, arguments)
        while (entry := self._entries.get(branch.coming_key)) and entry.header != header:
            branch.next_key()

    @property
    def is_retry(self) -> bool:
        """Whether the task continues one of an earlier run."""
        return bool(self._earlier)

    def everything(self) -> list[EffectSignature]:
        """Returns the signatures of the effects that this attempt and the earlier attempts have requested."""
        return [*(entry.header for entry in self._entries.values()), *self.asked.values()]

    def values_of(self, effect: type[Effect]) -> list[Json]:
        """Returns the values of the effects of one kind that have succeeded in earlier attempts."""
        found = (entry.outcome for entry in self._entries.values() if effect_type(entry.header) is effect)
        return [outcome.value for outcome in found if outcome and not outcome.error]

    def carry_over(self, earlier: list[str]) -> str:
        """Lets the next step reuse the effects that were finished under these earlier paths.

        Returns the step's path.
        """
        path = f"{branches.CURRENT.get().coming_key}."
        self._retried[path] = earlier[::-1]
        return path

    def _from_earlier_try(self, key: str, header: EffectSignature) -> Outcome | None:
        for path, earlier in self._retried.items():
            for other in earlier if key.startswith(path) and effect_type(header).reused_by_step_retry else ():
                entry = self._entries.get(other + key.removeprefix(path))
                if entry and entry.header == header and entry.outcome and not entry.outcome.error:
                    return entry.outcome
        return None

    def _carried(self, key: str, header: EffectSignature) -> Outcome | None:
        """Returns the outcome that an earlier try of the handler, or of the run, recorded for this effect, if any."""
        if outcome := self._from_earlier_try(key, header):
            return outcome
        if self._earlier and key not in self._entries:
            if matches := self._earlier.match(key, header):
                self._unsaved[key] = matches
            if reused := self._earlier.reused(key):
                self._entries[key] = reused.model_copy(deep=True)
        reused = self._earlier.reused(key)
        return reused.outcome if reused else None

    async def _save_matches(self, key: str, header: EffectSignature) -> None:
        """Stores what the effect at `key` took over from the earlier run, so that no replay hands it out again."""
        if matches := self._unsaved.pop(key, None):
            await self._write(RecordMatches(lease=self._lease, key=key, header=header, matches=matches))

    async def _repeats_known_call(self, key: str, header: EffectSignature) -> bool:
        """Returns whether this effect may repeat one of the earlier calls that came with the task."""
        for _ in range(_MATCH_POLLS):
            if not self._earlier.may_repeat(key, header):
                return False
            # Another asyncio task may be about to reuse the earlier call, which would show that this one is new.
            await asyncio.sleep(_MATCH_POLL_SECONDS)
        return True

    async def _repeats_other_task(self, key: str, header: EffectSignature) -> bool:
        """Returns whether another task made the same call in the earlier run, and does not reuse it in this one."""
        if not self._earlier.may_repeat_other_task(key, header):
            return False
        request = FindUnreusedCall(lease=self._lease, key=key, header=header, function=self._earlier.function)
        for _ in range(_OTHER_TASK_POLLS):
            reply = await self._link.request(request, OutcomeReply)
            if reply.outcome.value != Unreused.PENDING:
                return bool(reply.outcome.value == Unreused.LEFT)
            await asyncio.sleep(_OTHER_TASK_POLL_SECONDS)
        return True

    async def _stop_if_repeated(self, key: str, header: EffectSignature) -> None:
        """Fails the task if this effect may repeat a call that the earlier run finished in another place."""
        if not (await self._repeats_known_call(key, header) or await self._repeats_other_task(key, header)):
            return
        await self._write(RecordMatches(lease=self._lease, key=key, header=header, stopped=True))
        message = (
            f"The retry stopped before {header.kind} `{header.name}`. An earlier run finished the same call, but in "
            "another step or task, so this one may be a repeat. To make the call, retry this run and confirm it. To "
            "reuse the result instead, first undo any change to where the call is, or to the step or task around it."
        )
        # The task is aborted, so that the code cannot catch the error.
        self._abort(HiveletError(Reason.OUTCOME_UNKNOWN, message))
        raise Released

    def carries_call(self, target: str, task_input: TaskInput) -> bool:
        """Returns whether an earlier try has finished this call, which must be the branch's next effect."""
        header = _signature("call", target, _call_arguments(task_input))
        return self._carried(branches.CURRENT.get().coming_key, header) is not None

    def _keep(self, key: str, header: EffectSignature, outcome: Outcome) -> None:
        if self._retried or self.repeats_keys:
            self._entries[key] = JournalEntry(header=header, outcome=outcome.model_copy(deep=True))

    async def _look_up(
        self, kind: str, name: str, arguments: object, may_carry: bool = True
    ) -> tuple[str, EffectSignature, Outcome | None]:
        """Takes the branch's next key, and returns it with the effect's signature and any recorded outcome."""
        key = branches.CURRENT.get().next_key()
        header = _signature(kind, name, arguments)
        await self.commit_last_step()
        await self.streams.save()
        await self._activity.admit(key)
        entry = self._entries.get(key)
        self.asked[key] = header
        if entry and not matches_journal(entry.header, header, upgraded=self._upgraded):
            # The code has diverged from its journal. The task is aborted, so that the code cannot catch the error.
            self._abort(entry.header.mismatch(header))
            raise Released
        outcome = entry.outcome if entry else self._carried(key, header) if may_carry else None
        await self._save_matches(key, header)
        if self._migration and not self._migration.is_done:
            self._migration.note_requested(key, header)
            if outcome is None:
                await self._migration.admit(key, header)
        if outcome is None and self.first_pass is not None and not effect_type(header).may_stay_unjournaled:
            await self._fail_replay_check(key, header, self.first_pass.get(key))
        if outcome is None and entry is None and (self._earlier or self._earlier.may_repeat_other_task(key, header)):
            await self._stop_if_repeated(key, header)
        if outcome is None and not effect_type(header).is_bookkeeping and (prepare := BEFORE_EFFECT.get()):
            await prepare()
            await self._activity.admit(key)
        return key, header, outcome.model_copy(deep=True) if outcome and self._retried else outcome

    async def _fail_replay_check(self, key: str, header: EffectSignature, before: EffectSignature | None) -> None:
        if before == header:
            # The first pass canceled this effect before it finished, so the replay waits until it is canceled too.
            await asyncio.Future()
        message = f"The replay asked for {header.kind} `{header.name}`, and the first pass did not."
        self._abort(before.mismatch(header) if before else HiveletError(Reason.JOURNAL_MISMATCH, message))
        raise Released

    async def restore(self, name: str) -> Json:
        """Moves a branch that has just begun to its checkpoint of this name, and returns its state. Or returns None."""
        branch, header = branches.CURRENT.get(), _CHECKPOINT.model_copy(update={"name": name})
        if entry := self._entries.get(key := branch.coming_key):
            exists = entry.header == header
        else:
            exists = bool(
                self._from_earlier_try(key, header) or (self._earlier.has(header) and self._carried(key, header))
            )
        if not (exists and (outcome := (await self._look_up("checkpoint", name, None))[2])):
            return None
        branch.move_to(BranchPosition(effects=outcome.value["effects"], forks=outcome.value["forks"]))
        return outcome.value["state"]

    async def checkpoint(self, name: str, state: Json) -> None:
        """Replaces all that the current branch has journaled with a state that `restore` will return."""
        branch, header = branches.CURRENT.get(), _CHECKPOINT.model_copy(update={"name": name})
        # The key is skipped, so that each checkpoint differs from the last, and none shares its key with an effect.
        await self._activity.admit(branch.next_key())
        if self._migration:
            await self._migration.migrate()
        self.streams.drop_within(path := branch.path)
        with self._activity.effect(key := f"{path}0"):
            async with self._workspace.committing() as changed:
                fields = {"value": state, "saved": branch.position, "changed": changed}
                request = Checkpoint(lease=self._lease, key=key, header=header, **fields)
                has_newer_code = (await self._link.request(request, OutcomeReply)).outcome.value
        for known in (self._entries, self.asked, self.entered):
            for old in [each for each in known if each.startswith(path)]:
                del known[old]
        self.asked[key] = header
        if has_newer_code:
            self._requeue()
            raise Released
        self._keep(key, header, Outcome(value=branch.position.model_dump() | {"state": state}))

    async def commit_last_step(self) -> None:
        """Journals `last_step`, for when the task turns out not to end straight after it."""
        if step := self.last_step:
            await self._link.request(Commit(lease=self._lease, **dict(step)), OutcomeReply)
            self.last_step = None

    async def local(
        self, kind: str, name: str, arguments: object, run: Callable[[], Awaitable[object]], *, is_last: bool = False
    ) -> Json:
        """Calls `run` in this worker and records its value, unless an earlier attempt has recorded one.

        `is_last` promises that none of the agent's code runs after this.
        """

        async def as_outcome() -> Outcome:
            return Outcome(value=as_json(await run(), f"The result of {kind} `{name}`"))

        return (await self.perform(kind, name, arguments, as_outcome, is_last=is_last)).value

    async def perform(
        self, kind: str, name: str, arguments: object, run: Callable[[], Awaitable[Outcome]], *, is_last: bool = False
    ) -> Outcome:
        """Works like `local`, for work whose outcome may also refer to stored files."""
        key, header, outcome = await self._look_up(kind, name, arguments)
        raised: Exception | None = None
        if outcome is None:
            begun, self.entered[key] = time.monotonic(), header
            with self._activity.effect(key):
                try:
                    with self._activity.scope(f"{key}."):
                        outcome = await run()
                except (Exception, SystemExit) as error:
                    # A SystemExit is replaced, because asyncio would stop the loop, and every other task with it.
                    raised = error if isinstance(error, Exception) else RuntimeError(f"The code raised {error!r}.")
                    outcome = Outcome(value=failures.partial_of(raised), error=failures.pack(raised))
                self.streams.drop_within(f"{key}.")
                if self._migration:
                    await self._migration.migrate(outcome)
                async with self._workspace.committing() as changed:
                    seconds = time.monotonic() - begun
                    step = LastStep(key=key, header=header, outcome=outcome, seconds=seconds)
                    # The step's value is usually the task's result too, and a large one must not be sent twice at once.
                    if is_last and not (changed or outcome.error or outcome.files) and _is_small(outcome):
                        self.last_step = step
                    else:
                        await self._link.request(Commit(lease=self._lease, changed=changed, **dict(step)), OutcomeReply)
            del self.entered[key]
            self._keep(key, header, outcome)
        if outcome.error:
            # The first pass also raises the rebuilt exception, so that it behaves exactly as a replay will.
            stored = failures.with_partial(
                failures.unpack(outcome.error, None if raised is None else type(raised)), outcome.value
            )
            if kind != "try":
                stored.add_note(f"(in {kind} `{name}`)")
            raise stored from raised
        return outcome

    async def save(
        self, turn: str, thread: str | None, first: int, messages: list[Message], failure: Failure | None
    ) -> None:
        """Saves a turn's messages, from the index `first` on. During a migration check, the write is deferred."""
        save = SaveMessages(
            lease=self._lease, turn=turn, thread=thread, first=first, messages=messages, failure=failure
        )
        await self._write(save)

    async def _write(self, request: SaveMessages | RecordMatches) -> None:
        if self._migration and not self._migration.is_done:
            self._migration.defer(lambda: self._link.request(request, OutcomeReply))
        else:
            await self._link.request(request, OutcomeReply)

    async def _complete(self, request: Complete, waiting: OnWaiting) -> OutcomeReply:
        """Sends a model call, with a digest in place of each message that was sent before.

        The traffic of a model loop then grows linearly with the loop's length.
        """
        named = [
            each.digest if isinstance(each, Message) and each.digest in self._sent else each
            for each in request.messages
        ]
        try:
            answer = await self._link.request(request.model_copy(update={"messages": named}), OutcomeReply, waiting)
        except HiveletError as error:
            if error.reason != RESEND:
                raise
            answer = await self._link.request(request, OutcomeReply, waiting)
        self._sent.update(each.digest for each in request.messages if isinstance(each, Message))
        return answer

    async def remote(
        self, effect: type[Effect], name: str, arguments: object, may_carry: bool = True, /, **fields: Any
    ) -> Outcome:
        """Has the gateway perform an effect, unless the journal has its outcome. A failed outcome is raised.

        A replay must repeat the same `name` and `arguments`. `fields` are the fields of the effect's request. With
        `may_carry` false, the outcome of an earlier try is not reused.
        """
        key, header, outcome = await self._look_up(effect.model_fields["op"].default, name, arguments, may_carry)
        if outcome is None:
            if effect in (CallAgent, Publish) and self._earlier:
                fields["earlier_key"] = self._earlier.child_key(key)
                fields["unmatched_calls"] = self._earlier.unmatched_calls(key)
            try:
                request = effect(lease=self._lease, key=key, header=header, **fields)
            except ValidationError as invalid:
                raise HiveletError(
                    Reason.INVALID_INPUT, f"Wrong arguments for `{name}`: {error_summary(invalid)}."
                ) from None
            with self._activity.effect(key, external=not effect.waits_within_run) as waiting:
                await self.pending.until_answered(key, waiting)
                if isinstance(request, Complete):
                    outcome = (await self._complete(request, waiting)).outcome
                else:
                    outcome = (await self._link.request(request, OutcomeReply, waiting)).outcome
            self._keep(key, header, outcome)
        if error := outcome.error:
            kind = TaskFailed if effect is CallAgent else TimedOut if error.reason == Reason.TIMEOUT else HiveletError
            raised = kind(error.reason, error.message)
            raise failures.with_partial(raised, outcome.value, always=fields.get("planned", False))
        return outcome

    async def progress(self, text: str) -> None:
        """Sends a progress message to the run's caller. One that relays a child's tokens gets no entry of its own."""
        if not await self.streams.relay(text):
            await self.remote(Progress, "progress", None, text=text)

    async def note(self, text: str) -> None:
        """Tells the user, in the run's record, what the work had to go without."""
        await self.remote(Progress, "note", None, text=redacted(text), is_note=True)

    async def call(self, target: str, task_input: TaskInput, *, index: int | None = None, **options: Any) -> Outcome:
        """Runs a child task, and returns its outcome. `index` tells apart the tasks of one `forEach`."""
        try:
            return await self.remote(
                CallAgent,
                target,
                _call_arguments(task_input),
                target=target,
                task_input=task_input,
                index=index,
                **options,
            )
        except TaskFailed as error:
            name = target if index is None else f"{target}[{index}]"
            named = TaskFailed(error.reason, f"Task `{name}`: {error.message}")
            raise failures.with_partial(named, failures.partial_of(error), always=True) from None
