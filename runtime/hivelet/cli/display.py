"""A run's task tree on standard error: live on a terminal, and a line for each change elsewhere."""

from collections import Counter

from rich.console import Console, RenderableType
from rich.live import Live
from rich.text import Text
from rich.tree import Tree

from hivelet.cli.text import printable
from hivelet.engine.runs import RunView, State, TaskView, Update

_MARKS = {
    State.QUEUED: ("○", "dim"),
    State.RUNNING: ("●", "cyan"),
    State.PARKED: ("◌", "cyan"),
    State.COMPLETED: ("✓", "green"),
    State.FAILED: ("✗", "red"),
    State.REJECTED: ("✗", "red"),
    State.CANCELED: ("-", "yellow"),
}
_SHOWN_CHILDREN = 16


class Display:
    def __init__(self, *, quiet: bool) -> None:
        self._console = Console(stderr=True, highlight=False, markup=False, emoji=False, soft_wrap=True)
        self._quiet = quiet
        self._live = Live(console=self._console, auto_refresh=False, redirect_stdout=False)
        self._notes: dict[str, str] = {}

    def say(self, text: str) -> None:
        self._console.print(printable(text))

    def show(self, events: list[Update], view: RunView) -> None:
        if self._quiet:
            return
        if self._console.is_terminal:
            self._notes |= {event.task: event.text for event in events if event.kind == "progress"}
            self._live.start()
            self._live.update(self._tree(view), refresh=True)
            return
        tasks = {task.id: task for task in view.tasks}
        for event in events:
            if event.kind == "progress" or (event.kind == "state" and event.text not in (State.QUEUED, State.PARKED)):
                self.say(f"{tasks[event.task].name} ({tasks[event.task].seat}): {event.text}")

    def pause(self, view: RunView | None = None) -> None:
        """Leaves the tree standing, so that something else can use the terminal."""
        if self._live.is_started:
            self._live.stop()
            self._live = Live(console=self._console, auto_refresh=False, redirect_stdout=False)
        elif view and not self._quiet and not self._console.is_terminal:
            self._console.print(self._tree(view))

    def _label(self, task: TaskView) -> Text:
        mark, style = _MARKS[task.state]
        details = [task.seat, task.model, None if task.state.ended else self._notes.get(task.id)]
        detail = printable("  ".join(filter(None, details))).replace("\n", " ")
        return Text.assemble((mark, style), " ", task.name, "  ", (detail, "dim"))

    def _tree(self, view: RunView) -> RenderableType:
        children: dict[str | None, list[TaskView]] = {}
        for task in view.tasks:
            children.setdefault(task.parent, []).append(task)

        def grow(node: Tree, parent: TaskView) -> Tree:
            below = children.get(parent.id, [])
            shown = sorted(below, key=lambda task: task.state not in (State.FAILED, State.RUNNING))[:_SHOWN_CHILDREN]
            ids = {task.id for task in shown}
            for task in below:
                if task.id in ids:
                    grow(node.add(self._label(task)), task)
            if rest := Counter(task.state for task in below if task.id not in ids):
                node.add(Text(", ".join(f"{count} more {state}" for state, count in rest.items()), "dim"))
            return node

        return grow(Tree(self._label(view.tasks[0]), guide_style="dim"), view.tasks[0])
