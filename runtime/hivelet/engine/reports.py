"""A run, in the words that users see."""

from hivelet.link.control import RunReport
from hivelet.link.records import Outcome
from hivelet.resources.choice import Choice
from hivelet.resources.run import TaskSummary, Usage
from hivelet.store.runs import RunView, State, TaskView


def choice_of(task: TaskView) -> Choice | None:
    return task.choice and task.choice.model_copy(update={"reason": task.choice.reason + (task.detours or "")})


def state_of(stored: State, *, asks: bool) -> str:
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
                agent=task.seat,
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
