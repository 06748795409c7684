"""What runs did, for those who look back."""

import asyncio
import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from pydantic import BaseModel

from hivelet.guardian.audit import AuditRecord
from hivelet.link.records import Earlier, Entry, File, Header, Job, Outcome
from hivelet.link.stories import Printed
from hivelet.resources.plan import PlanTask
from hivelet.store.connection import Database, pairs
from hivelet.store.runs import FILES, State
from hivelet.store.unparsed import unparsed_journal


class Started(BaseModel):
    id: str
    place: int
    """Its start, in microseconds. No two runs have the same."""
    questions: int
    state: State
    seat: str
    caller: str
    title: str
    reason: str | None
    changed_ms: int
    tokens: int | None
    nanos: int | None
    retry_of: str | None
    retried_as: str | None


@dataclass(frozen=True)
class Kept:
    job: Job
    outcome: Outcome | None
    decisions: list[AuditRecord]
    journal: dict[str, Entry]
    """Each large value in it is a `Verbatim`."""
    workspace: dict[str, File | None]
    """Without what failed steps changed."""


class HistoryStore:
    def __init__(self, database: Database) -> None:
        self._database = database

    async def started(self, tenant: str, before: int) -> tuple[list[Started], int | None]:
        """A batch, the newest first, and where the next one starts."""
        rows = await self._database.run("history", tenant, before=str(before))
        found = [Started(**dict(zip(Started.model_fields, row, strict=True))) for row in rows if row[3]]
        return found, rows[-1][1] if rows else None

    async def plan(self, tenant: str, task: str) -> dict[str, PlanTask]:
        stored = await self._database.redis.hgetall(self._database.key(tenant, f"plan:{task}"))
        return {id.decode(): PlanTask.model_validate_json(each) for id, each in stored.items()}

    async def task(self, tenant: str, task: str) -> Kept:
        job, outcome, decisions, headers, answers, workspace, undo = await self._database.run(
            "inspect", tenant, task=task
        )
        return Kept(
            await Job.from_stored(job or b"{}"),
            outcome and await Outcome.from_stored(outcome),
            list(map(AuditRecord.model_validate_json, decisions)),
            await unparsed_journal(headers, answers),
            {
                path: None if file == b"null" else File.model_validate_json(file)
                for path, file in (pairs(workspace) | pairs(undo)).items()
                if file
            },
        )

    async def headers(self, tenant: str, task: str) -> dict[str, Header]:
        stored = await self._database.redis.hgetall(self._database.key(tenant, f"headers:{task}"))
        return {key.decode(): Header.model_validate_json(each) for key, each in stored.items()}

    async def answer(self, tenant: str, task: str, key: str) -> Outcome | None:
        stored = await self._database.redis.hget(self._database.key(tenant, f"answers:{task}"), key)
        return await Outcome.from_stored(stored) if stored else None

    async def took_over_personal(self, tenant: str, retry: str) -> bool:
        """A retry that does not say is taken to have."""
        return bool(await self._database.redis.hget(self._database.key(tenant, f"task:{retry}"), "personal") != b"0")

    async def printed(self, tenant: str, tasks: Sequence[str]) -> list[Printed]:
        redis, key = self._database.redis, self._database.key
        lists = await asyncio.gather(*(redis.lrange(key(tenant, f"output:{task}"), 0, -1) for task in tasks))
        return [
            Printed(task=task, place=place, attempt=attempt, text=text)
            for task, entries in zip(tasks, lists, strict=True)
            for place, attempt, text in map(json.loads, entries)
        ]

    async def inputs(self, tenant: str, run: str) -> dict[str, File]:
        return FILES.validate_json(await self._database.redis.hget(self._database.key(tenant, f"task:{run}"), "inputs"))

    async def earlier(self, tenant: str, run: str) -> Mapping[str, Earlier]:
        stored = await self._database.redis.hgetall(self._database.key(tenant, f"earlier:{run}"))
        return {path.decode(): await Earlier.from_stored(each) for path, each in stored.items()}

    async def gauges(self, tenant: str) -> tuple[int, int]:
        """Its queued tasks, and its open questions."""
        redis, key = self._database.redis, self._database.key
        return int(await redis.hget(key(tenant, "load"), "") or 0), await redis.zcard(key(tenant, "questions"))
