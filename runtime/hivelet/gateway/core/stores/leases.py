"""Claims tasks for workers, and renews and ends their leases."""

import json
from collections.abc import Sequence
from typing import Any

from hivelet.gateway.core.records.tasks import NewTask, WorkerInfo
from hivelet.gateway.core.stores.journal import SIGNATURES, journal_of
from hivelet.gateway.core.stores.runs import FILES
from hivelet.gateway.core.stores.unparsed import unparsed_journal
from hivelet.gateway.storage.database import Database, pairs
from hivelet.gateway.storage.scripts import Script
from hivelet.guardian.grants import CallerInfo, Grant
from hivelet.protocol.journal import EffectSignature
from hivelet.protocol.tasks import CarriedJournal, Lease, TaskConfig, TaskInput
from hivelet.protocol.worker.link import Assignment, Demand, UnfinishedWork
from hivelet.protocol.worker.requests import Idle, Park, PodReport
from hivelet.protocol.worker.sandbox import STORE_FILES
from hivelet.resources.kinds.agent import Sandbox
from hivelet.resources.pools import Role, WorkerPool
from hivelet.resources.spec.common import Budget

_STORE_FILES_SECONDS = 120


def _unfinished(entered: bytes, approvals: list[bytes], asking: list[bytes]) -> UnfinishedWork:
    stored = pairs(approvals)
    keys = {field.partition(" ")[0] for field in stored} | {key.decode() for key in asking}
    headers = {key: stored.get(f"{key} header") for key in keys - {""}}
    return UnfinishedWork(
        entered=SIGNATURES.validate_json(entered),
        asked={key: header and EffectSignature.model_validate_json(header) for key, header in headers.items()},
    )


async def _assignment(pool: WorkerPool, found: list[Any], unparsed: bool) -> Assignment:
    task, run, retry, fence, task_config, task_input, files, workspace, headers, answers, upgraded, unfinished = found
    stored, matches, unmatched_calls, has_calls = retry or (None, [], None, False)
    request, carried = await TaskInput.from_stored(task_input), stored and await CarriedJournal.from_stored(stored)
    if not (carried and carried.task == CarriedJournal.identity(str(pool), request)):
        carried = CarriedJournal(task="")
    function = CarriedJournal.function_id(str(pool), request) if retry else ""
    config, earlier_files = TaskConfig.model_validate_json(task_config), json.loads(files[1] or "{}")
    if not (config.chat or pool.role is Role.ZOMBIE):
        # An agent that another has called gets what the user has sent, and none of its caller's own files.
        earlier_files = {path: file for path, file in earlier_files.items() if path.startswith("inputs/")}
    return Assignment(
        lease=Lease(task=task, fence=fence),
        run=run,
        task_config=config,
        task_input=request,
        inputs=FILES.validate_json(files[0]),
        earlier_files=earlier_files,
        workspace=carried.workspace | {path: json.loads(file) for path, file in pairs(workspace).items()},
        journal=await unparsed_journal(headers, answers) if unparsed else await journal_of(headers, answers),
        earlier=carried.model_copy(update={"workspace": {}, "function": function}),
        matches={key: old.decode() for key, old in pairs(matches).items()},
        unmatched_calls=(unmatched_calls or b"").decode().split(),
        run_has_earlier_calls=bool(has_calls),
        upgraded=bool(upgraded or unfinished),
        to_check=unfinished and _unfinished(*unfinished),
    )


