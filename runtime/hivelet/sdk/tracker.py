"""`ctx.tracker`."""

from dataclasses import dataclass, fields

from hivelet.protocol.worker.effects import ListTasks
from hivelet.sdk.runtime.journal import Journal


@dataclass(frozen=True)
class TaskStatus:
    id: str
    parent: str | None
    name: str
    agent: str
    state: str
    """`submitted`, `working`, `input-required`, `completed`, `failed`, `rejected` or `canceled`."""
    progress: str | None


class Tracker:
    def __init__(self, journal: Journal) -> None:
        self._journal = journal

    async def tasks(self) -> list[TaskStatus]:
        """The run's tasks as they are now, the oldest first. A replay sees the same."""
        found = (await self._journal.remote(ListTasks, "tasks", None)).value
        return [TaskStatus(*(task[field.name] for field in fields(TaskStatus))) for task in found]
