"""A run, in the words that users see."""

from hivelet.link.control import RunReport
from hivelet.link.records import Outcome
from hivelet.resources.choice import Choice
from hivelet.resources.run import TaskSummary, Usage
from hivelet.store.runs import RunView, State, TaskView

INPUT_REQUIRED = "input-required"
_OPEN = {State.QUEUED: "submitted", State.RUNNING: "working", State.PARKED: "working"}


def _choice(task: TaskView) -> Choice | None:
    return task.choice and task.choice.model_copy(update={"reason": task.choice.reason + (task.detours or "")})


def report(view: RunView) -> RunReport:
    asking = {question.asked.task for question in view.questions}
    if asking and not view.state.ended:
        asking.add(view.id)

    def state(task: str, stored: State) -> str:
        return INPUT_REQUIRED if task in asking else _OPEN.get(stored, stored.value)

    outcome = view.outcome or Outcome()
    return RunReport(
        id=view.id,
        state=state(view.id, view.state),
        result=outcome.value,
        error=outcome.error,
        tasks=[
            TaskSummary(
                name=task.name,
                state=state(task.id, task.state),
                agent=task.seat,
                model=task.model,
                choice=_choice(task),
            )
            for task in view.tasks
        ],
        usage=Usage(tokens=view.tokens, usd=view.usd),
        files=outcome.files,
        questions=[question.id for question in view.questions],
        holdup=view.holdup,
        progress=(view.tasks and view.tasks[0].progress) or "",
    )
