"""Reads what runs and their tasks did, for their history and for retries."""

import asyncio
import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from hivelet.gateway.core.records.traces import AttemptStart
from hivelet.gateway.core.stores.journal import SIGNATURES
from hivelet.gateway.core.stores.unparsed import unparsed_journal
from hivelet.gateway.features.history.traces import TaskTrace
from hivelet.gateway.storage.database import Database, pairs, text
from hivelet.gateway.storage.scripts import Script
from hivelet.guardian.audit import AuditRecord
from hivelet.protocol.files import File
from hivelet.protocol.history import LogChunk
from hivelet.protocol.journal import EffectSignature, JournalEntry, Outcome
from hivelet.protocol.tasks import CarriedJournal, TaskInput
from hivelet.resources.spec.plan import PlanTask


@dataclass(frozen=True)
class StoredTask:
    """Holds everything that is stored about one task, except what it printed."""

    task_input: TaskInput
    outcome: Outcome | None
    decisions: list[AuditRecord]
    journal: dict[str, JournalEntry]
    """The task's journal. Each large value in it is left unparsed, as a `Verbatim`."""
    workspace: dict[str, File | None]
    """The task's files, without the changes that failed steps made. None marks a deleted file."""
    entered: dict[str, EffectSignature]
    """The steps that the task was inside of when its worker last reported them, by journal key."""
    matches: dict[str, str]
    """What the task took over from the earlier run, as in `Assignment.matches`."""
    stopped_before: str | None
    """The name of the call before which the task stopped, because the earlier run had already finished it."""
    has_cursors: bool
    """Whether it is stored which events the task has received. Storage format 1 dropped that when a task ended."""


class HistoryStore:
    def __init__(self, database: Database) -> None:
        self._database = database

    async def plan(self, tenant: str, task: str) -> dict[str, PlanTask]:
        """Returns the tasks of the plan that `task` submitted, by their ids."""
        stored = await self._database.redis.hgetall(self._database.key(tenant, f"plan:{task}"))
        return {id.decode(): PlanTask.model_validate_json(each) for id, each in stored.items()}

    async def task(self, tenant: str, task: str) -> StoredTask:
        (
            task_input,
            outcome,
            decisions,
            headers,
            answers,
            workspace,
            undo,
            entered,
            matches,
            stopped,
            has_cursors,
        ) = await self._database.run(Script("features/history/lua/read_task.lua", max_concurrent=1), tenant, task=task)
        return StoredTask(
            await TaskInput.from_stored(task_input or b"{}"),
            outcome and await Outcome.from_stored(outcome),
            list(map(AuditRecord.model_validate_json, decisions)),
            await unparsed_journal(headers, answers),
            {
                path: None if file == b"null" else File.model_validate_json(file)
                for path, file in (pairs(workspace) | pairs(undo)).items()
                if file
            },
            SIGNATURES.validate_json(entered or b"{}"),
            {key: old.decode() for key, old in pairs(matches).items()},
            text(stopped),
            bool(has_cursors),
        )

    async def headers(self, tenant: str, task: str) -> dict[str, EffectSignature]:
        """Returns the signature of each effect in a task's journal, by its key."""
        stored = await self._database.redis.hgetall(self._database.key(tenant, f"headers:{task}"))
        return {key.decode(): EffectSignature.model_validate_json(each) for key, each in stored.items()}

    async def answer(self, tenant: str, task: str, key: str) -> Outcome | None:
        """Returns the outcome at one key of a task's journal, if there is one."""
        stored = await self._database.redis.hget(self._database.key(tenant, f"answers:{task}"), key)
        return await Outcome.from_stored(stored) if stored else None

    async def trace(self, tenant: str, task: str) -> TaskTrace:
        return await TaskTrace.stored(await self._database.redis.hgetall(self._database.key(tenant, f"trace:{task}")))

    async def entry(self, tenant: str, task: str, key: str) -> JournalEntry | None:
        header = await self._database.redis.hget(self._database.key(tenant, f"headers:{task}"), key)
        if header is None:
            return None
        outcome = await self.answer(tenant, task, key)
        return JournalEntry(header=EffectSignature.model_validate_json(header), outcome=outcome)

    async def arguments(self, tenant: str, task: str, key: str) -> str | None:
        """Returns the JSON of a tool call's arguments."""
        return text(await self._database.redis.hget(self._database.key(tenant, f"contents:{task}"), f"arguments {key}"))

    async def prompt(self, tenant: str, task: str, attempt: AttemptStart) -> tuple[list[bytes | None], bytes | None]:
        """Returns the stored items of an attempt's prompt, and its offer. None stands for what is not recorded."""
        script = Script("features/history/lua/read_prompt.lua", max_concurrent=1)
        items, offer = await self._database.run(script, tenant, task=task, link=attempt.prompt, offer=attempt.offer)
        return items[::-1], offer

    async def hide(self, tenant: str, values: Sequence[str]) -> None:
        await self._database.run(Script("features/history/lua/hide_secrets.lua"), tenant, values=values)

    async def hidden(self, tenant: str) -> list[str]:
        return [
            each.decode() for each in await self._database.redis.zrange(self._database.key(tenant, "hidden"), 0, -1)
        ]

    async def blocks(
        self, tenant: str, needles: Sequence[str], before: int, since: int, most_bytes: int
    ) -> tuple[list[bytes], int, bool]:
        """Returns some blocks of the index that have all the needles, where to go on, and whether no block is left."""
        script = Script("features/history/lua/search_runs.lua", max_concurrent=2)
        wanted = {"needles": needles, "before": str(before), "since": str(since), "bytes": most_bytes}
        found, rest, is_last = await self._database.run(script, tenant, audit=None, **wanted)
        return found, int(rest), bool(is_last)

    async def had_earlier_files(self, tenant: str, run: str) -> bool:
        """Returns whether a run started with files of its conversation's earlier turns."""
        return bool(await self._database.redis.hstrlen(self._database.key(tenant, f"task:{run}"), "earlier_files") > 2)

    async def carried_personal_data(self, tenant: str, retry: str) -> bool:
        """Returns whether a retry carried over work that had read its caller's personal data.

        If the retry has no stored flag for this, the result is True.
        """
        return bool(await self._database.redis.hget(self._database.key(tenant, f"task:{retry}"), "personal") != b"0")

    async def printed(self, tenant: str, tasks: Sequence[str]) -> list[LogChunk]:
        """Returns the stored output of these tasks."""
        redis, key = self._database.redis, self._database.key
        lists = await asyncio.gather(*(redis.lrange(key(tenant, f"output:{task}"), 0, -1) for task in tasks))
        return [
            LogChunk(task=task, place=place, attempt=attempt, text=text)
            for task, entries in zip(tasks, lists, strict=True)
            for place, attempt, text in map(json.loads, entries)
        ]

    async def carried_journals(self, tenant: str, run: str) -> Mapping[str, CarriedJournal]:
        """Returns the journals that a retry carried over from earlier runs, by each task's path in the run."""
        stored = await self._database.redis.hgetall(self._database.key(tenant, f"earlier:{run}"))
        return {path.decode(): await CarriedJournal.from_stored(each) for path, each in stored.items()}
