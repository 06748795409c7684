"""Carries out the tasks of a plan, each as soon as its own dependencies are done."""

import asyncio
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field

from hivelet.base.values import Json, as_json, as_text
from hivelet.errors import TEMPORARY, HiveletError, Reason, TaskFailed
from hivelet.protocol.files import File, check_file_count, clash
from hivelet.protocol.journal import Failure, Outcome
from hivelet.protocol.tasks import TaskInput
from hivelet.protocol.worker.effects import SubmitPlan
from hivelet.resources.spec import graph
from hivelet.resources.spec.plan import PlanTask
from hivelet.resources.spec.references import resolve, structured
from hivelet.sdk.retries import pause
from hivelet.sdk.runtime import branches
from hivelet.sdk.runtime.attempt import Attempt
from hivelet.sdk.runtime.failures import describe, partial_of, with_partial
from hivelet.swarm.plans.inputs import input_of

# Another try is a new task, so it has a new deadline, a new pod, and new replies from its model.
_RETRIED = (
    *TEMPORARY,
    *(Reason.INVALID_OUTPUT, Reason.CHECK_FAILED, Reason.MAX_TOKENS, Reason.TURN_LIMIT),
    *(Reason.DEADLINE_EXCEEDED, Reason.RATE_LIMITED, Reason.SERVER_FAILED),
)
_LONGEST_PAUSE_SECONDS = 60
_UNFINISHED = Failure(reason=Reason.CANCELED, message="The run ended before this item did.")


def in_folders(by_folder: Mapping[str, Mapping[str, File]]) -> dict[str, File]:
    files = {f"{folder}/{path}": file for folder, inside in by_folder.items() for path, file in inside.items()}
    check_file_count(len(files))
    return files


@dataclass
class TaskProgress:
    """Holds how far one task of a plan has come. A task without `forEach` counts as one item."""

    task: PlanTask
    items: list[Outcome | None] = field(default_factory=list)
    """The outcome of each item, once it has one. That of a failed item has an `error`."""
    inputs: dict[int, TaskInput] = field(default_factory=dict)
    outcome: Outcome | None = None
    """What the tasks that depend on this one get. There is none if the task has failed under `onError: fail`."""
    error: HiveletError | None = None
    """The first failure of the task or of an item."""
    used: dict[str, "TaskProgress"] = field(default_factory=dict)
    """The dependencies whose outcomes the task got."""

    @property
    def has_result(self) -> bool:
        """Whether the task, or any of its items, has completed."""
        return any(each and not each.error for each in self.items) or bool(self.outcome and not self.error)

    def so_far(self) -> Outcome:
        """Returns the result and the files, with an error in the place of each item that has not completed."""
        items = [each or Outcome(value=_UNFINISHED.as_result()) for each in self.items]
        if self.task.for_each is None:
            return Outcome(value=items[0].value, files=items[0].files)
        files = in_folders({str(index): each.files for index, each in enumerate(items)})
        return Outcome(value=[each.value for each in items], files=files)

    def shortfall(self) -> str:
        """Returns a sentence on what has failed. The task must have an `error`."""
        assert self.error
        reasons = [each.error.reason for each in self.items if each and each.error]
        items = f"{len(reasons)} of {len(self.items)} items of " if self.task.for_each is not None and reasons else ""
        return f"{items}`{self.task.id}` failed with {' or '.join(dict.fromkeys(reasons)) or self.error.reason}."


