"""Keeps one zombie for each queued or running task, plus the warm zombies, up to the swarm's maximum.

An Agent's builder does the same. A zombie that serves a sandbox counts as busy until the gateway retires it.
"""

import asyncio
import logging
import time
from contextlib import suppress

from hivelet import limits
from hivelet.errors import HiveletError
from hivelet.protocol.journal import Failure
from hivelet.protocol.worker.link import Demand
from hivelet.protocol.worker.requests import PodExit, PodReport
from hivelet.protocol.worker.settings import WorkerSettings
from hivelet.protocol.worker.zombies import BuilderSettings
from hivelet.sdk.runtime.connection import Link
from hivelet.swarm.builder.launcher import Launcher, LaunchFailed, Zombie

log = logging.getLogger(__name__)
_RESYNC_SECONDS = 10
_LONGEST_PAUSE_SECONDS = 10


def idle_wanted(demand: Demand) -> int:
    """Returns the number of idle zombies that should exist."""
    return max(0, min(demand.queued + demand.warm, demand.max - len(demand.busy)))


def to_retire(zombies: list[Zombie], demand: Demand) -> list[str]:
    """Returns the ids of the idle zombies to remove: the outdated, the expired, and the oldest of any surplus."""
    idle = sorted((zombie for zombie in zombies if zombie.id in demand.idle), key=lambda zombie: zombie.age_seconds)
    usable = [zombie for zombie in idle if not zombie.outdated and zombie.age_seconds < limits.ZOMBIE_IDLE_SECONDS]
    kept = usable[: idle_wanted(demand)]
    return [zombie.id for zombie in idle if zombie not in kept]


class Builder:
    """Reconciles a swarm's zombies with the demand that the gateway reports."""

    def __init__(self, link: Link, launcher: Launcher) -> None:
        self._link = link
        self._launcher = launcher
        self._failures = 0
        self._paused_until = 0.0
        self._resync_seconds: float = _RESYNC_SECONDS
        self._launch_failure: Failure | None = None
        """Why the last zombie could not be started."""

    def _back_off(self, cause: Failure) -> None:
        """Backs off after a failure, so that zombies that keep dying are replaced more and more slowly."""
        log.warning("A zombie failed. %s: %s", cause.reason, cause.message)
        self._paused_until = time.monotonic() + min(0.1 * 2**self._failures, _LONGEST_PAUSE_SECONDS)
        self._failures = min(self._failures + 1, 10)

    async def _report_pods(self, live: list[Zombie], dead: dict[str, PodExit], retire: list[str]) -> Demand:
        delay = next((zombie.pending_cause for zombie in live if zombie.pending_cause), self._launch_failure)
        report = PodReport(zombies=[zombie.id for zombie in live], dead=dead, retire=retire, holdup=delay)
        return await self._link.request(report, Demand)

    async def reconcile(self) -> None:
        zombies = await self._launcher.zombies()
        live = [zombie for zombie in zombies if not zombie.exited]
        dead = {zombie.id: zombie.cause for zombie in zombies if zombie.cause}
        demand = await self._report_pods(live, dead, [])
        if retire := to_retire(live, demand):
            # The gateway decides whether they may be removed, because one of them may have just taken a task.
            demand = await self._report_pods(live, {}, retire)
        self._resync_seconds = min(_RESYNC_SECONDS, demand.recheck_seconds or _RESYNC_SECONDS)
        if cause := next((cause for cause in dead.values() if not cause.deleted), None):
            self._back_off(cause)
        elif demand.busy:
            self._failures = 0
        for zombie in zombies:
            if zombie.id not in demand.idle and zombie.id not in demand.busy:
                await self._launcher.remove(zombie.id)
        if time.monotonic() >= self._paused_until:
            before, self._launch_failure = self._launch_failure, None
            try:
                for _ in range(idle_wanted(demand) - len(demand.idle)):
                    await self._launcher.start()
            except LaunchFailed as error:
                self._launch_failure = Failure.of(error.reason, error.message)
                self._back_off(self._launch_failure)
            if bool(before) != bool(self._launch_failure):
                self._link.demand_changed.set()

    async def serve(self) -> None:
        while True:
            self._link.demand_changed.clear()
            try:
                await self.reconcile()
            except HiveletError as error:
                self._back_off(Failure.of(error.reason, error.message))
            pause = self._paused_until - time.monotonic()
            with suppress(TimeoutError):
                async with asyncio.timeout(pause if pause > 0 else self._resync_seconds):
                    await self._link.demand_changed.wait()


async def serve(link: Link, settings: WorkerSettings) -> None:
    """Runs the builder, with pods in a cluster and with child processes in local mode."""
    launcher: Launcher
    if settings.builder:
        from hivelet.swarm.builder.pods import Pods

        launcher = Pods(
            BuilderSettings.model_validate_json(settings.builder), settings.token_file, link.demand_changed.set
        )
    else:
        from hivelet.swarm.builder.processes import Processes

        launcher = Processes(settings, link.demand_changed.set)
    await asyncio.gather(launcher.watch(), Builder(link, launcher).serve())
