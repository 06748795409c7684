"""Tasks, from their worker's side. Every write shows the lease's fencing number."""

import json
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from pydantic import TypeAdapter

from hivelet import limits
from hivelet.guardian.audit import AuditRecord
from hivelet.link.messages import Assignment, Census, Effect, Follow, Idle, Observe, Park, Print, Unfinished, Wait
from hivelet.link.records import Brief, Earlier, Entry, File, Header, Job, Lease, Outcome, Route
from hivelet.pacing import give_way
from hivelet.resources.choice import Choice
from hivelet.resources.plan import PlanTask
from hivelet.resources.run import Usage
from hivelet.resources.seats import Role, Seat
from hivelet.store.connection import NANOS, Database, pairs, text
from hivelet.store.questions import Question
from hivelet.store.runs import FILES, NewTask, State, Update
from hivelet.store.turns import said
from hivelet.store.unparsed import unparsed_journal

_HEADERS = TypeAdapter(dict[str, Header])


@dataclass(frozen=True)
class Worker:
    namespace: str
    tenant: str
    seat: Seat
    instance: str
    pod: str | None = None
    code: str | None = None
    """The version of its agent's code."""
    old: bool = False
    """Whether it is there only for the tasks that need that version."""

    def __str__(self) -> str:
        return f"{self.seat}:{self.instance}"


@dataclass(frozen=True)
class Yes:
    subject: str
    by: list[str]


@dataclass(frozen=True)
class Position:
    """A task, as it is about to have an effect."""

    run: str
    brief: Brief
    tainted: bool
    voice: str | None
    seconds_left: float
    tasks_left: int
    tokens_left: int | None
    usd_left: float | None
    usage: Usage
    """The whole run's."""
    entry: Entry | None
    upgraded: bool
    asking: bool
    yes: Yes | None
    """One that no other attempt has used."""


@dataclass(frozen=True)
class Replied:
    """Which model a call ended at."""

    model: str
    id: str
    sums: Mapping[str, int] | None
    """None where it gave no reply."""
    detour: str | None
    notes: Sequence[str] = ()


def holder_of(worker: Worker, effect: Effect) -> dict[str, Any]:
    """What a script needs to check a task's lease, and to write its journal."""
    where = {"key": effect.key, "header": effect.header.model_dump_json()}
    return {"worker": str(worker), **effect.lease.model_dump(), **where}


async def _entry(header: bytes, outcome: bytes | None) -> Entry:
    return Entry(
        header=Header.model_validate_json(header), outcome=await Outcome.from_stored(outcome) if outcome else None
    )


async def journal_of(headers: list[bytes], answers: list[bytes]) -> dict[str, Entry]:
    outcomes = pairs(answers)
    return {key: await _entry(header, outcomes.get(key)) for key, header in pairs(headers).items()}


def _unfinished(entered: bytes, approvals: list[bytes], asking: list[bytes]) -> Unfinished:
    stored = pairs(approvals)
    keys = {field.partition(" ")[0] for field in stored} | {key.decode() for key in asking}
    headers = {key: stored.get(f"{key} header") for key in keys - {""}}
    return Unfinished(
        entered=_HEADERS.validate_json(entered),
        asked={key: header and Header.model_validate_json(header) for key, header in headers.items()},
    )


async def _assignment(seat: Seat, found: list[Any], unparsed: bool) -> Assignment:
    task, run, stored, fence, brief, job, inputs, workspace, headers, answers, upgraded, unfinished = found
    asked, earlier = await Job.from_stored(job), stored and await Earlier.from_stored(stored)
    if not (earlier and earlier.task == Earlier.identity(str(seat), asked)):
        earlier = Earlier(task="")
    return Assignment(
        lease=Lease(task=task, fence=fence),
        run=run,
        brief=Brief.model_validate_json(brief),
        job=asked,
        inputs=FILES.validate_json(inputs),
        workspace=earlier.workspace | {path: json.loads(file) for path, file in pairs(workspace).items()},
        journal=await unparsed_journal(headers, answers) if unparsed else await journal_of(headers, answers),
        earlier=earlier.journal,
        upgraded=bool(upgraded or unfinished),
        to_check=unfinished and _unfinished(*unfinished),
    )


