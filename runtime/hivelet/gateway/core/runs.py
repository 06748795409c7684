"""Starts, reads, follows and cancels runs on behalf of callers."""

import asyncio
import math
import uuid
from collections.abc import AsyncGenerator, AsyncIterable, AsyncIterator, Callable, Sequence
from contextlib import AbstractContextManager, ExitStack, suppress
from dataclasses import replace

from hivelet import limits
from hivelet.base.audit_log import log_decision
from hivelet.base.pacing import yield_if_slow
from hivelet.base.values import check_json
from hivelet.errors import HiveletError, Reason
from hivelet.gateway.core.engine import Engine
from hivelet.gateway.core.facts import failure, request_facts, target_facts
from hivelet.gateway.core.files import files_of
from hivelet.gateway.core.new_tasks import new_task
from hivelet.gateway.core.records.conversations import Conversation
from hivelet.gateway.core.records.drafts import DraftReader
from hivelet.gateway.core.records.questions import Question
from hivelet.gateway.core.records.runs import LogEntry, RunSummary, RunView
from hivelet.gateway.core.stores.runs import OutdatedCatalog
from hivelet.gateway.core.submissions import NEVER, Submission, check_inputs
from hivelet.gateway.core.waiters import RunWaiter
from hivelet.gateway.storage.pubsub import Watch
from hivelet.guardian.audit import AuditRecord
from hivelet.guardian.decisions import Actor, confined_refuse_plan, suspended
from hivelet.guardian.facts import CallerFacts, Facts, RunFacts
from hivelet.guardian.grants import CallerInfo
from hivelet.guardian.verdicts import Verdict
from hivelet.protocol.files import File, split_upload
from hivelet.protocol.journal import Outcome
from hivelet.protocol.tasks import ConversationRef, TaskInput
from hivelet.resources.catalog import Catalog

_STOPPING_SECONDS = 5


def unknown_run() -> HiveletError:
    return HiveletError(Reason.NOT_FOUND, "There is no such run, or it has expired.")


async def judge_run(
    engine: Engine, catalog: Catalog, id: str, target: str, task_input: TaskInput, by: CallerInfo, tainted: bool
) -> tuple[Facts, Verdict]:
    """Returns the facts about a new run, and the guardian's verdict on whether it may start."""
    facts = Facts.model_validate(
        {
            "action": "run",
            "agent": target,
            "caller": CallerFacts(name=by.name, groups=by.groups),
            "run": RunFacts(id=id, namespace=catalog.namespace, user=by.user, tainted=tainted),
            "object": target_facts(catalog, target, task_input),
            **request_facts(task_input),
        }
    )
    return facts, suspended(target) if catalog.suspended(target) else await engine.catalogs.policy(
        catalog
    ).confined_judge(facts)