class PlanRunner:
    """Runs a plan and the additions to it, and keeps what each task has given."""

    def __init__(self, attempt: Attempt) -> None:
        self._attempt, self._journal = attempt, attempt.journal
        self.tasks: dict[str, TaskProgress] = {}
        """The tasks in the order of the plans. An added task takes the place of a failed one with the same id."""
        self.waiting: dict[str, PlanTask] = {}
        """The tasks that have not started, because a task that they depend on has failed."""

    async def submit(self, plan: list[PlanTask]) -> None:
        """Waits until the gateway has accepted the plan."""
        written = [task.model_dump(mode="json", exclude_defaults=True) for task in plan]
        await self._journal.remote(SubmitPlan, "plan", written, plan=plan)

    async def run(self, plan: list[PlanTask], *, stops: bool, streams: bool) -> None:
        """Runs an accepted plan.

        With `stops`, a failure under `onError: fail` cancels the other tasks and is raised. Otherwise it only keeps
        the tasks that depend on it from starting. With `streams`, the caller gets the text of the last task.
        """
        replaced = {task.id: self.tasks.pop(task.id) for task in plan if task.id in self.tasks}
        self.tasks |= (added := {task.id: TaskProgress(task) for task in plan})
        edges = {task.id: [id for id in task.dependencies() if id in added] for task in plan}
        last = graph.ends(edges) if streams else []

        async def run(id: str, _: object) -> None:
            progress = added[id]
            if all(each in self.tasks and self.tasks[each].outcome for each in progress.task.dependencies()):
                await self._run_task(progress, replaced.get(id), stops=stops, is_last=last == [id])

        await graph.execute(edges, run)
        self.waiting = {id: task for id, task in self.waiting.items() if id not in added}
        for id in (id for id, each in added.items() if not (each.outcome or each.error)):
            self.waiting[id] = self.tasks.pop(id).task
            self.tasks |= {id: replaced[id]} if id in replaced else {}

    def failed(self) -> list[TaskProgress]:
        return [each for each in self.tasks.values() if each.error]

    def failure(self, error: HiveletError) -> Exception:
        """Returns the error, with the results of the tasks that have finished as the run's partial result."""
        results = {id: each.so_far().value for id, each in self.tasks.items() if each.has_result}
        for id in sorted(results, key=lambda id: -len(as_text(results[id]))):
            with suppress(HiveletError):
                as_json(results, "The partial result")
                break
            results[id] = Failure.of(Reason.TOO_LARGE, "The run's result has no room for this one.").as_result()
        return with_partial(error, results or partial_of(error), always=True)

    def edges(self) -> graph.Graph:
        """Returns which tasks' results each result takes account of."""
        outdated = {id: self.outdated(id) for id, each in self.tasks.items() if each.outcome or each.has_result}
        return {id: [name for name in self.tasks[id].used if name not in outdated[id]] for id in outdated}

    def outdated(self, id: str) -> list[str]:
        """Returns the dependencies of a task that have been replaced since it ran, so that it got only their errors."""
        return [name for name, used in self.tasks[id].used.items() if self.tasks.get(name) is not used]

    def values(self) -> dict[str, Json]:
        return {id: (self.tasks[id].outcome or self.tasks[id].so_far()).value for id in self.edges()}

    def files(self) -> dict[str, File]:
        """Returns the run's files. The last task's files keep their names, and each other task's go under its id."""
        edges = self.edges()
        by_task = {id: (self.tasks[id].outcome or self.tasks[id].so_far()).files for id in edges}
        everything = in_folders(by_task)
        if len(last := graph.ends(edges)) != 1:
            return everything
        own = by_task.pop(last[0])
        others = in_folders(by_task)
        return everything if clash(own, others) else {**own, **others}

    async def _run_task(
        self, progress: TaskProgress, replaced: TaskProgress | None, *, stops: bool, is_last: bool
    ) -> None:
        # The orchestrator passes files on by digest and never reads one, so it needs no workspace.
        attempt, task = self._attempt, progress.task
        done = {id: outcome for id in task.dependencies() if (outcome := self.tasks[id].outcome)}
        results, progress.used = {id: each.value for id, each in done.items()}, {id: self.tasks[id] for id in done}
        sources = {**results, "input": attempt.task_input.input}
        files = in_folders({id: outcome.files for id, outcome in done.items()})
        if path := clash(attempt.inputs, files):
            message = f"The run's `inputs/{path}` is in the way of a task's files. Rename the file or the task."
            raise HiveletError(Reason.INVALID_PLAN, message)
        goes_on = task.on_error == "continue"

        def fail(error: HiveletError) -> Outcome:
            progress.error = progress.error or error
            return Outcome(value=(failure := describe(error)).as_result(), error=failure)

        async def run_item(index: int, item: Mapping[str, Json]) -> None:
            try:
                task_input = progress.inputs.get(index) or build(index, item)
                kept = replaced and replaced.inputs.get(index) == task_input and replaced.items[index]
                if not kept or kept.error:
                    kept = await self._tries(task, task_input, index, is_last and not (task.retries or goes_on))
                progress.items[index] = kept
            except HiveletError as error:
                progress.items[index] = fail(error)
                if stops and not goes_on:
                    raise

        def build(index: int, item: Mapping[str, Json]) -> TaskInput:
            try:
                given = input_of(attempt, task, {**sources, **item}, results)
            except HiveletError as error:
                raise HiveletError(error.reason, f"Task `{task.id}`: {error.message}") from None
            progress.inputs[index] = TaskInput(input=given, files={**attempt.task_input.files, **files})
            return progress.inputs[index]

        try:
            items = _items(task, sources)
            # Under `onError: fail`, no item starts unless each has its input.
            for index, item in enumerate([] if goes_on else items):
                build(index, item)
        except HiveletError as error:
            value = fail(error).value
            if stops and not goes_on:
                raise
            progress.inputs, progress.outcome = {}, Outcome(value=value) if goes_on else None
            return
        progress.items = [None] * len(items)
        if task.for_each is None:
            await run_item(0, {})
        else:
            await graph.all_or_nothing([asyncio.create_task(run_item(*each)) for each in enumerate(items)])
        # Which item failed first depends on timing, and a replay must give the same prompts.
        if task.for_each is not None and (first := next((e.error for e in progress.items if e and e.error), None)):
            progress.error = HiveletError(first.reason, first.message)
        progress.outcome = progress.so_far() if goes_on or not progress.error else None

    async def _tries(self, task: PlanTask, task_input: TaskInput, index: int, streams: bool) -> Outcome:
        options: Json = {"stream": streams} if task.for_each is None else {"index": index}
        keys, earlier = list[str](), ""
        while True:
            key = branches.CURRENT.get().coming_key
            try:
                return await self._journal.call(task.id, task_input, planned=True, failed_tries=[*keys], **options)
            except HiveletError as error:
                if len(keys) == (task.retries or 0) or error.reason not in _RETRIED:
                    # What kept the last try from starting, such as the budget, must not hide why the others failed.
                    if earlier and error.reason not in (*_RETRIED, Reason.OUTCOME_UNKNOWN):
                        raise TaskFailed(error.reason, f"{error.message} The try before: {earlier}") from None
                    raise
                earlier = str(error)
            await pause(self._attempt, min(2 ** len(keys), _LONGEST_PAUSE_SECONDS))
            keys.append(key)


def _items(task: PlanTask, sources: Mapping[str, Json]) -> list[dict[str, Json]]:
    """Returns what each item adds to the sources of references."""
    if task.for_each is None:
        return [{}]
    try:
        if isinstance(items := structured(resolve(task.for_each, sources)), list):
            return [{"item": item} for item in items]
        raise HiveletError(Reason.INVALID_INPUT, f"`forEach` needs a list, and got: {as_text(items)[:100]}")
    except HiveletError as error:
        raise HiveletError(error.reason, f"Task `{task.id}`: {error.message}") from None
