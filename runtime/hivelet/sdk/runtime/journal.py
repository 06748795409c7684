"""Look up, run, record."""

import asyncio
import json
import time
from collections import defaultdict, deque
from collections.abc import Awaitable, Callable
from contextlib import suppress
from contextvars import ContextVar
from typing import Any

from pydantic import ValidationError

from hivelet.base.values import Json, as_json, digest, plain
from hivelet.errors import HiveletError, Reason, TaskFailed, TimedOut, complaints
from hivelet.protocol.journal import EffectSignature, Failure, JournalEntry, Outcome
from hivelet.protocol.tasks import TaskInput
from hivelet.protocol.transcript import Message
from hivelet.protocol.worker.effects import (
    CallAgent,
    Commit,
    Complete,
    Effect,
    effect_type,
    matches_journal,
)
from hivelet.protocol.worker.link import RESEND, Assignment, OutcomeReply
from hivelet.protocol.worker.requests import SaveMessages
from hivelet.sdk.runtime import branches, failures
from hivelet.sdk.runtime.connection import Link, Released
from hivelet.sdk.runtime.migration import Migration
from hivelet.sdk.runtime.parking import Activity
from hivelet.sdk.runtime.workspace import Workspace, with_folder_of

BEFORE_EFFECT: ContextVar[Callable[[], Awaitable[None]] | None] = ContextVar("hivelet_before_effect", default=None)
"""What to do before an effect that the journal has no answer for."""


def _outline(value: object) -> Json:
    # A step may be handed a client or the context. Such an object counts by its type alone.
    with suppress(TypeError, ValueError):
        return plain(value)
    return type(value).__name__


def _fingerprint(arguments: object) -> str:
    # A retry is another task, and so has another folder.
    return digest(with_folder_of("0" * 32, json.dumps(arguments, default=_outline, skipkeys=True)))


def _asked(task_input: TaskInput) -> Json:
    return task_input.model_dump(mode="json", exclude_defaults=True)


