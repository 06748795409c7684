"""Works on a goal in rounds. After each, the planner sees the results so far, and may add tasks."""

from typing import Any

from pydantic import BaseModel, TypeAdapter, ValidationError

from hivelet.base.values import Json, as_json, as_text
from hivelet.errors import HiveletError, Reason, error_summary
from hivelet.protocol.journal import Outcome
from hivelet.protocol.tasks import TaskInput
from hivelet.protocol.worker.effects import DENIED_CALL, ListPlanCalls, Progress
from hivelet.resources.spec import graph
from hivelet.resources.spec.plan import NOT_DONE, Plan, PlanTask
from hivelet.sdk.context import Context
from hivelet.sdk.runtime.attempt import Attempt
from hivelet.sdk.runtime.failures import describe
from hivelet.swarm.plans.inputs import with_context
from hivelet.swarm.plans.runner import PlanRunner, TaskProgress, in_folders

_PLAN: TypeAdapter[list[PlanTask]] = TypeAdapter(Plan)
_SUMMING_UP = "You get a goal, and the results of the tasks that were done for it. Answer the goal from them."
# Planning again after one of these would look for a way around a refusal, or could repeat an effect.
_FINAL = (Reason.DENIED, Reason.MODEL_REFUSED, Reason.OUTCOME_UNKNOWN, Reason.SUSPENDED)
_GAP_CHARACTERS = 300


class _Review(BaseModel, defer_build=True):
    """Holds the built-in planner's answer after a round. A user's planner gives only the tasks."""

    tasks: Any
    done: bool = False
    """Whether the results are enough to answer the goal, even if a task has failed."""
    missing: str = ""
    redone: dict[str, str] = {}
    """The finished tasks whose results were not good enough, each with the added task that does its work again."""


def _line(text: str) -> str:
    words = " ".join(text.split())
    return words if len(words) <= _GAP_CHARACTERS else f"{words[:_GAP_CHARACTERS]}..."


def _gap(progress: TaskProgress) -> str:
    assert progress.error
    work = f"{_line(progress.task.instruction)} " if progress.task.instruction else ""
    return (
        f"{work}({progress.shortfall()} {_line(progress.error.message.partition('`: ')[2] or progress.error.message)})"
    )


