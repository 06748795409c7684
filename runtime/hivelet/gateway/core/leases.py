"""Serves the requests with which a worker claims, keeps and releases tasks."""

import asyncio
import time
from collections.abc import AsyncIterator, Iterator, Sequence, Sized
from contextlib import contextmanager, nullcontext

from hivelet.base.pacing import yield_if_slow
from hivelet.base.values import check_json
from hivelet.errors import HiveletError, Reason
from hivelet.gateway.core.effects import CHILD_POLL_SECONDS
from hivelet.gateway.core.engine import Engine
from hivelet.gateway.core.records.tasks import WorkerInfo
from hivelet.gateway.core.telemetry.genai import commit_span
from hivelet.gateway.storage.pubsub import TopicWatch, Watch
from hivelet.protocol.journal import EffectSignature
from hivelet.protocol.tasks import Lease
from hivelet.protocol.worker.effects import Commit
from hivelet.protocol.worker.link import Assignment, Demand
from hivelet.protocol.worker.requests import (
    AppendOutput,
    Download,
    Finish,
    Idle,
    Migrate,
    Park,
    PodReport,
    Upload,
    WatchAnswers,
)
from hivelet.resources.pools import Role, WorkerPool

_DRAINED_SECONDS = 600


class Leases:
    """Serves the requests of one worker that are not effects."""

    def __init__(self, engine: Engine, worker: WorkerInfo) -> None:
        self._engine = engine
        self._store = engine.leases
        self._tasks = engine.tasks
        self._worker = worker
        self._queue: Watch | None = None
        self._is_drained = False
        """Whether the worker's queues were empty at the last claim, and have been watched ever since."""

    @contextmanager
    def watching_queue(self) -> Iterator[Watch]:
        """Watches the worker's queues between its claims too, so that a claim which would find nothing is not sent.

        A change of the catalog wakes the claim too, which is how an idle worker learns that its tenant was replaced.
        """
        worker = self._worker
        with self._engine.pubsub.watch(worker.tenant, f"queue:{worker.pool}", "queued", "catalog") as self._queue:
            try:
                yield self._queue
            finally:
                self._queue, self._is_drained = None, False

    async def claim(
        self, most: int = 1, build: str = "", *, unparsed: bool = False, load: Sized = ()
    ) -> list[Assignment]:
        """Waits until a task is queued, then claims up to `most`. `load` holds the tasks that the worker is running."""
        worker, seconds = self._worker, self._engine.config.lease_seconds
        with nullcontext(self._queue) if self._queue else self.watching_queue() as watch:
            waits = self._is_drained
            while True:
                if waits:
                    await self._wait_for_task(watch, load)
                waits, self._is_drained = True, False
                claimed, emptied_us = await self._store.claim(worker, seconds, most, build, unparsed=unparsed)
                # A zombie also learns from a claim that it has been retired, so it keeps asking.
                if emptied_us and worker.pool.role is not Role.ZOMBIE:
                    self._is_drained = True
                    watch.has_read(emptied_us)
                if claimed:
                    return [self._for_worker(each) for each in claimed]

    async def _wait_for_task(self, watch: Watch, load: Sized) -> None:
        begun = time.monotonic()
        watch.idle_since = lambda: None if load else begun
        try:
            await (watch.changed(_DRAINED_SECONDS) if self._is_drained else watch.changed())
        finally:
            watch.idle_since = lambda: None
        self._is_drained = False
        if load:
            # A worker with fewer tasks gets there first, even if it is linked to another gateway.
            await asyncio.sleep(min(len(load), 3) / 1000)

    def _for_worker(self, assignment: Assignment) -> Assignment:
        # Only the gateway calls the servers, so a worker need not know where they are or what they are sent.
        grant = assignment.task_config.grant.model_copy(update={"servers": []})
        task_config = assignment.task_config.model_copy(update={"grant": grant})
        return assignment.model_copy(update={"task_config": task_config, "file_bytes": self._engine.files.file_bytes})

    async def renew(self, leases: Sequence[Lease]) -> dict[Lease, bool]:
        """Renews the leases, and returns those whose tasks the worker must stop.

        Each maps to whether the worker keeps the lease until the task has stopped.
        """
        return await self._store.renew(self._worker, leases, self._engine.config.lease_seconds) if leases else {}

    async def revoked(self, leases: Sequence[Lease]) -> dict[Lease, bool]:
        """Returns the same as `renew`, without renewing anything."""
        return await self._store.renew(self._worker, leases, 0) if leases else {}

    async def link_opened(self, link: int) -> None:
        """Renews all the worker's leases, if this link is a reconnect."""
        if link:
            await self._store.renew_all(self._worker, self._engine.config.lease_seconds, link)

    async def link_closed(self, leases: Sequence[Lease], link: int = 0) -> None:
        """Shortens the leases to the grace period within which the worker may reconnect."""
        # A zombie keeps its whole lease, so that its builder has time to report why it died.
        zombie, seconds = self._worker.pool.role is Role.ZOMBIE, self._engine.config.grace_seconds
        if leases:
            await self._store.renew(self._worker, leases, seconds, closed=link, only_ending=zombie)

    async def renew_while_blocked(self) -> list[str]:
        """Renews the leases of a worker whose event loop is blocked, and returns the tasks that may continue."""
        return await self._store.renew_all(self._worker, self._engine.config.lease_seconds, None)

    async def watch_changes(self) -> AsyncIterator[None]:
        """Yields when the worker may have lost a lease or, for a builder, when demand may have changed."""
        worker = self._worker
        topics = [f"worker:{worker}"]
        if worker.pool.role is Role.BUILDER:
            topics = [f"demand:{WorkerPool(worker.pool.owner, Role.ZOMBIE)}", "catalog"]
        with self._engine.pubsub.watch(worker.tenant, *topics) as watch:
            while True:
                yield
                await watch.changed()

    async def watch_answers(self, request: WatchAnswers) -> AsyncIterator[list[str]]:
        """Yields the request's keys as they get their answers. Each wake reads only the keys that were signalled."""
        keys = {f"answer:{request.lease.task}/{key}": key for key in request.keys}
        with self._engine.pubsub.adding(TopicWatch(), self._worker.tenant, list(keys)) as watch:
            watch.topics.update(keys)
            while keys:
                # A watch that has timed out notes the empty topic.
                signalled, watch.topics = keys.keys() if "" in watch.topics else watch.topics & keys.keys(), set()
                answered = await self._tasks.answered(self._worker, request.lease, [keys[each] for each in signalled])
                for key in answered:
                    del keys[f"answer:{request.lease.task}/{key}"]
                if answered:
                    yield answered
                if keys:
                    await watch.changed(CHILD_POLL_SECONDS)

    async def park(self, request: Park) -> bool:
        """Parks the task and returns True, unless an answer that it waits for has already arrived."""
        return await self._store.park(self._worker, request)

    async def idle(self, request: Idle) -> bool:
        """Records whether the task is only waiting, and returns whether it counts as idle."""
        return await self._store.idle(self._worker, request)

    async def release(self, lease: Lease, entered: dict[str, EffectSignature] | None = None) -> None:
        await self._store.release(self._worker, lease, entered)

    async def migrate(self, request: Migrate) -> None:
        await self._store.migrate(self._worker, request.lease, request.build)

    async def finish(self, request: Finish) -> None:
        check_json(request.outcome.value, "The result")
        await yield_if_slow()
        engine, tenant, id = self._engine, self._worker.tenant, request.lease.task
        waiter = engine.waiters.get((tenant, id))
        found = await self._tasks.finish(self._worker, request, views=waiter is not None)
        if waiter is not None and found and (view := await engine.runs.view_of(tenant, id, found)).state.ended:
            waiter.ended = view
        if request.last_step and engine.telemetry.traces:
            step, run = Commit(lease=request.lease, **dict(request.last_step)), await self._tasks.run_of(tenant, id)
            engine.telemetry.send_effect_span(commit_span(step), run, step, step.seconds)

    async def append_output(self, request: AppendOutput) -> None:
        await self._tasks.append_output(self._worker, request)

    async def upload(self, request: Upload) -> None:
        snapshot = await self._tasks.snapshot(self._worker, request.lease)
        await self._engine.files.add(self._worker.tenant, snapshot.run, request.contents)

    async def download(self, request: Download) -> list[bytes]:
        snapshot = await self._tasks.snapshot(self._worker, request.lease)
        return await self._engine.files.parts(self._worker.tenant, snapshot.run, list(dict.fromkeys(request.digests)))

    async def report_pods(self, request: PodReport) -> Demand:
        """Records a builder's report on its zombies, and returns the demand for them."""
        worker = self._worker
        if worker.pool.role is not Role.BUILDER:
            raise HiveletError(Reason.DENIED, "Only a builder may report on zombies.")
        catalog = await self._engine.catalogs.get(worker.namespace)
        await self._engine.demand.block(
            worker.tenant, {str(WorkerPool(worker.pool.owner, Role.ZOMBIE)): request.holdup}
        )
        if agent := catalog.agents.get(worker.pool.owner):
            return await self._store.report_sandboxes(worker, request, None if agent.suspend else agent.sandbox)
        swarm = catalog.swarms.get(worker.pool.owner)
        queued, idle, busy = await self._store.report_pods(worker, request)
        zombies = swarm.zombies if swarm and not swarm.suspend else None
        warm, most = (zombies.warm, zombies.max) if zombies else (0, 0)
        return Demand(queued=queued, warm=warm, max=most, idle=idle, busy=busy)

    async def zombie_has_finished(self) -> bool:
        """Says whether this zombie has had its one attempt, or was retired before it had one."""
        return await self._store.zombie_has_finished(self._worker)
