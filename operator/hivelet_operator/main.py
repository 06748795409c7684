"""Runs the operator, as `hivelet serve operator`. Every replica watches, but only the Lease's holder reconciles."""

import asyncio
import logging
import socket
import uuid
from contextlib import suppress
from typing import Any

import kopf
from pydantic import Field

from hivelet.base import metrics
from hivelet.errors import HiveletError
from hivelet.k8s.kube import Kube, KubeError, Manifest
from hivelet.protocol.credentials.signing import OVERLAP_SECONDS
from hivelet.resources.kinds.registry import KINDS
from hivelet_operator.cluster import watches
from hivelet_operator.cluster.constraints import with_name_servers
from hivelet_operator.cluster.run_metadata import has_ended
from hivelet_operator.controllers.runner import Controllers
from hivelet_operator.controllers.runs import Key
from hivelet_operator.pki.credentials import Credentials
from hivelet_operator.runtime import probes
from hivelet_operator.runtime.leadership import Leadership
from hivelet_operator.settings import PlatformSettings

log = logging.getLogger(__name__)


class OperatorSettings(PlatformSettings):
    redis_secret: str | None = None
    """The name of the Secret to create for the bundled Redis."""
    tls_services: list[str] = []
    key_seconds: int = Field(ge=2 * OVERLAP_SECONDS)


class Operator:
    """Tracks the existing namespaces and Runs, which the controllers start with when this replica becomes leader."""

    def __init__(self, kube: Kube, platform: PlatformSettings, credentials: Credentials) -> None:
        self._parts = (kube, platform, credentials)
        self._namespaces: set[str] = set()
        self._runs: set[Key] = set()
        self._controllers: Controllers | None = None

    def changed(self, kind: str, type: str | None, found: Manifest) -> None:
        key = (found["metadata"]["namespace"], found["metadata"]["name"])
        if kind != "Run":
            self._namespaces.add(key[0])
        elif type == "DELETED" or has_ended(found):
            self._runs.discard(key)
        else:
            self._runs.add(key)
        if self._controllers:
            self._controllers.changed(kind, type, found)

    async def lead(self) -> None:
        self._controllers = Controllers(*self._parts, self._namespaces, self._runs)
        try:
            with metrics.LEADER.track_inprogress():
                await self._controllers.serve()
        finally:
            self._controllers = None


async def _set_up(kube: Kube, credentials: Credentials) -> str:
    """Waits until the platform's Secrets and the CRDs exist, and then returns the cluster's id."""
    while True:
        try:
            await credentials.reconcile()
            # kopf discovers the kinds only once, so they must be served before it starts.
            for kind in KINDS:
                await kube.find(kind, credentials.namespace)
            if system := await kube.get("Namespace", "", "kube-system"):
                return str(system["metadata"]["uid"])
        except (KubeError, HiveletError) as error:
            log.warning("Cannot start yet: %s", error)
        await asyncio.sleep(1)


async def serve(settings: OperatorSettings) -> None:
    kube = Kube()
    credentials = Credentials(
        kube, settings.namespace, settings.redis_secret, settings.tls_services, settings.key_seconds
    )
    settings = settings.model_copy(update={"cluster": await _set_up(kube, credentials)})
    if settings.network:
        settings.network = with_name_servers(settings.network)
    operator, stop = Operator(kube, settings, credentials), asyncio.Event()
    leadership = Leadership(kube, settings.namespace, f"{socket.gethostname()}_{uuid.uuid4().hex[:8]}")
    leading = asyncio.create_task(leadership.serve(operator.lead))
    leading.add_done_callback(lambda _: stop.set())
    probing = asyncio.create_task(probes.serve(kube, settings))
    registry = watches.registry(operator.changed, kopf.login_with_service_account)

    @kopf.on.cleanup(registry=registry)
    async def hand_over(**_: Any) -> None:
        leading.cancel()
        await asyncio.wait([leading])

    log.info("Watching %s", ", ".join(settings.watched) or "every namespace")
    try:
        await kopf.operator(
            registry=registry,
            settings=watches.settings(),
            standalone=True,
            clusterwide=not settings.watched,
            namespaces=settings.watched,
            liveness_endpoint="http://0.0.0.0:8080/healthz",
            stop_flag=stop,
        )
    finally:
        for task in (probing, leading):
            task.cancel()
            with suppress(asyncio.CancelledError):
                await task
        await kube.close()
