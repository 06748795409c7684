"""The gateway as the worker of each agent on another framework."""

import asyncio
import logging
import uuid
from contextlib import suppress

from hivelet.engine.core import OUTAGES, Engine
from hivelet.engine.effects import Effects
from hivelet.engine.work import LeaseLost, Work, Worker
from hivelet.errors import HiveletError, Reason
from hivelet.link import messages as m
from hivelet.link.records import Outcome
from hivelet.pacing import paced
from hivelet.services.egress import Egress
from hivelet.services.errands import Errand
from hivelet.services.secrets import Secrets

log = logging.getLogger(__name__)
_SLOTS = 256
_LOOK_SECONDS = 0.5


class Outsiders:
    def __init__(self, engine: Engine, effects: Effects, secrets: Secrets, egress: Egress) -> None:
        self._engine = engine
        self._parts = (engine, effects, secrets, egress)
        self._instance = uuid.uuid4().hex

    async def _wanted(self) -> set[Worker]:
        catalogs = await self._engine.catalogs.readable()
        return {
            Worker(catalog.namespace, catalog.tenant, catalog.front(name), self._instance)
            for catalog in catalogs
            for name, spec in catalog.agents.items()
            if spec.a2a
        }

    async def serve(self) -> None:
        taking: dict[Worker, asyncio.Task[None]] = {}
        async with asyncio.TaskGroup() as group:
            while True:
                with suppress(*OUTAGES):
                    wanted = await self._wanted()
                    for worker in taking.keys() - wanted:
                        taking.pop(worker).cancel()
                    taking |= {
                        worker: group.create_task(self._take(worker, group)) for worker in wanted - taking.keys()
                    }
                await asyncio.sleep(_LOOK_SECONDS)

    async def _take(self, worker: Worker, group: asyncio.TaskGroup) -> None:
        slots = asyncio.Semaphore(_SLOTS)
        while True:
            await slots.acquire()
            try:
                (assignment,) = await paced(Work(self._engine, worker).take(), worker.namespace)
            except Exception as error:
                if not isinstance(error, OUTAGES):
                    log.exception("Cannot take a task of %s in %s", worker.seat, worker.namespace)
                slots.release()
                await asyncio.sleep(_LOOK_SECONDS)
            else:
                group.create_task(self._attempt(worker, assignment)).add_done_callback(lambda _: slots.release())

    async def _attempt(self, worker: Worker, assignment: m.Assignment) -> None:
        """After an outage the lease runs out, and the next attempt goes on from the journal."""
        work, errand, lease = Work(self._engine, worker), Errand(*self._parts, worker, assignment), assignment.lease
        running = asyncio.create_task(paced(self._finish(work, errand, assignment), worker.namespace))
        try:
            with self._engine.signals.watch(worker.tenant, f"halt:{lease.task}") as watch:
                running.add_done_callback(lambda _: watch.event.set())
                while not running.done():
                    await watch.changed()
                    with suppress(*OUTAGES):
                        if not running.done() and await work.renew([lease]):
                            break
            running.cancel()
            with suppress(*OUTAGES):
                if await self._engine.tasks.has_ended(worker.tenant, lease.task):
                    await errand.call_off()
                    with suppress(LeaseLost):
                        await work.release(lease)
        finally:
            running.cancel()

    async def _finish(self, work: Work, errand: Errand, assignment: m.Assignment) -> None:
        with suppress(LeaseLost, *OUTAGES):
            try:
                await work.finish(m.Finish(lease=assignment.lease, outcome=await errand.run()))
                return
            except HiveletError as error:
                failed = Outcome.failed(error.reason, error.message)
            except (LeaseLost, *OUTAGES):
                raise
            except Exception as error:
                log.exception("Task %s of an outside agent failed", assignment.lease.task)
                failed = Outcome.failed(
                    Reason.UNAVAILABLE, f"The gateway failed with {type(error).__name__}. See its log."
                )
            await work.finish(m.Finish(lease=assignment.lease, outcome=failed))
