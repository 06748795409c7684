"""Runs all the controllers while this operator holds the Lease. A watch event only adds a key to a work queue."""

import asyncio
import logging
import ssl
from collections.abc import Iterable
from contextlib import suppress
from operator import itemgetter

import aiohttp

from hivelet.errors import HiveletError
from hivelet.k8s.kube import Kube, KubeError, Manifest
from hivelet_operator.cluster.gateway import GatewayClient
from hivelet_operator.cluster.run_metadata import has_ended
from hivelet_operator.controllers.namespaces import Namespaces
from hivelet_operator.controllers.runs import Key, RunController
from hivelet_operator.controllers.scaling import Scaler
from hivelet_operator.controllers.schedules import Schedules, schedule_of
from hivelet_operator.pki.credentials import GATEWAY, GUARDIAN, Credentials
from hivelet_operator.runtime.workqueue import WorkQueue
from hivelet_operator.settings import PlatformSettings

log = logging.getLogger(__name__)
_SWEEP_SECONDS, _CREDENTIALS_SECONDS = 30, 10


class Controllers:
    def __init__(
        self,
        kube: Kube,
        platform: PlatformSettings,
        credentials: Credentials,
        namespaces: set[str],
        runs: Iterable[Key],
    ) -> None:
        self._credentials, self._known = credentials, namespaces
        self._gateway = GatewayClient(platform.cluster)
        self._scaler = Scaler(kube, self._gateway)
        self._reconciler = Namespaces(kube, self._gateway, self._scaler, platform)
        self._mirror = RunController(kube, self._gateway)
        self._namespaces = WorkQueue(self._reconciler.reconcile)
        self._runs: WorkQueue[Key] = WorkQueue(self._mirror.reconcile, group=itemgetter(0))
        self._schedules: WorkQueue[Key] = WorkQueue(Schedules(kube, self._gateway).reconcile, group=itemgetter(0))
        self._deletions = WorkQueue(self._mirror.cancel_deleted)
        for key in runs:
            self._runs.add(key)
            self._schedules.add(key)

    def changed(self, kind: str, type: str | None, found: Manifest) -> None:
        metadata = found["metadata"]
        namespace, gone = metadata["namespace"], type == "DELETED" or "deletionTimestamp" in metadata
        if kind == "Run":
            self._mirror.forget(key := (namespace, metadata["name"]))
            if "schedule" in found["spec"]:
                self._schedules.add(key)
            elif gone:
                self._deletions.add(namespace)
            elif not has_ended(found):
                self._runs.add(key)
            elif parent := schedule_of(found):
                self._schedules.add((namespace, parent))
            return
        if kind == "CapabilityProfile":
            self._deletions.add(namespace)
            # A profile's status changes with every model call, so reconciling after each status write would never end.
            if type == "MODIFIED" and found["status"]["observedGeneration"] == metadata["generation"]:
                return
        applies_everywhere = (
            kind in ("GuardianPolicy", "CapabilityProfile") and namespace == self._reconciler.platform.namespace
        )
        for each in self._known if applies_everywhere else [namespace]:
            self._namespaces.add(each)

    async def _sweep(self) -> None:
        """Finds what was deleted while no operator was watching."""
        while True:
            pause = 1
            with suppress(HiveletError):
                for namespace in filter(self._reconciler.platform.watches, await self._gateway.namespaces()):
                    self._namespaces.add(namespace)
                    self._deletions.add(namespace)
                pause = _SWEEP_SECONDS
            await asyncio.sleep(pause)

    async def _keep_credentials(self, session: aiohttp.ClientSession) -> None:
        while True:
            try:
                trusted = await self._credentials.reconcile()
            except Exception as error:
                # Only the type of an unexpected error is logged, because a parser's message may quote a key.
                cause = error if isinstance(error, KubeError | HiveletError) else type(error).__name__
                log.warning("Cannot reconcile the platform's Secrets: %s", cause)
                await asyncio.sleep(1)
                continue
            authorities = {"gateway_ca": trusted.get(GATEWAY), "guardian_ca": trusted[GUARDIAN]}
            platform = self._reconciler.platform.model_copy(update=authorities)
            if not self._gateway.known.is_set() or platform != self._reconciler.platform:
                self._reconciler.platform, trust = platform, ssl.create_default_context(cadata=platform.gateway_ca)
                self._gateway.configure(session, platform.gateway_url, trust)
                for namespace in self._known:
                    self._namespaces.add(namespace)
            await asyncio.sleep(_CREDENTIALS_SECONDS)

    async def serve(self) -> None:
        # Connections are unlimited, because each namespace that scales keeps one request waiting.
        connector, timeout = aiohttp.TCPConnector(limit=0), aiohttp.ClientTimeout(30, connect=3)
        async with aiohttp.ClientSession(connector=connector, timeout=timeout) as session, asyncio.TaskGroup() as group:
            group.create_task(self._keep_credentials(session))
            await self._gateway.known.wait()
            for queue, workers in ((self._namespaces, 4), (self._runs, 8), (self._schedules, 16), (self._deletions, 1)):
                group.create_task(queue.serve(workers))
            group.create_task(self._scaler.serve())
            group.create_task(self._sweep())
