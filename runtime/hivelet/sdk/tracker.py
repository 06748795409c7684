"""Implements `ctx.tracker`, which lists the tasks of the current run."""

from dataclasses import dataclass, fields

from hivelet.protocol.worker.effects import ListTasks
from hivelet.sdk.runtime.journal import Journal


@dataclass(frozen=True)
class TaskStatus:
    """Describes one task of the run."""

    id: str
    parent: str | None
    name: str
    agent: str
    state: str
    """One of `submitted`, `working`, `input-required`, `completed`, `failed`, `rejected` and `canceled`."""
    progress: str | None
    """The task's last progress message."""


class Tracker:
    """Reads the state and progress of the current run's tasks."""

    def __init__(self, journal: Journal) -> None:
        self._journal = journal

    async def tasks(self) -> list[TaskStatus]:
        """Returns the run's tasks in their current state, the oldest first. A replay gets the same list."""
        found = (await self._journal.remote(ListTasks, "tasks", None)).value
        return [TaskStatus(*(task[field.name] for field in fields(TaskStatus))) for task in found]
