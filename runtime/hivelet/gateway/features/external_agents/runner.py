"""Makes the gateway act as the worker of each external agent."""

import asyncio
import logging
import uuid
from contextlib import suppress

from hivelet.base.pacing import paced
from hivelet.errors import HiveletError, Reason
from hivelet.gateway.core.leases import Leases
from hivelet.gateway.core.records.tasks import WorkerInfo
from hivelet.gateway.features.external_agents.client import ExternalServices, ExternalTask
from hivelet.gateway.storage.database import OUTAGES, LeaseLost
from hivelet.gateway.storage.pubsub import PubSub
from hivelet.protocol.journal import Outcome
from hivelet.protocol.worker.link import Assignment
from hivelet.protocol.worker.requests import Finish

log = logging.getLogger(__name__)
_SLOTS = 256
_POLL_SECONDS = 0.5


class ExternalAgentRunner:
    """Claims and runs the tasks of every external agent, with a lease and a journal like any other worker."""

    def __init__(self, services: ExternalServices, pubsub: PubSub) -> None:
        self._services = services
        self._pubsub = pubsub
        self._instance = uuid.uuid4().hex

    async def _desired_workers(self) -> set[WorkerInfo]:
        catalogs = await self._services.catalogs.readable()
        return {
            WorkerInfo(catalog.namespace, catalog.tenant, catalog.entry_pool(name), self._instance)
            for catalog in catalogs
            for name, spec in catalog.agents.items()
            if spec.a2a
        }

    async def serve(self) -> None:
        """Keeps one claim loop running for each external agent in the catalogs."""
        claim_loops: dict[WorkerInfo, asyncio.Task[None]] = {}
        async with asyncio.TaskGroup() as group:
            while True:
                with suppress(*OUTAGES):
                    wanted = await self._desired_workers()
                    for worker in claim_loops.keys() - wanted:
                        claim_loops.pop(worker).cancel()
                    claim_loops |= {
                        worker: group.create_task(self._claim_tasks(worker, group))
                        for worker in wanted - claim_loops.keys()
                    }
                await asyncio.sleep(_POLL_SECONDS)

    async def _claim_tasks(self, worker: WorkerInfo, group: asyncio.TaskGroup) -> None:
        slots = asyncio.Semaphore(_SLOTS)
        while True:
            await slots.acquire()
            try:
                (assignment,) = await paced(self._services.leases_of(worker).claim(), worker.namespace)
            except Exception as error:
                if not isinstance(error, OUTAGES):
                    log.exception("Cannot claim a task of %s in %s", worker.pool, worker.namespace)
                slots.release()
                await asyncio.sleep(_POLL_SECONDS)
            else:
                group.create_task(self._attempt(worker, assignment)).add_done_callback(lambda _: slots.release())

    async def _attempt(self, worker: WorkerInfo, assignment: Assignment) -> None:
        """Runs one attempt at a task, and renews its lease meanwhile.

        After an outage of Redis the lease runs out, and the next attempt continues from the journal.
        """
        leases, task, lease = (
            self._services.leases_of(worker),
            ExternalTask(self._services, worker, assignment),
            assignment.lease,
        )
        running = asyncio.create_task(paced(self._finish(leases, task, assignment), worker.namespace))
        try:
            with self._pubsub.watch(worker.tenant, f"halt:{lease.task}") as watch:
                running.add_done_callback(lambda _: watch.event.set())
                while not running.done():
                    await watch.changed()
                    with suppress(*OUTAGES):
                        if not running.done() and await leases.renew([lease]):
                            break
            running.cancel()
            with suppress(*OUTAGES):
                if await self._services.tasks.has_ended(worker.tenant, lease.task):
                    await task.cancel_remote()
                    with suppress(LeaseLost):
                        await leases.release(lease)
        finally:
            running.cancel()

    async def _finish(self, leases: Leases, task: ExternalTask, assignment: Assignment) -> None:
        with suppress(LeaseLost, *OUTAGES):
            try:
                await leases.finish(Finish(lease=assignment.lease, outcome=await task.run()))
                return
            except HiveletError as error:
                failed = Outcome.failed(error.reason, error.message)
            except (LeaseLost, *OUTAGES):
                raise
            except Exception as error:
                log.exception("Task %s of an external agent failed", assignment.lease.task)
                failed = Outcome.failed(
                    Reason.UNAVAILABLE, f"The gateway failed with {type(error).__name__}. See its log."
                )
            await leases.finish(Finish(lease=assignment.lease, outcome=failed))
