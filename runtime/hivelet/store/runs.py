"""Runs, from their caller's side."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from enum import StrEnum
from typing import Literal

from pydantic import BaseModel, Json, TypeAdapter

from hivelet import limits
from hivelet.errors import HiveletError, Reason
from hivelet.guardian.audit import AuditRecord
from hivelet.link.records import Brief, Failure, File, Job, Outcome, Route
from hivelet.pacing import give_way
from hivelet.resources.choice import Choice
from hivelet.resources.common import Budget
from hivelet.resources.seats import Seat
from hivelet.store.connection import NANOS, Database, text
from hivelet.store.questions import Question
from hivelet.store.sessions import Context
from hivelet.store.turns import said
from hivelet.values import as_text

FILES = TypeAdapter(dict[str, File])
_TITLE_CHARACTERS = 120
_UPDATES = 1_000
_RESEND_SECONDS, _ANSWERED_SECONDS = 3_600, 15


class State(StrEnum):
    QUEUED = "queued"
    RUNNING = "running"
    PARKED = "parked"
    COMPLETED = "completed"
    FAILED = "failed"
    REJECTED = "rejected"
    CANCELED = "canceled"

    @property
    def shown(self) -> str:
        """In A2A's words, which are the ones that users see."""
        return {"queued": "submitted", "running": "working", "parked": "working"}.get(self, self.value)

    @property
    def ended(self) -> bool:
        return self not in (State.QUEUED, State.RUNNING, State.PARKED)


@dataclass(frozen=True)
class NewTask:
    id: str
    seat: Seat
    name: str
    brief: Brief
    job: Job
    budget: Budget
    tainted: bool = False
    planned: str | None = None
    """Its id in its parent's plan."""
    voice: str | None = None
    """The task in whose name its tokens are logged, if anyone follows them."""
    rejection: Outcome | None = None

    def arguments(self) -> dict[str, object]:
        given = {
            "id": self.id,
            "seat": str(self.seat),
            "name": self.name,
            "brief": self.brief.model_dump_json(exclude_defaults=True),
            "job": self.job.model_dump_json(exclude_defaults=True),
            "tasks_limit": self.budget.tasks,
            "tokens_limit": self.budget.tokens,
            "usd_limit": self.budget.usd and round(self.budget.usd * NANOS),
            "ms": self.budget.seconds and self.budget.seconds * 1000,
            "tainted": 1 if self.tainted else None,
            "planned": self.planned,
            "voice": self.voice,
            "handler": 1 if self.job.event else None,
            "outcome": self.rejection and self.rejection.model_dump_json(),
        }
        return {name: value for name, value in given.items() if value is not None}


@dataclass(frozen=True)
class Retry:
    """What a new run takes over from one that did not complete."""

    of: str
    inputs: dict[str, File]
    earlier: dict[str, str]
    """By the journal keys down to each task, its `Earlier` as JSON."""
    files: list[File]
    """Those that `earlier` names."""
    personal: bool
    """Whether any of this may hold its caller's memories or conversation."""


class TaskView(BaseModel):
    id: str
    parent: str | None
    name: str
    seat: str
    state: State
    model: str | None
    progress: str | None
    tainted: bool | None
    dead_letter: str | None
    """For the handler of an event, why it did not complete."""
    choice: Json[Choice] | None
    detours: str | None
    born_us: int
    started_us: int | None
    changed_ms: int
    attempts: int
    tokens: int | None
    nanos: int | None
    reason: str | None
    why: str | None
    planned: str | None
    key: str | None
    """Where in its parent's journal it is."""
    printed_us: int | None
    notes: str | None
    """What it went without, one note on each line."""


class Ended(BaseModel):
    id: str
    ended_us: int
    run: str
    parent: str | None
    name: str
    seat: str
    state: State
    reason: str | None
    born_us: int
    started_us: int | None
    pod: str | None
    attempts: int

    @classmethod
    def stored(cls, row: list[bytes | int | None]) -> "Ended":
        return cls.model_validate(dict(zip(cls.model_fields, row, strict=True)))


