"""Builds a new run that replaces one that did not complete, and reuses the work that the old run finished."""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace

from hivelet.base.json import verbatim
from hivelet.base.pacing import yield_if_slow
from hivelet.errors import HiveletError, Reason
from hivelet.gateway.core.records.runs import RunView, TaskView
from hivelet.gateway.core.records.tasks import NextTry, Retry, TaskState
from hivelet.gateway.core.stores.runs import RunStore
from hivelet.gateway.core.stores.tasks import TaskStore
from hivelet.gateway.core.submissions import Submission
from hivelet.gateway.features.history.carried import CarriedWork, finished_calls
from hivelet.gateway.features.history.retry_risks import risks_of
from hivelet.gateway.features.history.store import HistoryStore, StoredTask
from hivelet.guardian.grants import CallerInfo
from hivelet.protocol.history import Risk
from hivelet.protocol.tasks import CarriedJournal, TaskConfig, TaskInput
from hivelet.protocol.worker.effects import Wait, effect_type
from hivelet.resources.spec.webhooks import WEBHOOK_CALLER


class UnconfirmedRisks(HiveletError):
    """Reports that a retry has risks which the caller has not confirmed yet."""

    def __init__(self, risks: list[Risk]) -> None:
        super().__init__(Reason.OUTCOME_UNKNOWN, " ".join(each.text for each in risks))
        self.risks = risks


async def _as_stored(journals: Mapping[str, CarriedJournal]) -> dict[str, str]:
    stored = {}
    for path, each in journals.items():
        stored[path] = verbatim.joined(each.model_dump_json(exclude_defaults=True).encode()).decode()
        await yield_if_slow()
    return stored


def _without_failed_tries(stored: StoredTask, children: list[TaskView], by_id: Mapping[str, TaskView]) -> StoredTask:
    """Puts the last try of each of a plan's tasks in the place of the earlier ones, whose work it has taken over."""
    journal, matches = dict(stored.journal), dict(stored.matches)
    for child in children:
        if child.failed_try and child.key and (key := by_id[child.failed_try].key):
            journal.pop(key, None)
            if key in matches:
                matches[child.key] = matches.pop(key)
    return replace(stored, journal=journal, matches=matches)


def _place_in_events(task: TaskView, stored: StoredTask) -> str:
    """Returns the task's id, unless a retry could not tell which events the task has already received."""
    outcomes = (each.outcome for each in stored.journal.values() if effect_type(each.header) is Wait)
    return task.id if stored.has_cursors or not any(each and each.value for each in outcomes) else ""


