"""Reads from the journals of a run's tasks which tools they called, and what they may have changed."""

import json
from collections.abc import AsyncIterator, Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass

from hivelet.base.pacing import yield_if_slow
from hivelet.base.values import Json, digest
from hivelet.errors import Reason
from hivelet.gateway.core.records.runs import TaskView
from hivelet.gateway.core.stores.tasks import TaskStore
from hivelet.gateway.core.stores.unparsed import parsed
from hivelet.gateway.features.history.carried import is_idempotent_tool
from hivelet.gateway.features.history.retry_risks import unknown_calls
from hivelet.gateway.features.history.store import HistoryStore
from hivelet.protocol.journal import JournalEntry, Outcome, key_order
from hivelet.protocol.tasks import TaskConfig
from hivelet.protocol.transcript import ModelReply


@dataclass(frozen=True)
class JournaledCall:
    tool: str
    digest: str
    """The digest of the arguments, which is all that a journal keeps of them."""
    outcome: Outcome | None
    """How the call ended, if it did. A large value in it is left unparsed."""
    is_unknown: bool
    """Whether the tool is not idempotent, and nobody knows how far the call came."""
    may_have_effect: bool
    """Whether the tool is not idempotent, and the call may have reached it. A tool can fail after its effect."""


@dataclass(frozen=True)
class TaskJournal:
    task: TaskView
    config: TaskConfig
    entries: Mapping[str, JournalEntry]

    def _reached_its_tool(self, key: str) -> bool:
        entry = self.entries[key]
        if not (error := entry.outcome and entry.outcome.error):
            return entry.is_finished
        if "/" in entry.header.name:
            return error.reason == Reason.TOOL_ERROR and not error.is_outage
        # The first entry inside the call of an agent's own tool is the guardian's permission.
        return bool((permit := self.entries.get(f"{key}.0")) and permit.is_finished)

    def calls(self) -> Iterator[JournaledCall]:
        """Yields the task's tool calls in their order."""
        unknown = dict(unknown_calls(self.entries, self.config))
        for key in sorted({*self.entries, *unknown}, key=key_order):
            if not (entry := self.entries.get(key)):
                yield JournaledCall(unknown[key], "", None, is_unknown=True, may_have_effect=True)
            elif entry.header.kind == "tool":
                ran = self._reached_its_tool(key) and not is_idempotent_tool(key, self.entries, self.config)
                header = entry.header
                yield JournaledCall(header.name, header.digest, entry.outcome, key in unknown, key in unknown or ran)

    def other_effects(self) -> Iterator[str]:
        """Yields the names of the steps, child tasks and events that the task finished.

        What an external agent did cannot be seen, so it yields that agent's own name.
        """
        for entry in self.entries.values():
            if entry.header.kind == "a2a":
                yield self.task.pool
            elif entry.header.kind in ("step", "call", "publish") and entry.is_finished:
                yield entry.header.name

    def model_arguments(self) -> dict[str, Json]:
        """Returns the arguments that the task's model wrote for its calls, by their digests."""
        found = {}
        for entry in self.entries.values():
            value = parsed(entry.outcome.value) if entry.header.kind == "complete" and entry.outcome else None
            if isinstance(value, dict) and value.keys() & {"message", "calls"}:
                for call in ModelReply.stored(value).message.calls:
                    with suppress(ValueError, RecursionError):
                        arguments = json.loads(call.arguments or "{}")
                        found[digest(json.dumps(arguments))] = arguments
        return found


class TaskJournals:
    def __init__(self, history: HistoryStore, tasks: TaskStore) -> None:
        self._history = history
        self._tasks = tasks

    async def of(self, tenant: str, tasks: Iterable[TaskView]) -> AsyncIterator[TaskJournal]:
        """Yields the journal of each of these tasks that has started. Only one is in memory at a time."""
        for task in (each for each in tasks if each.attempts):
            stored = await self._history.task(tenant, task.id)
            yield TaskJournal(task, await self._tasks.task_config(tenant, task.id), stored.journal)
            await yield_if_slow()