class RunView(BaseModel):
    id: str
    seat: str
    state: State
    changed_ms: int
    caller: str
    context: str
    outcome: Outcome | None
    tokens: int
    usd: float
    tasks: list[TaskView]
    questions: list[Question]
    asked: int
    """The questions that it has had, these included."""
    open: int
    """Its unfinished tasks. The handlers of its events may outlive its root."""
    logged: int
    route: Route | None
    title: str
    retry_of: str | None
    retried_as: str | None
    holdup: Failure | None
    """Why one of its tasks gets no worker."""

    @property
    def target(self) -> str:
        """The Agent or Swarm that it was sent to."""
        return Seat.parse(self.seat).owner

    @property
    def files(self) -> dict[str, File]:
        return self.outcome.files if self.outcome else {}

    def asking(self) -> set[str]:
        """The tasks that wait for a person, and with them the run's own."""
        return {self.id, *(question.asked.task for question in self.questions)} if self.questions else set()

    def paths(self) -> dict[str, str]:
        """The journal keys down to each task. The handler of an event has none."""
        found = {self.id: ""}
        for task in self.tasks:
            if task.parent in found and task.key:
                found[task.id] = f"{found[task.parent]}/{task.key}"
        return found

    @property
    def halted(self) -> bool:
        """Whether it is the caller's turn."""
        return self.state.ended or bool(self.questions)


@dataclass(frozen=True)
class Update:
    """An entry of a run's log. A `draft` begins a model's text, and each `token` adds to it.

    `drafted` says that the call has given its reply, and has the digest of the text. A draft without one broke off.
    """

    number: int
    task: str
    kind: Literal["state", "progress", "draft", "token", "drafted", "question", "reply"]
    text: str
    tainted: bool = False

    @classmethod
    def stored(cls, number: int, entry: bytes) -> "Update":
        task, kind, text, *tainted = json.loads(entry)
        return cls(number, task, kind, text, bool(tainted))


class Listed(BaseModel):
    id: str
    place: int
    questions: int
    state: State
    context: str
    changed_ms: int


def _request(job: Job, files: Mapping[str, File]) -> str:
    data = dict(job.input)
    parts = [data.pop("text", ""), data, files and f"Files: {', '.join(files)}"]
    return "\n\n".join(as_text(part) for part in parts if part)


