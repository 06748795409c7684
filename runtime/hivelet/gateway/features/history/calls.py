"""Reads the tool calls of a run's tasks from their journals."""

import json
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass

from hivelet.base.pacing import yield_if_slow
from hivelet.base.values import Json, digest
from hivelet.gateway.core.records.runs import TaskView
from hivelet.gateway.core.stores.tasks import TaskStore
from hivelet.gateway.core.stores.unparsed import parsed
from hivelet.gateway.features.history.carried import is_idempotent_tool
from hivelet.gateway.features.history.retry_risks import unknown_calls
from hivelet.gateway.features.history.store import HistoryStore
from hivelet.protocol.journal import JournalEntry, Outcome, key_order
from hivelet.protocol.transcript import ModelReply


@dataclass(frozen=True)
class JournaledCall:
    task: TaskView
    tool: str
    digest: str
    """The digest of the arguments, which is all that a journal keeps of them."""
    outcome: Outcome | None
    """How the call ended, if it did. A large value in it is left unparsed."""
    had_effect: bool
    """Whether the tool is not idempotent, and the call succeeded or may have."""


def _arguments(journal: Mapping[str, JournalEntry]) -> Iterator[Json]:
    for entry in journal.values():
        value = parsed(entry.outcome.value) if entry.header.kind == "complete" and entry.outcome else None
        if isinstance(value, dict) and value.keys() & {"message", "calls"}:
            for call in ModelReply.stored(value).message.calls:
                with suppress(ValueError, RecursionError):
                    yield json.loads(call.arguments or "{}")


class JournaledCalls:
    def __init__(self, history: HistoryStore, tasks: TaskStore) -> None:
        self._history = history
        self._tasks = tasks

    async def of(self, tenant: str, tasks: Sequence[TaskView]) -> list[JournaledCall]:
        """Returns the tool calls of these tasks, task by task, and in the order of each one's journal."""
        found = []
        for task in (each for each in tasks if each.attempts):
            journal = (await self._history.task(tenant, task.id)).journal
            config = await self._tasks.task_config(tenant, task.id)
            unknown = dict(unknown_calls(journal, config))
            for key in sorted({*journal, *unknown}, key=key_order):
                if not (entry := journal.get(key)):
                    found.append(JournaledCall(task, unknown[key], "", None, had_effect=True))
                elif entry.header.kind == "tool":
                    had_effect = key in unknown or (entry.is_finished and not is_idempotent_tool(key, journal, config))
                    found.append(JournaledCall(task, entry.header.name, entry.header.digest, entry.outcome, had_effect))
            await yield_if_slow()
        return found

    async def model_arguments(self, tenant: str, task: str) -> dict[str, Json]:
        """Returns the arguments that a task's model wrote for its calls, by their digests."""
        journal = (await self._history.task(tenant, task)).journal
        return {digest(json.dumps(each)): each for each in _arguments(journal)}
