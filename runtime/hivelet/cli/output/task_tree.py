"""Shows a run's task tree on standard error. A terminal gets a live tree, and other output a line for each change."""

from collections import Counter

from rich.console import Console
from rich.live import Live
from rich.text import Text
from rich.tree import Tree

from hivelet.cli.output.text import cost_of, duration, printable, spend_text
from hivelet.protocol.history import FINAL_STATES, RunDetail, TaskRow

_MARKS = {
    "submitted": ("○", "dim"),
    "working": ("●", "cyan"),
    "input-required": ("?", "yellow"),
    "completed": ("✓", "green"),
    "failed": ("✗", "red"),
    "rejected": ("✗", "red"),
    "canceled": ("-", "yellow"),
}
_SHOWN_CHILDREN, _PIPE_WIDTH = 16, 10_000


def _label(task: TaskRow, now: float) -> Text:
    mark, style = _MARKS[task.state]
    took, spent = duration((task.ended or now) - task.created), "; ".join(map(spend_text, task.spend)) or task.model
    if task.usage.tokens > sum(each.tokens + each.unconfirmed_tokens for each in task.spend):
        spent = "; ".join(filter(None, [spent, f"with its children: {cost_of(task)}"]))
    status = task.error.reason if task.error else None if task.state in FINAL_STATES else task.progress
    again = f"try {task.try_number}" if task.try_number > 1 else None
    details = [
        f"round {task.round}" if task.round > 1 else None,
        again,
        task.agent if task.agent != task.name else None,
        took,
        spent,
        status,
    ]
    detail = printable("  ".join(filter(None, details))).replace("\n", " ")
    return Text.assemble(
        (mark, style), " ", printable(task.name), "  ", (detail, "dim"), no_wrap=False, overflow="fold"
    )


def tree(run: RunDetail) -> Tree:
    children: dict[str | None, list[TaskRow]] = {}
    for task in run.tasks:
        children.setdefault(task.parent, []).append(task)

    def grow(node: Tree, parent: TaskRow) -> Tree:
        below = children.get(parent.id, [])
        first = sorted(below, key=lambda task: task.state not in ("failed", "working", "input-required"))
        ids = {task.id for task in first[:_SHOWN_CHILDREN]}
        for task in below:
            if task.id in ids:
                grow(node.add(_label(task, run.now)), task)
        if rest := Counter(task.state for task in below if task.id not in ids):
            node.add(Text(", ".join(f"{count} more {state}" for state, count in rest.items()), "dim"))
        return node

    return grow(Tree(_label(run.tasks[0], run.now), guide_style="dim"), run.tasks[0])


def console(*, stderr: bool) -> Console:
    found = Console(stderr=stderr, highlight=False, markup=False, emoji=False, soft_wrap=True)
    if not found.is_terminal:
        # A pipe has no width, and each task of a tree is to stay on its line.
        found.width = _PIPE_WIDTH
    return found


class Display:
    """Shows a run's progress and other messages on standard error."""

    def __init__(self, *, quiet: bool) -> None:
        self._console = console(stderr=True)
        self.quiet = quiet
        self._live = Live(console=self._console, auto_refresh=False, redirect_stdout=False)
        self._holdup: object = None

    def print_message(self, text: str) -> None:
        self._console.print(printable(text))

    def show(self, run: RunDetail) -> None:
        if run.holdup and run.holdup != self._holdup:
            self.print_message(f"{run.holdup.reason}: {run.holdup.message}")
        self._holdup = run.holdup
        if self.quiet:
            return
        if self._console.is_terminal:
            self._live.start()
            self._live.update(tree(run), refresh=True)
            return
        tasks = {task.id: task for task in run.tasks}
        for event in run.news:
            if event.kind == "progress" or (event.kind == "state" and event.text not in ("queued", "parked")):
                self.print_message(f"{tasks[event.task].name} ({tasks[event.task].agent}): {event.text}")

    def pause(self, run: RunDetail | None = None) -> None:
        """Stops redrawing and leaves the tree on screen, so that something else can use the terminal."""
        if self._live.is_started:
            self._live.stop()
            self._live = Live(console=self._console, auto_refresh=False, redirect_stdout=False)
        elif run and not self.quiet and not self._console.is_terminal:
            self._console.print(tree(run))
