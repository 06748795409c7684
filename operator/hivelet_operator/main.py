"""`hivelet serve operator`. kopf watches, and every event only marks a key in a work queue."""

import asyncio
import logging
import secrets
from contextlib import suppress
from typing import Any

import aiohttp
import kopf

from hivelet.errors import HiveletError
from hivelet.kube import Kube, KubeError, manifest
from hivelet.resources.base import GROUP, VERSION
from hivelet_operator.gateway import Gateway
from hivelet_operator.namespaces import Namespaces
from hivelet_operator.render import MANAGED_SELECTOR
from hivelet_operator.runs import Runs, has_ended
from hivelet_operator.settings import Settings as Settings
from hivelet_operator.workqueue import WorkQueue

log = logging.getLogger(__name__)
_SWEEP_SECONDS = 30


async def ensure_redis_password(kube: Kube, namespace: str, name: str) -> None:
    password = secrets.token_hex(32)
    data = {"password": password, "redis.conf": f"requirepass {password}\n"}
    try:
        await kube.create(manifest("Secret", {"name": name, "namespace": namespace}, stringData=data))
    except KubeError as error:
        if error.status != 409:
            raise


class Operator:
    def __init__(self, kube: Kube, gateway: Gateway, platform: Settings) -> None:
        runs = Runs(kube, gateway)
        self._gateway = gateway
        self._namespaces = WorkQueue(Namespaces(kube, gateway, platform).reconcile)
        self._runs = WorkQueue(runs.reconcile)
        self._deletions = WorkQueue(runs.cancel_deleted)

    def _registry(self) -> kopf.OperatorRegistry:
        # Only `on.event`: kopf's other handlers copy the spec into an annotation, or add a finalizer.
        registry = kopf.OperatorRegistry()

        async def login(**arguments: Any) -> kopf.ConnectionInfo | None:
            return kopf.login_with_service_account(**arguments)

        async def namespace_changed(**arguments: Any) -> None:
            self._namespaces.add(arguments["namespace"])

        async def run_changed(**arguments: Any) -> None:
            found, namespace = arguments["event"]["object"], arguments["namespace"]
            if arguments["type"] == "DELETED" or "deletionTimestamp" in found["metadata"]:
                self._deletions.add(namespace)
            elif not has_ended(found):
                self._runs.add((namespace, arguments["name"]))

        kopf.on.login(registry=registry)(login)
        for plural in ("agents", "swarms", "capabilityprofiles"):
            kopf.on.event(GROUP, VERSION, plural, registry=registry)(namespace_changed)
        kopf.on.event("apps", "v1", "deployments", registry=registry)(namespace_changed)
        kopf.on.event(GROUP, VERSION, "runs", registry=registry)(run_changed)
        return registry

    async def _sweep(self) -> None:
        """Finds what was deleted while no operator was watching."""
        while True:
            with suppress(HiveletError):
                for namespace in await self._gateway.namespaces():
                    self._namespaces.add(namespace)
                    self._deletions.add(namespace)
            await asyncio.sleep(_SWEEP_SECONDS)

    async def _work(self) -> None:
        await asyncio.gather(self._namespaces.serve(4), self._runs.serve(8), self._deletions.serve(1), self._sweep())

    async def serve(self) -> None:
        settings = kopf.OperatorSettings()
        settings.posting.enabled = False
        settings.watching.label_selectors["apps", "v1", "deployments"] = MANAGED_SELECTOR
        working = asyncio.create_task(self._work())
        try:
            await kopf.operator(
                registry=self._registry(),
                settings=settings,
                standalone=True,
                clusterwide=True,
                liveness_endpoint="http://0.0.0.0:8080/healthz",
            )
        finally:
            working.cancel()


async def serve(platform: Settings) -> None:
    kube = Kube()
    if platform.redis_secret:
        await ensure_redis_password(kube, platform.namespace, platform.redis_secret)
    async with aiohttp.ClientSession(timeout=aiohttp.ClientTimeout(total=30, connect=3)) as session:
        log.info("Watching every namespace")
        await Operator(kube, Gateway(session, platform.gateway_url), platform).serve()
    await kube.close()
