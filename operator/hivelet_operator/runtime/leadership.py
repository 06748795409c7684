"""Elects a leader with a Lease, so that only one operator reconciles at a time."""

import asyncio
import logging
import time
from collections.abc import Callable, Coroutine
from contextlib import suppress
from datetime import UTC, datetime
from typing import Any, NoReturn

from hivelet.k8s.kube import Kube, KubeError, Manifest, manifest

log = logging.getLogger(__name__)
_NAME = "hivelet-operator"
# The holder stops working two seconds before another replica may start. Each replica measures that on its own clock.
_LEASE_SECONDS, _WORK_SECONDS = 10, 8
_RENEW_SECONDS, _POLL_SECONDS = 2, 0.5


class Leadership:
    def __init__(self, kube: Kube, namespace: str, identity: str) -> None:
        self._kube, self._namespace, self._identity = kube, namespace, identity
        self._seen: tuple[Manifest | None, float] = ({}, 0.0)

    def _is_free(self, spec: Manifest | None) -> bool:
        first_look = self._seen[0] == {}
        if spec != self._seen[0]:
            self._seen = (spec, time.monotonic())
        # If the Lease was deleted, its holder keeps working until its next renewal, and then creates it again.
        holder = spec.get("holderIdentity") if spec else None if first_look else "unknown"
        return not holder or holder == self._identity or time.monotonic() - self._seen[1] > _LEASE_SECONDS

    async def _take(self, holding: bool) -> bool:
        """Takes or renews the Lease, and returns False if another replica holds it."""
        found = await self._kube.get("Lease", self._namespace, _NAME)
        if not (self._is_free(found and found["spec"]) or (holding and found is None)):
            return False
        now = datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%S.%fZ")
        spec = {"holderIdentity": self._identity, "leaseDurationSeconds": _LEASE_SECONDS, "renewTime": now}
        if found:
            await self._kube.replace({**found, "spec": spec})
        else:
            await self._kube.create(manifest("Lease", {"name": _NAME, "namespace": self._namespace}, spec=spec))
        return True

    async def _acquire(self) -> float:
        while True:
            begun = asyncio.get_running_loop().time()
            with suppress(KubeError, TimeoutError):
                async with asyncio.timeout(_WORK_SECONDS / 2):
                    if await self._take(False):
                        return begun
            await asyncio.sleep(_POLL_SECONDS)

    async def _keep(self, renewed: float) -> None:
        """Renews the Lease repeatedly, and returns when it is lost or may have been lost."""
        with suppress(TimeoutError):
            async with asyncio.timeout_at(renewed + _WORK_SECONDS) as term:
                pause: float = _RENEW_SECONDS
                while True:
                    await asyncio.sleep(pause)
                    begun, pause = asyncio.get_running_loop().time(), _POLL_SECONDS
                    with suppress(KubeError):
                        if not await self._take(True):
                            return
                        term.reschedule(begun + _WORK_SECONDS)
                        pause = _RENEW_SECONDS

    async def _release(self) -> None:
        with suppress(KubeError, TimeoutError):
            async with asyncio.timeout(_RENEW_SECONDS):
                found = await self._kube.get("Lease", self._namespace, _NAME)
                if found and found["spec"].get("holderIdentity") == self._identity:
                    await self._kube.replace({**found, "spec": {**found["spec"], "holderIdentity": ""}})

    async def serve(self, work: Callable[[], Coroutine[Any, Any, None]]) -> NoReturn:
        """Starts `work` each time that this replica becomes the leader. When canceled, it releases the Lease."""
        try:
            while True:
                renewed = await self._acquire()
                log.info("Leading")
                try:
                    async with asyncio.TaskGroup() as group:
                        working = group.create_task(work())
                        await self._keep(renewed)
                        working.cancel()
                finally:
                    log.info("No longer leading")
        finally:
            await self._release()
