"""Submits, reads, lists and stops runs in Redis."""

from collections.abc import Mapping
from typing import Any

from pydantic import TypeAdapter

from hivelet import limits
from hivelet.base.pacing import yield_if_slow
from hivelet.base.values import Json, as_text
from hivelet.errors import HiveletError, Reason
from hivelet.gateway.core.records.conversations import Conversation
from hivelet.gateway.core.records.questions import Question
from hivelet.gateway.core.records.runs import LogEntry, OnceOnly, RunSummary, RunView, TaskView
from hivelet.gateway.core.records.search import first_line
from hivelet.gateway.core.records.tasks import NewTask, Retry, TaskState
from hivelet.gateway.core.stores.messages import store_message
from hivelet.gateway.storage.database import NANOS, Database, text
from hivelet.gateway.storage.scripts import Script
from hivelet.guardian.audit import AuditRecord
from hivelet.protocol.files import File
from hivelet.protocol.journal import Failure, Outcome
from hivelet.protocol.tasks import RoutingDecision, TaskInput
from hivelet.resources.pools import WorkerPool

FILES = TypeAdapter(dict[str, File])
_TITLE_CHARACTERS = 120
_CALLERS_BATCH, _NEWEST_BATCH = 500, 200
RUN_FIELDS = [
    *"seat state changed caller context outcome tokens usd asked open route title".split(),
    *"retry_of retried_as left_files drafts drafting".split(),
]
_TASK_FIELDS = [field.alias or name for name, field in TaskView.model_fields.items() if name != "id"]
_LIST_FIELDS = ("id", "place", "questions")
_SUMMARY_FIELDS = [field.alias or name for name, field in RunSummary.model_fields.items() if name not in _LIST_FIELDS]
_UPDATES, _FIRST_UPDATES = 1_000, 100
_RESEND_SECONDS, _ANSWERED_SECONDS = 3_600, 15


def _request(task_input: TaskInput, files: Mapping[str, File]) -> str:
    data = dict(task_input.input)
    parts = [data.pop("text", ""), data, files and f"Files: {', '.join(files)}"]
    return "\n\n".join(as_text(part) for part in parts if part)


def _title(task_input: TaskInput, request: str) -> str:
    title = task_input.event.type if task_input.event else as_text(task_input.input.get("text") or request)
    return " ".join(title[: 10 * _TITLE_CHARACTERS].split())[:_TITLE_CHARACTERS]


class OutdatedCatalog(Exception):
    """Signals that a run was not stored, because the rules have changed since it was judged."""