class LeaseStore:
    """Stores leases. Every write carries a fencing number, so a worker that has lost a task cannot change it."""

    def __init__(self, database: Database) -> None:
        self._database = database

    async def _run(self, script: Script, worker: WorkerInfo, /, **arguments: Any) -> Any:
        return await self._database.run(script, worker.tenant, worker=str(worker), **arguments)

    async def _run_leased(self, script: Script, worker: WorkerInfo, lease: Lease, /, **arguments: Any) -> Any:
        return await self._run(script, worker, task=lease.task, fence=lease.fence, **arguments)

    async def claim(
        self, worker: WorkerInfo, seconds: float, most: int = 1, build: str = "", *, unparsed: bool = False
    ) -> tuple[list[Assignment], int | None]:
        """Claims up to `most` queued tasks, without waiting for any. It also returns the time if it has left none.

        With `unparsed`, the journals' large values are `Verbatim`, which only `Frames.encode_reply` can send.
        """
        zombie = worker.instance if worker.pool.role is Role.ZOMBIE else None
        who: dict[str, object] = {"pod": worker.pod, "code": worker.code, "old": worker.old}
        who = {"zombie": zombie, "sandbox": worker.is_sandbox} if zombie else who
        found, *emptied = await self._run(
            Script("core/lua/leases/claim.lua", max_concurrent=2),
            worker,
            pool=str(worker.pool),
            lease_ms=seconds * 1000,
            most=most,
            build=build,
            **who,
        )
        return [await _assignment(worker.pool, each, unparsed) for each in found], emptied[0] if emptied else None

    async def renew(
        self,
        worker: WorkerInfo,
        leases: Sequence[Lease],
        seconds: float,
        *,
        closed: int | None = None,
        only_ending: bool = False,
    ) -> dict[Lease, bool]:
        """Renews the leases, and returns those whose tasks the worker must stop.

        Each maps to whether the worker keeps the lease until the task has stopped. With `closed`, which is the number
        of a link that has closed, leases only get shorter.
        """
        held = [(lease.task, lease.fence) for lease in leases]
        revoked = await self._run(
            Script("core/lua/leases/renew.lua"),
            worker,
            leases=held,
            lease_ms=seconds * 1000,
            closed=closed,
            only_ending=only_ending,
        )
        return {leases[index]: bool(keeps) for index, keeps in revoked}

    async def renew_all(self, worker: WorkerInfo, seconds: float, link: int | None) -> list[str]:
        """Renews all of a worker's leases, and returns the tasks that may continue.

        `link` is the number of the worker's new link, or None if the worker's event loop is blocked.
        """
        return [
            task.decode()
            for task in await self._run(
                Script("core/lua/leases/renew_all.lua"), worker, lease_ms=seconds * 1000, link=link
            )
        ]

    async def end_all(self, tenant: str) -> None:
        await self._database.run(Script("core/lua/leases/end_all.lua"), tenant)

    async def extend_all(self, tenant: str, seconds: float) -> None:
        await self._database.run(Script("core/lua/leases/extend_all.lua"), tenant, lease_ms=seconds * 1000)

    async def migrate(self, worker: WorkerInfo, lease: Lease, build: str) -> None:
        await self._run_leased(Script("core/lua/leases/migrate.lua"), worker, lease, code=worker.code, build=build)

    async def release(self, worker: WorkerInfo, lease: Lease, entered: dict[str, EffectSignature] | None) -> None:
        stored = None if entered is None else SIGNATURES.dump_json(entered).decode()
        await self._run_leased(Script("core/lua/leases/release.lua"), worker, lease, entered=stored)

    async def park(self, worker: WorkerInfo, request: Park) -> bool:
        entered = SIGNATURES.dump_json(request.entered).decode()
        return bool(
            await self._run_leased(
                Script("core/lua/leases/park.lua"),
                worker,
                request.lease,
                waiting=request.waiting,
                entered=entered,
                idle_ms=round(request.idle_seconds * 1000),
            )
            == b"ok"
        )

    async def idle(self, worker: WorkerInfo, request: Idle) -> bool:
        script, ms = Script("core/lua/leases/idle.lua"), round(request.idle_seconds * 1000)
        return bool(await self._run_leased(script, worker, request.lease, waiting=request.waiting, idle_ms=ms))

    async def zombie_has_finished(self, worker: WorkerInfo) -> bool:
        return bool(
            await self._run(
                Script("core/lua/workers/zombie_finished.lua"),
                worker,
                pool=str(worker.pool),
                zombie=worker.instance,
                sandbox=worker.is_sandbox,
            )
        )

    async def report_sandboxes(self, builder: WorkerInfo, report: PodReport, sandbox: Sandbox | None) -> Demand:
        """Records the report of an Agent's builder, and retires the sandboxes that are no longer needed."""
        pool = WorkerPool(builder.pool.owner, Role.ZOMBIE)
        config = TaskConfig(grant=Grant(models=[]), origin=CallerInfo(name=str(builder.pool)))
        budget = Budget(seconds=_STORE_FILES_SECONDS)
        queued, idle, busy, ms = await self._run(
            Script("core/lua/workers/report_sandboxes.lua"),
            builder,
            pool=str(pool),
            store_files=NewTask("", pool, STORE_FILES, config, TaskInput(entry=STORE_FILES), budget).arguments(),
            idle_ms=sandbox.idle_seconds * 1000 if sandbox else 0,
            most=(most := sandbox.max if sandbox else 0),
            **report.model_dump(include={"zombies", "dead", "retire"}),
        )
        return Demand(queued=queued, warm=0, max=most, idle=idle, busy=busy, recheck_seconds=ms and ms / 1000)

    async def report_pods(self, builder: WorkerInfo, report: PodReport) -> tuple[int, list[str], list[str]]:
        """Records a builder's report, and returns the number of queued tasks, the idle zombies and the busy ones."""
        queued, idle, busy = await self._run(
            Script("core/lua/workers/report_pods.lua"),
            builder,
            pool=str(WorkerPool(builder.pool.owner, Role.ZOMBIE)),
            **report.model_dump(include={"zombies", "dead", "retire"}),
        )
        return queued, [zombie.decode() for zombie in idle], [zombie.decode() for zombie in busy]