class Runs:
    """Serves the runs of one namespace."""

    def __init__(self, engine: Engine, catalog: Catalog) -> None:
        self._engine = engine
        self._catalog = catalog
        self._tenant = catalog.tenant

    def waiter(self) -> RunWaiter:
        """Returns a context manager to pass to both `submit` and `until_halted`, which saves them round trips."""
        return RunWaiter(self._engine.waiters, self._engine.pubsub)

    async def submit(self, submission: Submission, waiter: RunWaiter | None = None) -> None:
        """Starts a run. A run that the guardian denies is stored too, in the state `rejected`."""
        catalogs = self._engine.catalogs
        if waiter is not None:
            waiter.begin(self._tenant, submission.id)
        try:
            is_new = await self._submit(submission, catalogs.version_of(self._catalog))
        except OutdatedCatalog:
            newest = await catalogs.get(self._catalog.namespace)
            current = self if newest.tenant != self._tenant else Runs(self._engine, newest)
            is_new = await current._submit(submission, None)
        if waiter is not None:
            waiter.is_new = is_new

    async def _submit(self, submission: Submission, catalog_version: str | None) -> bool:
        engine, catalog, id, name = self._engine, self._catalog, submission.id, submission.target
        pool = catalog.entry_pool(name)
        check_inputs(
            dict.fromkeys(submission.uploads, 0) | {path: len(each) for path, each in submission.files.items()}
        )
        await yield_if_slow()
        input = check_json(submission.input, "The input", Reason.INVALID_INPUT)
        task_input = TaskInput(
            input=input,
            plan=submission.plan,
            entry=submission.entry,
            event=submission.event,
            measure=submission.measure,
            recorded=list(submission.recorded),
            is_judging=submission.is_judging,
        )
        root = new_task(catalog, pool, id, name, task_input, submission.caller, None)
        facts, verdict = await judge_run(engine, catalog, id, name, task_input, submission.caller, submission.tainted)
        await self._check_rate(facts)
        if task_input.plan and verdict.outcome != "deny":
            actor = Actor(name, root.task_config.grant, submission.caller, facts.run, root.budget.tasks or 0, 0)
            verdict = await confined_refuse_plan(task_input.plan, actor) or verdict
        question = Question.of(facts, verdict, id) if verdict.outcome == "ask" else None
        root = replace(root, tainted=root.tainted or submission.tainted, stream_owner=id if submission.stream else None)
        conversation = self._conversation(submission)
        reference = conversation and ConversationRef(
            context=conversation.id, key=conversation.key, follows=bool(submission.context)
        )
        chat = {"conversation": reference, "chat": submission.chat, "resent_files": list(submission.resent_files)}
        root = replace(root, task_config=root.task_config.model_copy(update=chat))
        if rejected := verdict.outcome == "deny":
            # A denied run's input is dropped. Only its event is kept, because that becomes a dead letter.
            root = replace(root, task_input=TaskInput(event=task_input.event), rejection=failure(verdict))
        return await engine.runs.submit(
            catalog.tenant,
            root,
            {} if rejected else await self._stage(submission),
            submission.context or id,
            engine.config.retention_seconds,
            engine.config.queued_tasks,
            question.asked if question else AuditRecord.of(facts, verdict, id),
            question=question,
            message=submission.message,
            push=submission.push,
            conversation=conversation,
            retry=None if rejected else submission.retry,
            once=submission.once,
            catalog_version=catalog_version,
        )

    async def _stage(self, submission: Submission) -> dict[str, File]:
        store, tenant, run = self._engine.files, self._tenant, submission.id
        files = await files_of(submission.files)
        if files:
            await store.stage(tenant, run, submission.files.values())
        # A message that is sent again may come after its uploads have expired.
        if submission.uploads and not await self.find(run):
            files |= {path: await store.uploaded(tenant, id) for path, id in submission.uploads.items()}
            if sum(file.size for file in files.values()) > store.run_bytes:
                raise store.run_limit_error()
            for path, id in submission.uploads.items():
                staged, _ = split_upload(id)
                await store.copy_to_run(tenant, staged, [files[path]], run)
        if retry := submission.retry:
            files |= retry.inputs
            await store.copy_to_run(tenant, retry.of, [*files.values(), *retry.files], run)
        return files

    def _conversation(self, submission: Submission) -> Conversation | None:
        if not submission.chat or submission.brings_history:
            return None
        return Conversation(
            caller=submission.caller.name,
            user=submission.caller.user,
            agent=submission.target,
            id=submission.context or submission.id,
            idle_seconds=max(self._engine.config.retention_seconds, submission.is_kept * limits.CHAT_SECONDS),
            is_named=bool(submission.context),
            is_kept=submission.is_kept,
        )

    async def receive(self, target: str, caller: CallerInfo, stream: AsyncIterable[bytes]) -> str:
        """Stores an upload for a future run, and returns its id. It counts as a run for the namespace's rate limit."""
        self._catalog.find(target)
        run = RunFacts(id=uuid.uuid4().hex, namespace=self._catalog.namespace)
        await self._check_rate(Facts(action="run", agent=target, caller=CallerFacts(name=caller.name), run=run))
        return await self._engine.files.receive(self._tenant, stream)

    async def _check_rate(self, facts: Facts) -> None:
        most = self._engine.catalogs.policy(self._catalog).limits.runs_per_minute
        if most and (seconds := await self._engine.budgets.count_run(self._tenant, facts.run.id, most)):
            message = f"The namespace may start {most} runs a minute. Try again in {math.ceil(seconds)} s."
            # The denial is logged but not stored, because a flood of them would push out the other audit records.
            log_decision(AuditRecord.of(facts, Verdict.deny(message, Reason.RATE_LIMITED, "rate")))
            raise HiveletError(Reason.RATE_LIMITED, message)

    async def find(self, run: str, *, tasks: bool = False) -> RunView | None:
        return await self._engine.runs.view(self._tenant, run, tasks=tasks)

    async def draft(self, view: RunView, reader: DraftReader) -> str:
        """Returns the text that the run's model has written so far, and moves the reader past it."""
        text, entries = "", await self._engine.runs.updates(self._tenant, view.id, 0, view.logged)
        with self._engine.drafts.following(self._tenant, view.id, Watch()) as live:
            for update in reader.read(entries, view.logged, view.ended_drafts, live.get(view.id)):
                if update.task == view.id and update.kind in ("draft", "token"):
                    text = update.text if update.kind == "draft" else text + update.text
        return text

    async def view(self, run: str, *, tasks: bool = False) -> RunView:
        if view := await self.find(run, tasks=tasks):
            return view
        raise unknown_run()

    async def until_halted(self, run: str, waiter: RunWaiter | None = None) -> RunView:
        """Waits until the run has ended or is waiting for a person, and returns it."""
        if waiter is not None and waiter.is_new:
            await waiter.watch.changed()
            if waiter.ended:
                return waiter.ended
        with self._engine.pubsub.watch(self._tenant, f"halt:{run}") as watch:
            while not (view := await self.view(run)).halted:
                await watch.changed()
        return view

    async def follow(
        self, run: str, *, tasks: bool = False, after: int = 0, drafts: DraftReader | None = None
    ) -> AsyncGenerator[tuple[list[LogEntry], RunView]]:
        """Yields the run with its new log entries, first at once and then on each change, until all its tasks end.

        With `drafts`, the entries also have the run's text while a model writes it. Redis is not read for those, so
        they come with the same view as before.
        """
        engine, view = self._engine, None
        with ExitStack() as stack:
            watch = stack.enter_context(self.watch(run))
            live = stack.enter_context(engine.drafts.following(self._tenant, run, watch)) if drafts else {}
            while True:
                has_changed, entries = view is None, list[LogEntry]()
                if view is None or await watch.changed():
                    if (found := await engine.runs.view_and_log(self._tenant, run, after, tasks=tasks)) is None:
                        raise unknown_run()
                    if view is None or found[0].logged != after:
                        (view, entries), after = found, found[0].logged
                        has_changed = True
                    elif not found[0].open:
                        return
                news = drafts.read(entries, after, view.ended_drafts, live.get(run)) if drafts else entries
                if has_changed or news:
                    yield news, view
                if not view.open:
                    return

    async def list_page(
        self, target: str, caller: str, wanted: Callable[[RunSummary], bool] | None, before: int | None, size: int
    ) -> tuple[list[RunSummary], bool, int]:
        """Returns a page of a caller's runs (the last changed first), whether there are more, and the total."""
        pool, before = self._catalog.entry_pool(target), before or NEVER
        page: list[RunSummary] = []
        # With a filter, the total can be counted only by reading every run from the start.
        start: int | None = NEVER if wanted else before
        total = 0
        while start is not None and (wanted or len(page) <= size):
            rows, start, count = await self._engine.runs.by_caller(self._tenant, pool, caller, start)
            rows = list(filter(wanted, rows))
            page += [row for row in rows if row.place < before][: size + 1 - len(page)]
            total = total + len(rows) if wanted else count
        return page[:size], len(page) > size, total

    async def files(self, view: RunView) -> dict[str, bytes]:
        return await self._engine.files.contents(self._tenant, view.id, view.files)

    async def small_files(self, view: RunView, room: int = limits.INPUT_FILES_BYTES) -> dict[str, bytes]:
        """Returns the contents of as many of the run's output files as fit into `room` bytes."""
        small = {}
        for path, file in view.files.items():
            if file.size <= min(room, limits.FILE_BYTES):
                small[path], room = file, room - file.size
        return await self._engine.files.contents(self._tenant, view.id, small)

    async def cancel(self, run: str, by: str) -> None:
        await self.cancel_all([run], by)

    async def cancel_all(self, runs: Sequence[str], by: str) -> None:
        """Cancels the runs, and waits a few seconds for their code to stop.

        A run whose code is slower stays running.
        """
        for run in runs:
            await self.begin_cancel(run, by)
        await self.until_stopped(runs)

    async def until_stopped(self, runs: Sequence[str]) -> None:
        """Waits until all the runs' tasks have ended, but for a few seconds at most."""
        with suppress(TimeoutError):
            async with asyncio.timeout(_STOPPING_SECONDS):
                for run in runs:
                    with self.watch(run) as watch:
                        while (view := await self.find(run)) and view.open:
                            await watch.changed()

    async def begin_cancel(self, run: str, by: str) -> None:
        view = await self.view(run)
        record = AuditRecord(
            namespace=self._catalog.namespace,
            run=run,
            task=run,
            caller=view.caller,
            agent=view.target,
            action="cancel",
            outcome="refuse",
            reason=Reason.CANCELED,
            by=[by],
        )
        canceled = Outcome.failed(Reason.CANCELED, "The run was canceled.")
        await self._engine.runs.cancel(self._tenant, run, canceled, record)

    async def unfinished(self) -> list[str]:
        return await self._engine.runs.unfinished(self._tenant)

    async def first_message(self, run: str) -> tuple[str, TaskInput]:
        """Returns the id of the message that started a run, and what that message asked."""
        return await self._engine.runs.first_message(self._tenant, run)

    async def inputs(self, run: str) -> dict[str, File]:
        """Returns the files that a run was started with, by their paths."""
        return await self._engine.runs.inputs(self._tenant, run)

    async def log(self, view: RunView, after: int) -> list[LogEntry]:
        """Returns the entries of a run's log from number `after` up to the moment of the view."""
        return await self._engine.runs.updates(self._tenant, view.id, after, view.logged)

    def watch(self, run: str) -> AbstractContextManager[Watch]:
        """Returns a watch that wakes whenever the run's log grows."""
        return self._engine.pubsub.watch(self._tenant, f"log:{run}")

    @property
    def max_file_bytes(self) -> int:
        """Returns the size of the largest file that a run can have."""
        return self._engine.files.file_bytes

    async def read_file(self, run: str, path: str, file: File) -> AsyncIterator[bytes]:
        """Yields one of a run's files, a part at a time."""
        async for _, content in self._engine.files.read(self._tenant, run, {path: file}):
            yield content

    async def judge_again(self, question: Question) -> Verdict:
        """Checks a run that waited for approval against the current rules."""
        tasks, run = self._engine.tasks, question.asked.run
        caller = (await tasks.task_config(self._tenant, run)).origin
        task_input = await tasks.task_input(self._tenant, run)
        return (
            await judge_run(
                self._engine, self._catalog, run, question.target, task_input, caller, question.asked.tainted
            )
        )[1]

    async def expect_resend(self, request: str, run: str) -> None:
        """Notes which run a request started, for a client that may send it again before it has an answer."""
        await self._engine.runs.expect_resend(self._tenant, request, run)

    async def started_by(self, request: str) -> str | None:
        """Returns the run that an earlier try of this request started, if there was one."""
        return await self._engine.runs.resent(self._tenant, request)

    async def mark_answered(self, request: str) -> None:
        """Lets the note from `expect_resend` expire soon."""
        await self._engine.runs.answered(self._tenant, request)