class RunStore:
    def __init__(self, database: Database) -> None:
        self._database = database

    async def submit(
        self,
        tenant: str,
        root: NewTask,
        inputs: dict[str, File],
        context: str,
        retention: int,
        most_queued: int,
        audit: AuditRecord,
        *,
        question: Question | None = None,
        message: str = "",
        push: tuple[str, str] | None = None,
        conversation: Conversation | None = None,
        retry: Retry | None = None,
        once: OnceOnly | None = None,
        catalog_version: str | None = None,
    ) -> bool:
        """Stores a run, and returns whether it is new.

        It raises `OutdatedCatalog` if `catalog_version` is no longer the stored version.
        """
        await yield_if_slow()
        request, kept = _request(root.task_input, inputs), [*inputs.values(), *(retry.files if retry else ())]
        title, context_argument, first = (
            _title(root.task_input, request),
            conversation and conversation.argument(),
            None,
        )
        if context_argument:
            recorded = "" if root.rejection else request
            first = await store_message(
                self._database, tenant, root.id, "user", recorded, conversation=context_argument
            )
        await yield_if_slow()
        refusal = await self._database.run(
            Script("core/lua/runs/submit.lua", admits_work=True, queues_task=True),
            tenant,
            **root.arguments(),
            audit=audit,
            catalog=catalog_version,
            question=question and question.argument(),
            message=message,
            push=push,
            once=once,
            conversation=context_argument,
            said=first,
            title=title,
            search_line=first_line(root.task_config.origin.name, root.pool.owner, title, request),
            retry_of=retry and retry.of,
            earlier=retry and retry.carried_journals,
            earlier_calls=retry
            and {
                fingerprint: "".join(" ".join(place) + "\n" for place in places)
                for fingerprint, places in retry.finished_calls.items()
            },
            personal=retry and retry.has_user_data,
            caller=root.task_config.origin.name,
            context=context,
            inputs=FILES.dump_json(inputs).decode(),
            input_bytes=sum({file.digest: file.size for file in kept}.values()),
            retention=retention * 1000,
            most=most_queued,
        )
        if refusal == b"outdated":
            raise OutdatedCatalog
        if refusal == b"conversation":
            message = f"The conversation has {limits.OPEN_TURNS} unfinished turns. Wait for them, or cancel some."
            raise HiveletError(Reason.QUEUE_FULL, message)
        if isinstance(refusal, bytes):
            who = "The namespace" if refusal == b"namespace" else f"`{root.pool.owner}`"
            raise HiveletError(Reason.QUEUE_FULL, f"{who} has as many tasks queued as it may. Try again later.")
        return bool(refusal)

    async def view(self, tenant: str, run: str, *, tasks: bool = False) -> RunView | None:
        """Reads a consistent snapshot of a run. With `tasks`, it lists the run's tasks too."""
        found = await self.view_and_log(tenant, run, None, tasks=tasks)
        return found[0] if found else None

    async def view_and_log(
        self, tenant: str, run: str, after: int | None, *, tasks: bool
    ) -> tuple[RunView, list[LogEntry]] | None:
        """Works like `view`, and also returns the entries of the run's log from number `after` on."""
        script = Script("core/lua/runs/view.lua", max_concurrent=4)
        fields: dict[str, Any] = {"run_fields": RUN_FIELDS, "task_fields": _TASK_FIELDS if tasks else None}
        found = await self._database.run(script, tenant, run=run, after=after, count=_FIRST_UPDATES, **fields)
        if found is None:
            return None
        view = await self.view_of(tenant, run, found[0])
        if after is None:
            return view, []
        entries = [LogEntry.stored(number, entry) for number, entry in enumerate(found[1], after)]
        return view, entries + await self.updates(tenant, run, after + len(entries), view.logged)

    async def view_of(self, tenant: str, run: str, found: list[Any]) -> RunView:
        """Converts what the Lua function `view_of` has returned."""
        values, rows, questions, logged, blocked = found
        root = dict(zip(RUN_FIELDS, values, strict=True))
        outcome = root["outcome"] and await Outcome.from_stored(root["outcome"])
        if outcome and root["left_files"]:
            outcome = outcome.model_copy(update={"files": FILES.validate_json(root["left_files"])})
        if outcome and outcome.error and outcome.value is None and b"/" in root["seat"]:
            outcome = outcome.model_copy(update={"value": await self._plan_results(tenant, run, outcome.error)})
        return RunView(
            id=run,
            pool=root["seat"],
            state=text(root["state"]),
            changed_ms=root["changed"],
            caller=root["caller"],
            context=root["context"],
            outcome=outcome,
            tokens=root["tokens"] or 0,
            usd=int(root["usd"] or 0) / NANOS,
            tasks=[dict(zip(("id", *_TASK_FIELDS), map(text, row), strict=True)) for row in rows],
            questions=[Question.model_validate_json(body) for body in questions],
            asked=root["asked"] or 0,
            open=root["open"],
            logged=logged,
            ended_drafts=int(root["drafts"] or 0) - bool(root["drafting"]),
            route=root["route"] and RoutingDecision.model_validate_json(root["route"]),
            title=root["title"] or "",
            retry_of=root["retry_of"],
            retried_as=root["retried_as"],
            holdup=blocked and Failure.of(*map(bytes.decode, blocked)),
        )

    async def _plan_results(self, tenant: str, run: str, error: Failure) -> Json:
        """Returns what a swarm's tasks had finished when a deadline or a cancel ended the run, or None if nothing."""
        script = Script("core/lua/runs/plan_outcomes.lua", max_concurrent=4)
        rows = await self._database.run(script, tenant, run=run, bytes=limits.VALUE_BYTES)
        latest = {name: (id.decode(), stored) for name, id, stored in rows}
        begun, results = {id for id, stored in latest.values() if stored}, dict[str, Json]()
        for name, (id, stored) in latest.items():
            if id in begun:
                value = (await Outcome.from_stored(stored)).value if stored else error.as_result()
                if name.endswith(b"]"):
                    # An item that was refused has no task, and the later items must still keep their places.
                    items, index = results.setdefault(id, []), int(name[:-1].rpartition(b"[")[2])
                    items += [error.as_result()] * (index + 1 - len(items))
                    items[index] = value
                else:
                    results[id] = value
        return results or None

    async def inputs(self, tenant: str, run: str) -> dict[str, File]:
        """Returns the files that a run was started with, by their paths."""
        return FILES.validate_json(await self._database.redis.hget(self._database.key(tenant, f"task:{run}"), "inputs"))

    async def updates(self, tenant: str, run: str, after: int, until: int) -> list[LogEntry]:
        """Returns the entries of a run's log from number `after` up to, but not including, `until`."""
        key, found = self._database.key(tenant, f"log:{run}"), []
        for first in range(after, until, _UPDATES):
            entries = await self._database.redis.lrange(key, first, min(first + _UPDATES, until) - 1)
            found += [LogEntry.stored(number, entry) for number, entry in enumerate(entries, first)]
        return found

    async def _list(self, tenant: str, index: str, before: int, count: int) -> tuple[list[RunSummary], int | None, int]:
        script, names = Script("core/lua/runs/list.lua"), (*_LIST_FIELDS, *_SUMMARY_FIELDS)
        rows, total = await self._database.run(
            script, tenant, index=index, before=str(before), count=count, fields=_SUMMARY_FIELDS
        )
        named = (dict(zip(names, row, strict=True)) for row in rows)
        # A run that has just expired is still in the list, and has no fields.
        return [RunSummary.model_validate(row) for row in named if row["state"]], rows[-1][1] if rows else None, total

    async def by_caller(
        self, tenant: str, pool: WorkerPool, caller: str, before: int
    ) -> tuple[list[RunSummary], int | None, int]:
        """Returns a batch of a caller's runs (the last changed first), the next batch's start, and the total."""
        return await self._list(tenant, f"listed:{pool} {caller}", before, _CALLERS_BATCH)

    async def newest(self, tenant: str, before: int) -> tuple[list[RunSummary], int | None]:
        """Returns a batch of all runs with the last started first, and where the next batch starts."""
        return (await self._list(tenant, "started", before, _NEWEST_BATCH))[:2]

    async def summaries(self, tenant: str, places: Mapping[str, int]) -> list[RunSummary]:
        """Returns those of these runs that still exist. `places` has the time at which each started."""
        script, names = Script("core/lua/runs/summaries.lua"), ("id", "questions", *_SUMMARY_FIELDS)
        rows = await self._database.run(script, tenant, runs=list(places), fields=_SUMMARY_FIELDS) if places else []
        named = (dict(zip(names, row, strict=True), place=places[row[0].decode()]) for row in rows)
        return [RunSummary.model_validate(row) for row in named if row["state"]]

    async def first_message(self, tenant: str, run: str) -> tuple[str, TaskInput]:
        """Returns the id of the message that started a run, and what that message asked."""
        message, task_input = await self._database.redis.hmget(
            self._database.key(tenant, f"task:{run}"), "message", "job"
        )
        return text(message) or run, await TaskInput.from_stored(task_input or b"{}")

    async def expect_resend(self, tenant: str, request: str, run: str) -> None:
        """Notes which run a request has started, for a client that may send it again before it has an answer."""
        await self._database.write(tenant, "SET", [f"unanswered:{request}"], run, "EX", _RESEND_SECONDS)

    async def resent(self, tenant: str, request: str) -> str | None:
        """Returns the run that `expect_resend` noted for this request, if any."""
        return text(await self._database.redis.get(self._database.key(tenant, f"unanswered:{request}")))

    async def answered(self, tenant: str, request: str) -> None:
        """Lets the note for a request expire soon.

        It is not deleted, because the answer may still be lost in transit.
        """
        await self._database.write(tenant, "EXPIRE", [f"unanswered:{request}"], _ANSWERED_SECONDS)

    async def cancel(self, tenant: str, run: str, outcome: Outcome, audit: AuditRecord) -> None:
        stored = outcome.model_dump_json()
        await self._database.run(
            Script("core/lua/runs/stop.lua"), tenant, task=run, state=TaskState.CANCELED, outcome=stored, audit=audit
        )

    async def stop_pool(
        self, tenant: str, pool: WorkerPool, state: TaskState, outcome: Outcome, audit: AuditRecord | None = None
    ) -> None:
        stored = outcome.model_dump_json()
        await self._database.run(
            Script("core/lua/runs/stop.lua"), tenant, pool=str(pool), state=state, outcome=stored, audit=audit
        )

    async def unfinished(self, tenant: str) -> list[str]:
        return sorted(run.decode() for run in await self._database.redis.smembers(self._database.key(tenant, "runs")))