class TaskStore:
    def __init__(self, database: Database) -> None:
        self._database = database

    async def _run(self, script: str, worker: Worker, /, *contents: bytes, **arguments: Any) -> Any:
        return await self._database.run(script, worker.tenant, *contents, worker=str(worker), **arguments)

    async def _held(self, script: str, worker: Worker, lease: Lease, /, *contents: bytes, **arguments: object) -> Any:
        return await self._run(script, worker, *contents, task=lease.task, fence=lease.fence, **arguments)

    async def _journal(self, script: str, worker: Worker, effect: Effect, /, **arguments: object) -> Any:
        header = effect.header.model_dump_json()
        return await self._held(script, worker, effect.lease, key=effect.key, header=header, **arguments)

    async def claim(
        self, worker: Worker, seconds: float, most: int = 1, build: str = "", *, unparsed: bool = False
    ) -> list[Assignment]:
        """With `unparsed`, the journals' large values are `Verbatim`, which only `Frames.written` can send."""
        zombie = worker.instance if worker.seat.role is Role.ZOMBIE else None
        who = {"zombie": zombie} if zombie else {"pod": worker.pod, "code": worker.code, "old": worker.old}
        found = await self._run(
            "claim", worker, seat=str(worker.seat), lease_ms=seconds * 1000, most=most, build=build, **who
        )
        return [await _assignment(worker.seat, each, unparsed) for each in found]

    async def renew(
        self,
        worker: Worker,
        leases: Sequence[Lease],
        seconds: float,
        *,
        closed: int | None = None,
        only_ending: bool = False,
    ) -> dict[Lease, bool]:
        """Gives the tasks that the worker must stop, and for each whether it keeps the lease until it has.

        With `closed`, the number of a link that has closed, leases only get shorter.
        """
        held = [(lease.task, lease.fence) for lease in leases]
        revoked = await self._run(
            "renew", worker, leases=held, lease_ms=seconds * 1000, closed=closed, only_ending=only_ending
        )
        return {leases[index]: bool(keeps) for index, keeps in revoked}

    async def renew_all(self, worker: Worker, seconds: float, link: int | None) -> list[str]:
        """For a worker that has a new link or, with none, a blocked event loop. Gives the tasks that may go on."""
        return [task.decode() for task in await self._run("alive", worker, lease_ms=seconds * 1000, link=link)]

    async def end_leases(self, tenant: str) -> None:
        await self._database.run("end_leases", tenant)

    async def now_ms(self) -> int:
        seconds, microseconds = await self._database.redis.time()
        return int(seconds * 1000 + microseconds // 1000)

    async def tick(
        self, tenant: str, outcomes: Mapping[str, Outcome], lease_seconds: float, awake_ms: int | None
    ) -> tuple[bool, list[str]]:
        """Fires what is due. Says whether there may be more, and which questions have expired."""
        stored = {name: outcome.model_dump_json() for name, outcome in outcomes.items()}
        more, expired = await self._database.run(
            "tick", tenant, audit=None, lease_ms=lease_seconds * 1000, awake=awake_ms, **stored
        )
        return bool(more), [id.decode() for id in expired]

    async def reprieve(self, tenant: str, seconds: float) -> None:
        await self._database.run("reprieve", tenant, lease_ms=seconds * 1000)

    async def position(self, worker: Worker, lease: Lease, key: str = "") -> Position:
        task, amounts, (header, outcome), asking, yes = await self._held("position", worker, lease, key=key)
        run, brief, tainted, voice, ms_left, upgraded = task
        tasks_left, tokens_left, usd_left, tokens, usd = amounts
        subject, by, used = yes
        return Position(
            run=run.decode(),
            brief=Brief.model_validate_json(brief),
            tainted=bool(tainted),
            voice=text(voice),
            seconds_left=ms_left / 1000,
            tasks_left=tasks_left,
            tokens_left=tokens_left,
            usd_left=usd_left and usd_left / NANOS,
            usage=Usage(tokens=int(tokens or 0), usd=int(usd or 0) / NANOS),
            entry=await _entry(header, outcome) if header else None,
            upgraded=bool(upgraded),
            asking=bool(asking),
            yes=Yes(subject.decode(), json.loads(by)) if subject and int(used or lease.fence) == lease.fence else None,
        )

    async def record(
        self,
        worker: Worker,
        effect: Effect,
        outcome: Outcome,
        *,
        changed: Mapping[str, File | None] | None = None,
        progress: str | None = None,
        plan: Sequence[PlanTask] | None = None,
        callers_plan: bool = False,
        taints: bool = False,
        turn: str | None = None,
        route: Route | None = None,
        choice: Choice | None = None,
        detour: str | None = None,
        notes: Sequence[str] = (),
        observed: Observe | None = None,
        audit: AuditRecord | None = None,
    ) -> Outcome:
        """Returns what the journal holds at the key afterwards. `turn` is one to add to its thread."""
        known = await self._journal(
            "record",
            worker,
            effect,
            outcome=outcome.model_dump_json(exclude_defaults=True),
            changed=changed and {path: file.model_dump_json() if file else "null" for path, file in changed.items()},
            failed=bool(outcome.error),
            progress=progress,
            plan=plan and {task.id: task.model_dump_json() for task in plan},
            callers_plan=callers_plan,
            taints=taints,
            turn=turn,
            route=route and route.model_dump_json(),
            choice=choice and choice.model_dump_json(exclude_none=True),
            detour=detour,
            notes=notes or None,
            of=observed and observed.of,
            outcomes=observed and observed.outcomes,
            audit=audit,
        )
        return outcome if known == b"ok" else await Outcome.from_stored(known[0])

    async def permit(self, worker: Worker, effect: Effect, audit: AuditRecord) -> None:
        await self._held("permit", worker, effect.lease, key=effect.key, audit=audit)

    async def begin_call(self, worker: Worker, effect: Effect, audit: AuditRecord, seconds: float, again: bool) -> bool:
        """False when another request has begun it. `again`: whether it may run again if its gateway dies."""
        mode = "again" if again else "once"
        return bool(await self._journal("begin", worker, effect, audit=audit, mode=mode, ms=seconds * 1000) == b"ok")

    async def extend_call(self, worker: Worker, effect: Effect, seconds: float) -> None:
        await self._run("extend", worker, task=effect.lease.task, key=effect.key, ms=seconds * 1000)

    async def conclude(
        self, worker: Worker, effect: Effect, outcome: Outcome, *, replied: Replied | None = None, taints: bool = False
    ) -> Outcome:
        """Like `record`, for a call that the gateway made."""
        stored = outcome.model_dump_json(exclude_defaults=True)
        known = await self._journal(
            "conclude", worker, effect, outcome=stored, taints=taints, **vars(replied) if replied else {}
        )
        return outcome if known == b"ok" else await Outcome.from_stored(known[0])

    async def tool_session(self, tenant: str, task: str, server: str, new: str | None, lost: str | None) -> str | None:
        return text(await self._database.run("tool_session", tenant, task=task, server=server, new=new, lost=lost))

    async def spawn(self, worker: Worker, effect: Effect, child: NewTask, audit: AuditRecord) -> bool:
        """False when a sibling took the budget's last task first."""
        return bool(await self._journal("spawn", worker, effect, audit=audit, **child.arguments()) == b"ok")

    async def ask(self, worker: Worker, effect: Effect, question: Question) -> None:
        await self._journal(
            "ask", worker, effect, question=question.argument(), audit=question.asked if question.needs else None
        )

    async def wait(self, worker: Worker, wait: Wait, retention: int) -> Outcome | None:
        """The event, if one was there already."""
        ms = None if wait.seconds is None else math.ceil(wait.seconds * 1000)
        waited = {"topics": sorted(set(wait.topics)), "subject": wait.subject or ""}
        found = await self._journal("wait", worker, wait, **waited, ms=ms, retention=retention * 1000)
        return await Outcome.from_stored(found[0]) if found != b"ok" and found[0] else None

    async def publish(self, worker: Worker, effect: Effect, **arguments: object) -> bool:
        """False when the budget has too few tasks left for the handlers."""
        return bool(await self._journal("publish", worker, effect, **arguments) == b"ok")

    async def follow(self, worker: Worker, follow: Follow, child: str) -> tuple[list[Update], int, bool] | None:
        """The child's updates, where to go on, and whether it has ended. None: the key now waits for some."""
        asked = {"key": follow.key, "of": follow.of, "after": follow.after, "child": child}
        found = await self._held("follow", worker, follow.lease, **asked)
        return found and ([Update.stored(0, entry) for entry in found[0]], found[1], bool(found[2]))

    async def tell(self, tenant: str, task: str, voice: str, kind: str, text: str) -> None:
        await self._database.run("tell", tenant, task=task, voice=voice, kind=kind, text=text)

    async def print(self, worker: Worker, request: Print) -> None:
        await self._held(
            "print", worker, request.lease, number=request.number, text=request.text, most=limits.OUTPUT_BYTES
        )

    async def migrate(self, worker: Worker, lease: Lease, build: str) -> None:
        await self._held("migrate", worker, lease, code=worker.code, build=build)

    async def release(self, worker: Worker, lease: Lease, entered: dict[str, Header] | None) -> None:
        stored = None if entered is None else _HEADERS.dump_json(entered).decode()
        await self._held("release", worker, lease, entered=stored)

    async def park(self, worker: Worker, request: Park) -> bool:
        entered = _HEADERS.dump_json(request.entered).decode()
        return bool(await self._held("park", worker, request.lease, waiting=request.waiting, entered=entered) == b"ok")

    async def idle(self, worker: Worker, request: Idle) -> bool:
        return bool(await self._held("idle", worker, request.lease, waiting=request.waiting))

    async def finish(self, worker: Worker, lease: Lease, outcome: Outcome) -> None:
        state = State.FAILED if outcome.error else State.COMPLETED
        stored = outcome.model_dump_json(exclude_defaults=True)
        await give_way()
        reply, whose = None, {"fence": lease.fence, "worker": str(worker)}
        if not outcome.error:
            reply = await said(self._database, worker.tenant, lease.task, "assistant", outcome.value, **whose)
        await self._held("finish", worker, lease, state=state, outcome=stored, reply=reply)

    async def _field(self, tenant: str, key: str, field: str) -> bytes | None:
        found: bytes | None = await self._database.redis.hget(self._database.key(tenant, key), field)
        return found

    async def has_ended(self, tenant: str, task: str) -> bool:
        """Or is being canceled."""
        state, ending = await self._database.redis.hmget(self._database.key(tenant, f"task:{task}"), "state", "ending")
        return state is None or State(state.decode()).ended or ending is not None

    async def run_of(self, tenant: str, task: str) -> str:
        return text(await self._field(tenant, f"task:{task}", "run")) or ""

    async def job(self, tenant: str, task: str) -> Job:
        return await Job.from_stored(await self._field(tenant, f"task:{task}", "job") or b"{}")

    async def brief(self, tenant: str, task: str) -> Brief:
        return Brief.model_validate_json(await self._field(tenant, f"task:{task}", "brief") or b"")

    async def planned(self, tenant: str, task: str, id: str) -> PlanTask | None:
        found = await self._field(tenant, f"plan:{task}", id)
        return PlanTask.model_validate_json(found) if found else None

    async def starts_tainted(self, worker: Worker, task: str, planned: PlanTask) -> bool:
        return bool(await self._run("planned", worker, task=task, dependencies=planned.dependencies()))

    async def plan_is_callers(self, tenant: str, task: str) -> bool:
        return await self._field(tenant, f"task:{task}", "callers_plan") == b"1"

    async def zombie_is_spent(self, worker: Worker) -> bool:
        return bool(await self._run("spent", worker, seat=str(worker.seat), zombie=worker.instance))

    async def census(self, builder: Worker, census: Census) -> tuple[int, list[str], list[str]]:
        """The number of queued tasks, the idle zombies, and the busy ones."""
        queued, idle, busy = await self._run(
            "census",
            builder,
            seat=str(Seat(builder.seat.owner, Role.ZOMBIE)),
            **census.model_dump(include={"zombies", "dead", "retire"}),
        )
        return queued, [zombie.decode() for zombie in idle], [zombie.decode() for zombie in busy]