def _title(job: Job, request: str) -> str:
    said = job.event.type if job.event else as_text(job.input.get("text") or request)
    return " ".join(said[: 10 * _TITLE_CHARACTERS].split())[:_TITLE_CHARACTERS]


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
        conversation: Context | None = None,
        retry: Retry | None = None,
    ) -> None:
        await give_way()
        request, kept = _request(root.job, inputs), [*inputs.values(), *(retry.files if retry else ())]
        title, joins, first = _title(root.job, request), conversation and conversation.argument(), None
        if joins:
            told = "" if root.rejection else request
            first = await said(self._database, tenant, root.id, "user", told, conversation=joins)
        await give_way()
        full = await self._database.run(
            "submit",
            tenant,
            **root.arguments(),
            audit=audit,
            question=question and question.argument(),
            message=message,
            push=push,
            conversation=joins,
            said=first,
            title=title,
            retry_of=retry and retry.of,
            earlier=retry and retry.earlier,
            personal=retry and retry.personal,
            caller=root.brief.origin.name,
            context=context,
            inputs=FILES.dump_json(inputs).decode(),
            input_bytes=sum({file.digest: file.size for file in kept}.values()),
            retention=retention * 1000,
            most=most_queued,
        )
        if full == b"conversation":
            message = f"The conversation has {limits.OPEN_TURNS} unfinished turns. Wait for them, or cancel some."
            raise HiveletError(Reason.QUEUE_FULL, message)
        if isinstance(full, bytes):
            who = "The namespace" if full == b"namespace" else f"`{root.seat.owner}`"
            raise HiveletError(Reason.QUEUE_FULL, f"{who} has as many tasks queued as it may. Try again later.")

    async def view(self, tenant: str, run: str, *, tasks: bool = False) -> RunView | None:
        found = await self._database.run("view", tenant, run=run, tasks=tasks)
        if found is None:
            return None
        root, rows, questions, logged, holdup = found
        _, seat, state, changed, caller, context, outcome, tokens, usd, asked, open, route, title, *retries = map(
            text, root
        )
        return RunView(
            id=run,
            seat=seat,
            state=state,
            changed_ms=changed,
            caller=caller,
            context=context,
            outcome=outcome and await Outcome.from_stored(outcome.encode()),
            tokens=tokens or 0,
            usd=int(usd or 0) / NANOS,
            tasks=[dict(zip(TaskView.model_fields, map(text, row), strict=True)) for row in rows],
            questions=[Question.model_validate_json(body) for body in questions],
            asked=asked or 0,
            open=open,
            logged=logged,
            route=route and Route.model_validate_json(route),
            title=title or "",
            retry_of=retries[0],
            retried_as=retries[1],
            holdup=holdup and Failure.of(*map(bytes.decode, holdup)),
        )

    async def updates(self, tenant: str, run: str, after: int, until: int) -> list[Update]:
        key, found = self._database.key(tenant, f"log:{run}"), []
        for first in range(after, until, _UPDATES):
            entries = await self._database.redis.lrange(key, first, min(first + _UPDATES, until) - 1)
            found += [Update.stored(number, entry) for number, entry in enumerate(entries, first)]
        return found

    async def listed(self, tenant: str, seat: Seat, caller: str, before: int) -> tuple[list[Listed], int | None, int]:
        """A batch, where the next one starts, and how many there are in all."""
        rows, count = await self._database.run("listed", tenant, seat=str(seat), caller=caller, before=str(before))
        found = [Listed(**dict(zip(Listed.model_fields, row, strict=True))) for row in rows if row[3]]
        return found, rows[-1][1] if rows else None, count

    async def opening(self, tenant: str, run: str) -> tuple[str, Job]:
        """The id of the message that started a run, and what that asked."""
        message, job = await self._database.redis.hmget(self._database.key(tenant, f"task:{run}"), "message", "job")
        return text(message) or run, await Job.from_stored(job or b"{}")

    async def await_resend(self, tenant: str, request: str, run: str) -> None:
        """Notes which run a request has started, for a client that may send it again before it has an answer."""
        await self._database.write(tenant, "SET", [f"unanswered:{request}"], run, "EX", _RESEND_SECONDS)

    async def resent(self, tenant: str, request: str) -> str | None:
        return text(await self._database.redis.get(self._database.key(tenant, f"unanswered:{request}")))

    async def answered(self, tenant: str, request: str) -> None:
        """The answer may still get lost on its way, so the note lasts until a client would have tried again."""
        await self._database.write(tenant, "EXPIRE", [f"unanswered:{request}"], _ANSWERED_SECONDS)

    async def cancel(self, tenant: str, run: str, outcome: Outcome, audit: AuditRecord) -> None:
        stored = outcome.model_dump_json()
        await self._database.run("stop", tenant, task=run, state=State.CANCELED, outcome=stored, audit=audit)

    async def stop_seat(
        self, tenant: str, seat: Seat, state: State, outcome: Outcome, audit: AuditRecord | None = None
    ) -> None:
        stored = outcome.model_dump_json()
        await self._database.run("stop", tenant, seat=str(seat), state=state, outcome=stored, audit=audit)

    async def unfinished(self, tenant: str) -> list[str]:
        return sorted(run.decode() for run in await self._database.redis.smembers(self._database.key(tenant, "runs")))
