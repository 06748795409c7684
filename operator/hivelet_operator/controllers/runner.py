"""Runs all the controllers while this operator holds the Lease. A watch event only adds a key to a work queue."""

import asyncio
import logging
import ssl
import time
from contextlib import suppress
from operator import itemgetter

import aiohttp

from hivelet.errors import HiveletError
from hivelet.k8s.kube import Kube, KubeError, Manifest
from hivelet_operator.cluster.cache import CachedKube
from hivelet_operator.cluster.gateway import GatewayClient
from hivelet_operator.cluster.run_metadata import has_ended
from hivelet_operator.controllers.namespaces import Namespaces
from hivelet_operator.controllers.runs import Key, RunController
from hivelet_operator.controllers.scaling import Scaler
from hivelet_operator.controllers.schedules import Schedules, schedule_of
from hivelet_operator.controllers.triggers import affected_namespaces
from hivelet_operator.pki.credentials import GATEWAY, GUARDIAN, Credentials
from hivelet_operator.runtime.workqueue import WorkQueue
from hivelet_operator.settings import PlatformSettings

log = logging.getLogger(__name__)
_SWEEP_SECONDS, _FULL_SWEEP_SECONDS, _CREDENTIALS_SECONDS = 30, 600, 10


class Controllers:
    def __init__(self, kube: Kube, platform: PlatformSettings) -> None:
        self.kube, self.gateway = CachedKube(kube, platform, self._changed), GatewayClient(platform.cluster)
        self._scaler = Scaler(self.kube, self.gateway)
        self._reconciler = Namespaces(self.kube, self.gateway, self._scaler, platform)
        self._mirror = RunController(self.kube, self.gateway)
        self._namespaces = WorkQueue(self._reconciler.reconcile)
        self._runs: WorkQueue[Key] = WorkQueue(self._reconcile_run, group=itemgetter(0))
        self._schedules: WorkQueue[Key] = WorkQueue(Schedules(self.kube, self.gateway).reconcile, group=itemgetter(0))
        self._deletions = WorkQueue(self._mirror.cancel_deleted)
        self._deleted_runs: set[Key] = set()

    def _reconcile_soon(self, namespace: str) -> None:
        self._reconciler.note_change(namespace)
        self._namespaces.add(namespace)

    def _changed(self, old: Manifest | None, new: Manifest | None) -> None:
        found = new or old
        assert found
        if found["kind"] == "Run":
            self._run_changed(old, new, found)
            return
        namespaces = affected_namespaces(old, new, self._reconciler.known, self._reconciler.platform.namespace)
        for namespace in namespaces:
            self._reconcile_soon(namespace)
        if namespaces and found["kind"] == "CapabilityProfile":
            self._deletions.add(found["metadata"]["namespace"])

    def _run_changed(self, old: Manifest | None, new: Manifest | None, found: Manifest) -> None:
        metadata = found["metadata"]
        self._mirror.forget(key := (metadata["namespace"], metadata["name"]))
        # After a new list, another Run may have taken the name of a deleted one.
        if not new or "deletionTimestamp" in metadata or (old and old["metadata"]["uid"] != metadata["uid"]):
            self._deleted_runs.add(key)
            self._runs.add(key)
        if "schedule" in found["spec"]:
            self._schedules.add(key)
        elif not has_ended(found):
            self._runs.add(key)
        elif parent := schedule_of(found):
            self._schedules.add((key[0], parent))

    async def _reconcile_run(self, key: Key) -> float | None:
        # A deletion passes through the Run's own queue, so that a submission that is under way ends first.
        if key in self._deleted_runs:
            self._deleted_runs.remove(key)
            self._deletions.add(key[0])
        return await self._mirror.reconcile(key)

    async def _sweep(self) -> None:
        """Finds what was deleted while no operator was watching, or has come back with an older copy of Redis."""
        seen, full_at = set[str](), time.monotonic()
        while True:
            pause = 1
            with suppress(HiveletError):
                stored = set(filter(self._reconciler.platform.watches, await self.gateway.namespaces()))
                if time.monotonic() - full_at > _FULL_SWEEP_SECONDS:
                    seen, full_at = set(), time.monotonic()
                for namespace in stored - seen:
                    self._namespaces.add(namespace)
                    self._deletions.add(namespace)
                seen, pause = stored, _SWEEP_SECONDS
            await asyncio.sleep(pause)

    async def _keep_credentials(self, credentials: Credentials, session: aiohttp.ClientSession) -> None:
        while True:
            try:
                trusted = await credentials.reconcile()
            except Exception as error:
                # Only the type of an unexpected error is logged, because a parser's message may quote a key.
                cause = error if isinstance(error, KubeError | HiveletError) else type(error).__name__
                log.warning("Cannot reconcile the platform's Secrets: %s", cause)
                await asyncio.sleep(1)
                continue
            authorities = {"gateway_ca": trusted.get(GATEWAY), "guardian_ca": trusted[GUARDIAN]}
            platform = self._reconciler.platform.model_copy(update=authorities)
            if not self.gateway.known.is_set() or platform != self._reconciler.platform:
                self._reconciler.platform, trust = platform, ssl.create_default_context(cadata=platform.gateway_ca)
                self.gateway.configure(session, platform.gateway_url, trust)
                for namespace in self._reconciler.known:
                    self._reconcile_soon(namespace)
            await asyncio.sleep(_CREDENTIALS_SECONDS)

    async def reconcile_all(self) -> None:
        """Watches and reconciles until it is canceled. It starts once the gateway's address and CA are known."""
        async with self.kube.watching(), asyncio.TaskGroup() as group:
            await self.gateway.known.wait()
            for queue, workers in ((self._namespaces, 4), (self._runs, 8), (self._schedules, 16), (self._deletions, 1)):
                group.create_task(queue.serve(workers))
            group.create_task(self._scaler.serve())
            group.create_task(self._sweep())

    async def serve(self, credentials: Credentials) -> None:
        # Connections are unlimited, because each namespace that scales keeps one request waiting.
        connector, timeout = aiohttp.TCPConnector(limit=0), aiohttp.ClientTimeout(30, connect=3)
        async with aiohttp.ClientSession(connector=connector, timeout=timeout) as session, asyncio.TaskGroup() as group:
            group.create_task(self._keep_credentials(credentials, session))
            group.create_task(self.reconcile_all())
