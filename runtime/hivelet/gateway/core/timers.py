"""The engine's background work: timers, purges and gauges."""

import asyncio
import logging
from collections.abc import Awaitable, Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Protocol, TypeVar

from cachetools import TTLCache

from hivelet.base import metrics
from hivelet.errors import Reason
from hivelet.gateway.core.engine import Engine
from hivelet.gateway.core.facts import failure
from hivelet.gateway.core.stalls import StallDetector
from hivelet.gateway.storage.database import OUTAGES, REFUSALS, NamespaceUnavailable
from hivelet.guardian.decisions import OUT_OF_TIME
from hivelet.protocol.journal import Outcome

log = logging.getLogger(__name__)
T = TypeVar("T")
_TICK_SECONDS, _GAUGE_SECONDS = 0.25, 5
_failing: TTLCache[str, None] = TTLCache(10_000, 60)
"""The namespaces whose failure has been logged in the last minute."""
_EXPIRED = Outcome.failed(Reason.DENIED, "Nobody said yes before the question expired.")
_UNANSWERED = Outcome.failed(Reason.TIMEOUT, "The caller did not answer in time.")
_DUE = {
    "late": failure(OUT_OF_TIME),
    "unknown": Outcome.failed(
        Reason.OUTCOME_UNKNOWN, "The gateway died during the call, which may or may not have had its effect."
    ),
    "timeout": Outcome.failed(Reason.TIMEOUT, "Nothing came in time."),
}


@contextmanager
def _within(namespace: str) -> Iterator[None]:
    """A failure while serving one namespace stays in that namespace."""
    try:
        yield
    except NamespaceUnavailable:
        pass
    except OUTAGES:
        raise
    except Exception:
        if namespace not in _failing:
            _failing[namespace] = None
            log.exception("The background work of %s failed. The other namespaces go on.", namespace)


class PollDue(Protocol):
    """The type of `poll_due` with its engine bound, which is what a feature gets."""

    async def __call__(
        self, claim: Callable[[str], Awaitable[Sequence[T]]], send: Callable[[str, str, T], Awaitable[None]]
    ) -> None: ...


async def serve(engine: Engine) -> None:
    stalls = StallDetector(engine)
    async with asyncio.TaskGroup() as group:
        group.create_task(engine.pubsub.listen())
        group.create_task(stalls.serve())
        group.create_task(_fire_timers(engine, stalls))
        group.create_task(engine.presence.serve())
        group.create_task(_gauge(engine))
        group.create_task(
            poll_due(engine, engine.files.claim_expired, lambda _, tenant, run: engine.files.clear(tenant, run))
        )


async def poll_due(
    engine: Engine, claim: Callable[[str], Awaitable[Sequence[T]]], send: Callable[[str, str, T], Awaitable[None]]
) -> None:
    """Keeps sending what is due in any tenant. A claim that is not settled comes due again."""

    async def guarded(namespace: str, tenant: str, due: T) -> None:
        try:
            await send(namespace, tenant, due)
        except Exception:
            log.exception("Cannot send what is due in %s", namespace)

    async with asyncio.TaskGroup() as group:
        while True:
            with suppress(*OUTAGES):
                for namespace, tenant in (await engine.catalogs.tenants()).items() if engine.health.healthy else ():
                    with _within(namespace):
                        for due in await claim(tenant):
                            group.create_task(guarded(namespace, tenant, due))
            await asyncio.sleep(2 * _TICK_SECONDS)


async def tick(engine: Engine, tenant: str, awake_ms: int | None = None) -> bool:
    """Fires a batch of what is due, and says whether there may be more. No lease that ended after `awake_ms` is."""
    more, expired = await engine.tasks.fire_timers(tenant, _DUE, engine.config.lease_seconds, awake_ms)
    for id in expired:
        if found := await engine.questions.get(tenant, id):
            record = found[0].asked.later(outcome="expire", reason=Reason.DENIED)
            ending = (_EXPIRED, record) if found[0].needs else (_UNANSWERED, None)
            await engine.questions.refuse(tenant, id, *ending)
    return more


async def _fire_timers(engine: Engine, stalls: StallDetector) -> None:
    warned = False
    while True:
        more = False
        try:
            # In this order, so that a stall at any point is either owed, or comes after `awake_ms`.
            tenants, awake_ms = await asyncio.gather(engine.catalogs.tenants(), engine.tasks.now_ms())
            owed = stalls.take_owed()
            if recovering := not engine.health.healthy:
                await engine.health.check()
                # Nobody could renew during an outage, and no worker gets here until a Service has seen this ready.
                owed = engine.config.lease_seconds
            for namespace, tenant in tenants.items() if owed else ():
                with _within(namespace):
                    await engine.leases.extend_all(tenant, owed)
            if recovering:
                engine.health.healthy, warned = True, False
            # A batch for each in turn, so that no tenant's backlog holds up another's timers.
            for namespace, tenant in tenants.items():
                with _within(namespace):
                    more |= await tick(engine, tenant, awake_ms)
        except OUTAGES as error:
            if not warned:
                log.warning("Redis does not answer: %s", error)
            metrics.STORE_FAILURES.inc()
            engine.health.healthy, warned = False, True
        await asyncio.sleep(0 if more else _TICK_SECONDS)


async def _gauge(engine: Engine) -> None:
    while True:
        with suppress(*OUTAGES, *REFUSALS):
            counts = []
            for namespace, tenant in (await engine.catalogs.tenants()).items():
                with _within(namespace):
                    counts.append(await engine.runs.backlog(tenant))
            for index, name in enumerate(("tasks", "questions")):
                metrics.BACKLOG.labels(name).set(sum(each[index] for each in counts))
            for kind, size in zip(("used", "max"), await engine.database.memory(), strict=True):
                metrics.STORE_BYTES.labels(kind).set(size)
        await asyncio.sleep(_GAUGE_SECONDS)