class Rounds:
    """Gets a plan for the request, runs it, and asks for more until the goal is met or the rounds are used up."""

    def __init__(self, attempt: Attempt) -> None:
        self._attempt, self._grant, self._runner = attempt, attempt.task_config.grant, PlanRunner(attempt)
        self._planner = self._grant.planner or ""
        self._is_built_in = "/" in self._planner
        self._missing: list[str] = []
        """What the planner still wanted when the work ended."""
        self._redone: dict[str, str] = {}

    async def answer(self) -> Outcome:
        runner, most = self._runner, self._grant.rounds
        plan = self._valid(await self._ask({}))
        await runner.submit(plan)
        try:
            for number in range(1, most + 1):
                await runner.run(plan, stops=most == 1, streams=most == 1)
                ended = number == most or any(each.error.reason in _FINAL for each in runner.failed() if each.error)
                fatal = next(
                    (each.error for task in plan if (each := runner.tasks.get(task.id)) and not each.outcome), None
                )
                if number > 1 and fatal and fatal.reason == Reason.BUDGET_EXCEEDED:
                    # The budget has ended an addition halfway, which must not cost the answer of the earlier rounds.
                    ended, fatal = True, None
                plan, is_accepted = ([], False) if ended else await self._next_round(number + 1)
                if not plan:
                    break
            errors = [each.error for each in runner.failed()]
            if not any(each.has_result for each in runner.tasks.values()):
                fatal, is_accepted = fatal or errors[0], False
            if fatal and not is_accepted:
                raise fatal
            return Outcome(
                value=as_json(await self._value(has_added=number > 1), "The plan's result"), files=runner.files()
            )
        except HiveletError as error:
            raise runner.failure(error) from None

    async def _ask(self, more: dict[str, Json], **files: Any) -> Json:
        attempt, given = self._attempt, self._attempt.task_input.input
        request = {
            "text": as_text(given.get("text", "")),
            "input": {key: value for key, value in given.items() if key != "text"},
            "instructions": attempt.task_config.instructions,
            "agents": attempt.task_config.peers,
            "zombieTools": self._grant.zombie_tools,
            "files": sorted({*attempt.inputs, *attempt.earlier_inputs}),
        }
        return (await attempt.journal.call(self._planner, TaskInput(input=request | more, **files))).value

    def _valid(self, written: Json) -> list[PlanTask]:
        try:
            return _PLAN.validate_python(written)
        except ValidationError as error:
            message = f"`{self._planner}` must return a list of plan tasks: {error_summary(error)}."
            raise HiveletError(Reason.INVALID_PLAN, message) from None

    async def _review(self, number: int) -> _Review:
        """Shows the planner what each task gave, which files it left, and which tools it really called."""
        tasks = self._runner.tasks
        states = {id: bool(each.error) for id, each in tasks.items()}
        calls = (await self._attempt.journal.remote(ListPlanCalls, "calls", (number, states))).value
        if any(call.endswith(DENIED_CALL) for own in calls.values() for call in own):
            return _Review(tasks=[])
        outcomes = {id: each.so_far() if each.items else each.outcome or Outcome() for id, each in tasks.items()}
        results = [
            {
                "task": each.task.plain(),
                "result": outcomes[id].value if each.has_result else None,
                "error": each.error and describe(each.error).as_result()["error"],
                "files": {f"inputs/{id}/{path}": file.size for path, file in outcomes[id].files.items()},
                "calls": calls.get(id, {}),
                "outdated": self._runner.outdated(id),
            }
            for id, each in tasks.items()
        ]
        files = in_folders({id: each.files for id, each in outcomes.items()})
        waiting = [task.plain() for task in self._runner.waiting.values()]
        more = {"superseded": self._superseded()} if self._is_built_in else {}
        reply = await self._ask({"round": number, "results": results, "waiting": waiting, **more}, files=files)
        return _Review.model_validate(reply) if self._is_built_in else _Review(tasks=reply)

    async def _next_round(self, number: int) -> tuple[list[PlanTask], bool]:
        """Returns the accepted tasks of the next round, if any, and whether the planner is content with the results.

        Whatever goes wrong here, the results so far still stand.
        """
        journal, review = self._attempt.journal, None
        try:
            review = await self._review(number)
            if plan := self._new_tasks(self._valid(review.tasks) if review.tasks else []):
                await self._runner.submit(plan)
        except HiveletError as error:
            if review is None:
                await journal.note(f"The planner could not look at the results. {_line(str(error))}")
            else:
                wanted = _line(review.missing) or "The planner wanted more tasks."
                self._missing.append(f"{wanted} (No more tasks could start. {_line(str(error))})")
            return [], False
        if plan:
            ids, self._redone = ", ".join(task.id for task in plan), self._redone | review.redone
            await journal.remote(
                Progress, "progress", None, text=f"Round {number} adds {ids}. {review.missing}".strip()
            )
        elif review.missing and not review.done:
            self._missing.append(_line(review.missing))
        return plan, review.done

    def _superseded(self) -> list[str]:
        """Returns the finished tasks whose work a later task has done again."""
        tasks = self._runner.tasks
        return [old for old, new in self._redone.items() if new in tasks and not tasks[new].error]

    def _new_tasks(self, plan: list[PlanTask]) -> list[PlanTask]:
        """Returns the tasks to run: those of the plan that have not finished, and the waiting ones that now can."""
        finished = {id: each.task for id, each in self._runner.tasks.items() if not each.error}
        if other := next((task.id for task in plan if finished.get(task.id, task) != task), None):
            raise HiveletError(Reason.INVALID_PLAN, f"Task `{other}` has finished. A new task needs another id.")
        usable = {*(task.id for task in plan), *(id for id, each in self._runner.tasks.items() if each.outcome)}
        waiting = {id: task for id, task in self._runner.waiting.items() if id not in usable}
        while ready := next((task for task in waiting.values() if usable.issuperset(task.dependencies())), None):
            plan = [*plan, waiting.pop(ready.id)]
            usable.add(ready.id)
        if lacking := next((id for task in plan for id in task.dependencies() if id not in usable), None):
            raise HiveletError(Reason.INVALID_PLAN, f"`{lacking}` has no result that a task could depend on.")
        return [task for task in plan if task.id not in finished]

    async def _value(self, *, has_added: bool) -> Json:
        """Returns the result of the last task, or an answer from several results, and what could not be done."""
        attempt, runner = self._attempt, self._runner
        superseded = self._superseded()
        edges = {id: used for id, used in runner.edges().items() if id not in superseded}
        ends, values, failed = graph.ends(edges), runner.values(), runner.failed()
        value, last = graph.result(edges, values), runner.tasks[ends[0]]
        waiting = (
            f"{_line(task.instruction or '')} (`{id}` did not run.)".strip() for id, task in runner.waiting.items()
        )
        gaps = [*map(_gap, failed), *waiting, *self._missing]
        is_list = self._is_built_in and last.task.for_each is not None
        if attempt.task_config.has_model and (len(ends) > 1 or is_list or any(not each.outcome for each in failed)):
            system = f"{_SUMMING_UP}\n\n{attempt.task_config.instructions}".strip()
            lacking = "".join(f"\nThis could not be done, so do not make it up: {gap}" for gap in gaps)
            prompt = with_context(attempt, {id: values[id] for id in ends}, f"Answer the goal.{lacking}")
            try:
                value = await Context(attempt).invoke(prompt, system=system, stream=not gaps)
            except HiveletError as error:
                if error.reason != Reason.BUDGET_EXCEEDED or not (has_added or gaps):
                    raise
                value = "\n\n".join(as_text(values[id]) for id in ends)
                gaps.append(f"Sum up these results. ({_line(str(error))})")
        for gap in gaps:
            await attempt.journal.note(f"{NOT_DONE} {gap}")
        # A program reads the data that a user's own planner gives, so that keeps its form.
        if gaps and (self._is_built_in or isinstance(value, str)):
            return "\n".join([as_text(value), "", NOT_DONE, *(f"- {gap}" for gap in gaps)])
        return value