class RunRetries:
    """Builds the submission of a retry from what the first run has stored."""

    def __init__(self, history: HistoryStore, runs: RunStore, tasks: TaskStore) -> None:
        self._history = history
        self._runs = runs
        self._tasks = tasks

    async def submission(
        self, tenant: str, view: RunView, id: str, caller: CallerInfo, confirmed: Collection[str] = ()
    ) -> Submission:
        """Returns the submission that retries a run.

        `view` must include the run's tasks. Raises `UnconfirmedRisks` if the retry has a risk whose id is not in
        `confirmed`. Submitting the result does nothing if the run already has a retry by then.
        """
        if view.state is TaskState.COMPLETED or view.open:
            completed = view.state is TaskState.COMPLETED
            fix = "This one has completed. Start a new run." if completed else "Wait until it ends, or cancel it."
            raise HiveletError(Reason.INVALID_INPUT, f"Only a failed, rejected or canceled run can be retried. {fix}")
        _, task_input = await self._runs.first_message(tenant, view.id)
        if task_input.event or task_input.measure:
            fix = "Use `hivelet events replay`." if task_input.event else "It resumes by itself."
            raise HiveletError(
                Reason.INVALID_INPUT, f"This run is {'an event' if task_input.event else 'a measurement'}. {fix}"
            )
        if view.state is TaskState.REJECTED and not view.title:
            raise HiveletError(
                Reason.INVALID_INPUT, "A rule denied this run, so its input was not stored. Send the request again."
            )
        # A user and a conversation belong to one caller, so only the same caller's retry may use them.
        same_caller, task_config = caller.name == view.caller, await self._tasks.task_config(tenant, view.id)
        if task_config.origin.dry or task_config.origin.model or task_input.is_judging:
            # A retry would use the manifest's models and the real tools.
            raise HiveletError(Reason.INVALID_INPUT, "This run is an evaluation's. Run `hivelet eval` again.")
        # A webhook's run has no user, and its sender cannot retry it. Its payload gets no user's memories now either.
        if from_webhook := view.caller.startswith(WEBHOOK_CALLER):
            caller = caller.model_copy(update={"anonymous": True})
        personal = not from_webhook and await self._is_personal(tenant, view, task_input, task_config)
        if personal and not same_caller:
            message = f"This run read the conversation, answers or memories of `{view.caller}`, who alone may retry it."
            raise HiveletError(Reason.DENIED, message)
        carried_journals, risks = await self._carry(tenant, view, view.tasks[0], "")
        if unconfirmed := [each for each in risks if each.id not in confirmed]:
            raise UnconfirmedRisks(unconfirmed)
        files = [file for each in carried_journals.values() for file in each.workspace.values() if file]
        outcomes = (
            entry.outcome for each in carried_journals.values() for entry in each.journal.values() if entry.outcome
        )
        files += [file for outcome in outcomes for file in outcome.files.values()]
        stored = await _as_stored(carried_journals)
        inputs = await self._runs.inputs(tenant, view.id)
        return Submission(
            id,
            view.target,
            caller.model_copy(update={"user": task_config.origin.user, "anonymous": task_config.origin.anonymous})
            if same_caller
            else caller,
            task_input.input,
            view.context if same_caller and view.context != view.id else "",
            plan=task_input.plan,
            entry=task_input.entry,
            tainted=any(task.tainted for task in view.tasks),
            stream=True,
            chat=task_config.chat,
            resent_files=task_config.resent_files,
            retry=Retry(view.id, inputs, stored, finished_calls(carried_journals), files, personal),
        )

    async def next_try(self, tenant: str, run: str, tries: Sequence[str], key: str) -> NextTry | None:
        """Returns what a plan's task at the journal key `key` reuses from its failed `tries`, if any of them started.

        A try without side effects leaves nothing, so that the model or the program starts afresh. Raises
        `OutcomeUnknown` if another try could repeat a call, since nobody is there to confirm that.
        """
        view = await self._runs.view(tenant, run, tasks=True)
        failed = next((task for task in reversed(view.tasks if view else []) if task.id in tries), None)
        if not (view and failed and failed.parent):
            return None
        # No key of a journal ends in `-`, so no other task has this path.
        path = failed.path_below(view.paths(any_root=True)[failed.parent], earlier_key := f"{key}-")
        journals, risks = await self._carry(tenant, view, failed, path)
        if risks:
            message = f"{failed.reason}: {failed.why} It was not tried again. {' '.join(each.text for each in risks)}"
            raise HiveletError(Reason.OUTCOME_UNKNOWN, message)
        if not (path in journals and journals[path].side_effects()):
            return NextTry(failed.id)
        own = {each: journal for each, journal in journals.items() if f"{each}/".startswith(f"{path}/")}
        return NextTry(failed.id, earlier_key, await _as_stored(own))

    async def _carry(
        self, tenant: str, view: RunView, top: TaskView, top_path: str
    ) -> tuple[dict[str, CarriedJournal], list[Risk]]:
        """Returns the journals that a retry of the task `top` starts with, by each task's path, and its risks."""
        before, old_paths = await self._history.carried_journals(tenant, view.id), view.paths(any_root=True)
        by_id, repeated = {task.id: task for task in view.tasks}, {task.failed_try for task in view.tasks}
        children = defaultdict[str | None, list[TaskView]](list)
        for task in view.tasks:
            if task.key and (task.attempts or task.failed_try):
                children[task.parent].append(task)
        journals, risks = dict(before), list[Risk]()

        async def carry(task: TaskView, path: str, is_reused: bool) -> tuple[set[str], set[str]]:
            """Carries a task and its descendants. With `is_reused`, the parent's journal has the task's result.

            Returns their calls with side effects, and those among them that were carried in and not reused.
            """
            stored = _without_failed_tries(await self._history.task(tenant, task.id), children[task.id], by_id)
            task_config = await self._tasks.task_config(tenant, task.id)
            carried, identity = before.get(old_paths[task.id]), CarriedJournal.identity(task.pool, stored.task_input)
            if not (carried and carried.task == identity):
                carried = CarriedJournal(task=identity, unfinished={})
            function = CarriedJournal.function_id(task.pool, stored.task_input)
            work = CarriedWork(carried.model_copy(update={"function": function}), stored, task_config)
            unreused = work.unreused()
            if task.state is not TaskState.COMPLETED:
                risks.extend(risks_of(task, stored, task_config))
            for child in (each for each in children[task.id] if each.id not in repeated):
                assert child.key
                # A request's handler may complete after the request has timed out, and is then run again.
                has_result = bool((entry := stored.journal.get(child.key)) and entry.is_finished)
                calls, left_over = await carry(child, child.path_below(path, work.key_of(child.key)), has_result)
                work.add_child(child.key, calls)
                unreused |= left_over
                if has_result:
                    work.add_left_over(left_over)
            journal = work.journal()
            journals.pop(path, None)
            if not is_reused:
                continues = _place_in_events(task, stored) if task.attempts else carried.continues
                journals[path] = journal.model_copy(update={"continues": continues})
            return {each for found in journal.side_effects(steps=False).values() for each in found}, unreused

        if top.attempts or top.failed_try:
            await carry(top, top_path, is_reused=False)
        return journals, risks

    async def _is_personal(self, tenant: str, view: RunView, task_input: TaskInput, task_config: TaskConfig) -> bool:
        """Returns whether any task of the run has read its caller's memories, session values or conversation.

        A completed task counts too, because what it read may be in its result, its files, its events or working memory.
        """
        history = self._history
        if (task_config.chat and task_input.input.get("history")) or (
            view.retry_of and await history.carried_personal_data(tenant, view.id)
        ):
            return True
        if await history.had_earlier_files(tenant, view.id):
            return True
        has_values = task_config.conversation and task_config.conversation.follows
        for task in view.tasks:
            for key, header in (await history.headers(tenant, task.id)).items():
                if effect_type(header).reads_user_data or (has_values and header.kind == "a2a"):
                    return True
                # The journal does not distinguish a session's value from one in working memory, so both count. A value
                # that did not exist has no version.
                read = has_values and header.kind == "read" and await history.answer(tenant, task.id, key)
                if read and read.value and read.value[1]:
                    return True
        return False
