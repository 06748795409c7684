"""A run, in the words that users see."""

from hivelet.link.control import RunReport
from hivelet.link.records import Outcome
from hivelet.resources.run import TaskSummary, Usage
from hivelet.store.runs import RunView, State

INPUT_REQUIRED = "input-required"
_OPEN = {State.QUEUED: "submitted", State.RUNNING: "working", State.PARKED: "working"}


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
            TaskSummary(name=task.name, state=state(task.id, task.state), agent=task.seat, model=task.model)
            for task in view.tasks
        ],
        usage=Usage(tokens=view.tokens, usd=view.usd),
        files=outcome.files,
        questions=[question.id for question in view.questions],
    )