class Journal:
    def __init__(
        self,
        link: Link,
        assignment: Assignment,
        workspace: Workspace,
        activity: Activity,
        abort: Callable[[HiveletError], None],
        migration: Migration | None,
    ) -> None:
        self._migration = migration
        self.entered: dict[str, EffectSignature] = {}
        """The steps that have begun and not ended."""
        self._link = link
        self._lease = assignment.lease
        self._entries = assignment.journal
        self._upgraded = assignment.upgraded
        self._sent: set[str] = set()
        """The digests of the messages that the gateway has had."""
        self._earlier: dict[tuple[str, EffectSignature], deque[JournalEntry]] = {}
        for key, stored in assignment.earlier.items():
            entry = JournalEntry.model_validate_json(with_folder_of(self._lease.task, stored.model_dump_json()))
            self._earlier.setdefault((key.rpartition(".")[0], entry.header), deque()).append(entry)
        self._workspace = workspace
        self._activity = activity
        self._abort = abort
        self._retried: dict[str, list[str]] = {}
        self.updating: defaultdict[object, asyncio.Lock] = defaultdict(asyncio.Lock)
        """One attempt's updates of a key take turns, since each race that one loses adds to the journal."""
        self.asked: dict[str, EffectSignature] = {}
        self.rehearsed: dict[str, EffectSignature] | None = None
        """In a replay that only checks the code: all that the first pass asked for."""

    def recorded(self) -> bool:
        """Whether an earlier attempt got as far as this branch's next effect."""
        return branches.CURRENT.get().coming_key in self._entries

    def everything(self) -> list[EffectSignature]:
        """What this attempt and the earlier ones asked for."""
        return [*(entry.header for entry in self._entries.values()), *self.asked.values()]

    def carry_over(self, earlier: list[str]) -> str:
        """Lets the next step use what these earlier tries finished, and gives its own path."""
        path = f"{branches.CURRENT.get().coming_key}."
        self._retried[path] = earlier[::-1]
        return path

    def _carried(self, key: str, header: EffectSignature) -> Outcome | None:
        for path, earlier in self._retried.items():
            for other in earlier if key.startswith(path) and effect_type(header).reused_by_step_retry else ():
                entry = self._entries.get(other + key.removeprefix(path))
                if entry and entry.header == header and entry.outcome and not entry.outcome.error:
                    return entry.outcome
        # Anywhere in its branch, since mended code may have a line more or less.
        if key not in self._entries and (same := self._earlier.get((key.rpartition(".")[0], header))):
            self._entries[key] = same[0].model_copy(deep=True)
            return same.popleft().outcome
        return None

    def carries_call(self, target: str, task_input: TaskInput) -> bool:
        """Whether this branch's next effect, that call, was finished by an earlier try."""
        header = EffectSignature(kind="call", name=target[:200], digest=_fingerprint(_asked(task_input)))
        return self._carried(branches.CURRENT.get().coming_key, header) is not None

    def _keep(self, key: str, header: EffectSignature, outcome: Outcome) -> None:
        if self._retried:
            self._entries[key] = JournalEntry(header=header, outcome=outcome.model_copy(deep=True))

    async def _look_up(
        self, kind: str, name: str, arguments: object, may_carry: bool = True
    ) -> tuple[str, EffectSignature, Outcome | None]:
        key = branches.CURRENT.get().next_key()
        header = EffectSignature(kind=kind, name=name[:200], digest=_fingerprint(arguments))
        await self._activity.admit(key)
        entry = self._entries.get(key)
        self.asked[key] = header
        if entry and not matches_journal(entry.header, header, upgraded=self._upgraded):
            # The code has strayed from its past, so it does not get to handle this.
            self._abort(entry.header.mismatch(header))
            raise Released
        outcome = entry.outcome if entry else self._carried(key, header) if may_carry else None
        if self._migration and not self._migration.is_done:
            self._migration.found(key, header)
            if outcome is None:
                await self._migration.admit(key, header)
        if outcome is None and self.rehearsed is not None:
            await self._stray(key, header, self.rehearsed.get(key))
        if outcome is None and not effect_type(header).is_bookkeeping and (prepare := BEFORE_EFFECT.get()):
            await prepare()
            await self._activity.admit(key)
        return key, header, outcome.model_copy(deep=True) if outcome and self._retried else outcome

    async def _stray(self, key: str, header: EffectSignature, before: EffectSignature | None) -> None:
        if before == header:
            # The first pass gave this up, and so will this one.
            await asyncio.Future()
        message = f"The replay asked for {header.kind} `{header.name}`, and the first pass did not."
        self._abort(before.mismatch(header) if before else HiveletError(Reason.JOURNAL_MISMATCH, message))
        raise Released

    async def local(self, kind: str, name: str, arguments: object, run: Callable[[], Awaitable[object]]) -> Json:
        """Runs something in this worker, unless an earlier attempt has."""
        key, header, outcome = await self._look_up(kind, name, arguments)
        raised: Exception | None = None
        if outcome is None:
            begun, self.entered[key] = time.monotonic(), header
            with self._activity.effect(key):
                try:
                    with self._activity.scope(f"{key}."):
                        outcome = Outcome(value=as_json(await run(), f"The result of {kind} `{name}`"))
                except (Exception, SystemExit) as error:
                    # asyncio answers a SystemExit by stopping the loop, and with it every other task.
                    raised = error if isinstance(error, Exception) else RuntimeError(f"The code raised {error!r}.")
                    outcome = Outcome(value=failures.partial_of(raised), error=failures.pack(raised))
                if self._migration:
                    await self._migration.move(outcome)
                async with self._workspace.committing() as changed:
                    commit = Commit(
                        lease=self._lease,
                        key=key,
                        header=header,
                        outcome=outcome,
                        changed=changed,
                        seconds=time.monotonic() - begun,
                    )
                    await self._link.request(commit, OutcomeReply)
            del self.entered[key]
            self._keep(key, header, outcome)
        if outcome.error:
            # Never the original, or the first pass could do what no replay can.
            stored = failures.with_partial(
                failures.unpack(outcome.error, None if raised is None else type(raised)), outcome.value
            )
            if kind != "try":
                stored.add_note(f"(in {kind} `{name}`)")
            raise stored from raised
        return outcome.value

    async def save(
        self, turn: str, thread: str | None, first: int, messages: list[Message], failure: Failure | None
    ) -> None:
        save = SaveMessages(
            lease=self._lease, turn=turn, thread=thread, first=first, messages=messages, failure=failure
        )
        if self._migration and not self._migration.is_done:
            self._migration.defer(lambda: self._link.request(save, OutcomeReply))
        else:
            await self._link.request(save, OutcomeReply)

    async def _complete(self, request: Complete, waiting: Callable[[], None]) -> OutcomeReply:
        """Names the messages that it has sent before, so that a loop's traffic grows with its length."""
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
        """Has the gateway do something, unless it has already. `arguments` is what a replay must repeat."""
        key, header, outcome = await self._look_up(effect.model_fields["op"].default, name, arguments, may_carry)
        if outcome is None:
            try:
                request = effect(lease=self._lease, key=key, header=header, **fields)
            except ValidationError as wrong:
                raise HiveletError(
                    Reason.INVALID_INPUT, f"Wrong arguments for `{name}`: {complaints(wrong)}."
                ) from None
            with self._activity.effect(key, outside=not effect.waits_within_run) as waiting:
                if isinstance(request, Complete):
                    outcome = (await self._complete(request, waiting)).outcome
                else:
                    outcome = (await self._link.request(request, OutcomeReply, waiting)).outcome
            self._keep(key, header, outcome)
        if error := outcome.error:
            kind = TaskFailed if effect is CallAgent else TimedOut if error.reason == Reason.TIMEOUT else HiveletError
            raised = kind(error.reason, error.message)
            raise failures.with_partial(raised, outcome.value)
        return outcome

    async def call(self, target: str, task_input: TaskInput, *, index: int | None = None, **options: bool) -> Outcome:
        try:
            return await self.remote(
                CallAgent, target, _asked(task_input), target=target, task_input=task_input, index=index, **options
            )
        except TaskFailed as error:
            name = target if index is None else f"{target}[{index}]"
            named = TaskFailed(error.reason, f"Task `{name}`: {error.message}")
            raise failures.with_partial(named, failures.partial_of(error)) from None
