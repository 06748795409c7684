"""Runs the engine's background work: timers, the removal of expired files, and gauges."""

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
_TIMER_SETS = {"deadlines", "leases", "calls", "timers", "expiring", "search:stale", "reservations", "questions"}
"""The sorted sets whose due members `tick` handles."""
_EXPIRED = Outcome.failed(Reason.DENIED, "Nobody said yes before the question expired.")
_UNANSWERED = Outcome.failed(Reason.TIMEOUT, "The caller did not answer in time.")
_TIMER_OUTCOMES = {
    "late": failure(OUT_OF_TIME),
    "unknown": Outcome.failed(
        Reason.OUTCOME_UNKNOWN, "The gateway died during the call, which may or may not have had its effect."
    ),
    "timeout": Outcome.failed(Reason.TIMEOUT, "Nothing came in time."),
}


@contextmanager
def _contain_failures(namespace: str) -> Iterator[None]:
    """Logs a failure in one namespace's background work, and keeps it from affecting the other namespaces."""
    try:
        yield
    except NamespaceUnavailable:
        pass
    except OUTAGES:
        raise
    except Exception:
        if namespace not in _failing:
            _failing[namespace] = None
            log.exception("The background work of %s failed. The other namespaces are not affected.", namespace)


class PollDue(Protocol):
    """Describes `poll_due` with its engine bound, which is the form that a feature gets."""

    async def __call__(
        self,
        name: str,
        claim: Callable[[str], Awaitable[Sequence[T]]],
        send: Callable[[str, str, T], Awaitable[None]],
    ) -> None: ...


async def serve(engine: Engine) -> None:
    stalls = StallDetector(engine)
    async with asyncio.TaskGroup() as group:
        group.create_task(engine.subscription.serve())
        group.create_task(engine.pubsub.drop_unused())
        group.create_task(stalls.serve())
        group.create_task(_fire_timers(engine, stalls))
        group.create_task(engine.presence.serve())
        group.create_task(_gauge(engine))
        group.create_task(
            poll_due(
                engine, "bucketed", engine.files.claim_expired, lambda _, tenant, run: engine.files.clear(tenant, run)
            )
        )


async def poll_due(
    engine: Engine,
    name: str,
    claim: Callable[[str], Awaitable[Sequence[T]]],
    send: Callable[[str, str, T], Awaitable[None]],
) -> None:
    """Keeps claiming the due items of the sorted set `name`, and calls `send` on each.

    An item that is not settled is due again.
    """

    async def guarded(namespace: str, tenant: str, due: T) -> None:
        try:
            await send(namespace, tenant, due)
        except Exception:
            log.exception("A background delivery or cleanup failed in namespace %s", namespace)

    async with asyncio.TaskGroup() as group:
        while True:
            with suppress(*OUTAGES):
                for namespace, tenant in engine.schedule.take(name).items() if engine.health.healthy else ():
                    with _contain_failures(namespace):
                        for due in await claim(tenant):
                            group.create_task(guarded(namespace, tenant, due))
            await asyncio.sleep(_TICK_SECONDS)


async def tick(engine: Engine, tenant: str, awake_ms: int | None = None) -> bool:
    """Fires a batch of due timers, and says whether there may be more. It spares leases that ended after `awake_ms`."""
    more, expired = await engine.tasks.fire_timers(tenant, _TIMER_OUTCOMES, engine.config.lease_seconds, awake_ms)
    for id in expired:
        if (found := await engine.questions.get(tenant, id)) and found[0].needs:
            record = found[0].asked.later(outcome="expire", reason=Reason.DENIED)
            await engine.questions.refuse(tenant, found[0], _EXPIRED, record)
        elif found:
            await engine.questions.give_up(tenant, id, _UNANSWERED)
    return more


async def _fire_timers(engine: Engine, stalls: StallDetector) -> None:
    warned = False
    while True:
        more = False
        try:
            # The time is read first, so that any stall either counts towards the extension, or comes after `awake_ms`.
            tenants, awake_ms = await asyncio.gather(engine.schedule.tenants(), engine.tasks.now_ms())
            extension = stalls.take_lease_extension()
            if recovering := not engine.health.healthy:
                await engine.health.check()
                # No worker could renew during the outage, and none can reach this gateway until it is seen as ready.
                extension = engine.config.lease_seconds
            for namespace, tenant in tenants.items() if extension else ():
                with _contain_failures(namespace):
                    await engine.leases.extend_all(tenant, extension)
            if recovering:
                engine.health.healthy, warned = True, False
                engine.presence.announce_again()
            # Each tenant gets one batch in turn, so that no tenant's backlog delays another's timers.
            for namespace, tenant in engine.schedule.due(awake_ms).items():
                with _contain_failures(namespace):
                    if _TIMER_SETS.intersection(await engine.schedule.look(tenant)):
                        more |= await tick(engine, tenant, awake_ms)
        except OUTAGES as error:
            engine.schedule.look_at_all()
            if not warned:
                log.warning("Redis does not answer: %s", error)
            metrics.STORE_FAILURES.inc()
            engine.health.healthy, warned = False, True
        await asyncio.sleep(0 if more else _TICK_SECONDS)


async def _gauge(engine: Engine) -> None:
    while True:
        backlogs = engine.schedule.backlogs.values()
        metrics.BACKLOG.labels("tasks").set(sum(each.queued for each in backlogs))
        metrics.BACKLOG.labels("questions").set(sum(each.questions for each in backlogs))
        with suppress(*OUTAGES, *REFUSALS):
            for kind, size in zip(("used", "max"), await engine.database.memory(), strict=True):
                metrics.STORE_BYTES.labels(kind).set(size)
        await asyncio.sleep(_GAUGE_SECONDS)
