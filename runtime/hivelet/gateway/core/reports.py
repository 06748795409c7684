"""Converts a stored run into the report that the operator shows."""

from hivelet.gateway.core.records.runs import RunView, TaskView
from hivelet.gateway.core.records.tasks import TaskState
from hivelet.protocol.journal import Outcome
from hivelet.protocol.operator import RunReport
from hivelet.resources.kinds.run import TaskSummary, Usage
from hivelet.resources.spec.choice import Choice


def choice_of(task: TaskView) -> Choice | None:
    """Returns the task's choice of model, with the reasons for any fallbacks appended to its reason."""
    return task.choice and task.choice.model_copy(update={"reason": task.choice.reason + (task.fallback_reasons or "")})


def state_of(stored: TaskState, *, asks: bool) -> str:
    """Returns the state that users see. `asks` means that the task waits for a person."""
    return "input-required" if asks and not stored.ended else stored.shown


def report(view: RunView) -> RunReport:
    asking = view.asking()
    outcome = view.outcome or Outcome()
    return RunReport(
        id=view.id,
        state=state_of(view.state, asks=view.id in asking),
        result=outcome.value,
        error=outcome.error,
        tasks=[
            TaskSummary(
                name=task.name,
                state=state_of(task.state, asks=task.id in asking),
                agent=task.pool,
                model=task.model,
                choice=choice_of(task),
                notes=task.notes.splitlines() if task.notes else None,
            )
            for task in view.tasks
        ],
        usage=Usage(tokens=view.tokens, usd=view.usd),
        files=outcome.files,
        questions=[question.id for question in view.questions],
        holdup=view.holdup,
        progress=(view.tasks and view.tasks[0].progress) or "",
    )
