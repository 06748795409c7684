"""`hivelet serve operator`. kopf watches, and every event only marks a key in a work queue."""

import asyncio
import logging
import ssl
from contextlib import suppress
from typing import Any

import aiohttp
import kopf
from pydantic import Field

from hivelet.errors import HiveletError
from hivelet.kube import Kube, KubeError
from hivelet.resources.base import GROUP, VERSION
from hivelet.signing import OVERLAP_SECONDS
from hivelet_operator.credentials import GATEWAY, Credentials
from hivelet_operator.gateway import Gateway
from hivelet_operator.namespaces import Namespaces
from hivelet_operator.render import MANAGED_SELECTOR
from hivelet_operator.runs import Runs, has_ended
from hivelet_operator.settings import Platform
from hivelet_operator.workqueue import WorkQueue

log = logging.getLogger(__name__)
_SWEEP_SECONDS = 30


class Settings(Platform):
    redis_secret: str | None = None
    """The Secret to make for the bundled Redis."""
    tls_services: list[str] = []
    key_seconds: int = Field(ge=2 * OVERLAP_SECONDS)


class Operator:
    def __init__(self, kube: Kube, gateway: Gateway, platform: Platform, credentials: Credentials) -> None:
        runs = Runs(kube, gateway)
        self._gateway = gateway
        self._platform = platform
        self._credentials = credentials
        self._known: set[str] = set()
        self._namespaces = WorkQueue(Namespaces(kube, gateway, platform).reconcile)
        self._runs = WorkQueue(runs.reconcile)
        self._deletions = WorkQueue(runs.cancel_deleted)

    def _registry(self) -> kopf.OperatorRegistry:
        # Only `on.event`: kopf's other handlers copy the spec into an annotation, or add a finalizer.
        registry = kopf.OperatorRegistry()

        async def login(**arguments: Any) -> kopf.ConnectionInfo | None:
            return kopf.login_with_service_account(**arguments)

        async def namespace_changed(**arguments: Any) -> None:
            self._known.add(arguments["namespace"])
            self._namespaces.add(arguments["namespace"])

        async def policy_changed(**arguments: Any) -> None:
            await namespace_changed(**arguments)
            for namespace in self._known if arguments["namespace"] == self._platform.namespace else ():
                self._namespaces.add(namespace)

        async def profile_changed(**arguments: Any) -> None:
            found = arguments["event"]["object"]
            self._deletions.add(arguments["namespace"])
            # Its status changes with every call, so a look after each write of that would never end.
            seen = found.get("status", {}).get("observedGeneration") == found["metadata"]["generation"]
            if not (seen and arguments["type"] == "MODIFIED"):
                await namespace_changed(**arguments)

        async def run_changed(**arguments: Any) -> None:
            found, namespace = arguments["event"]["object"], arguments["namespace"]
            if arguments["type"] == "DELETED" or "deletionTimestamp" in found["metadata"]:
                self._deletions.add(namespace)
            elif not has_ended(found):
                self._runs.add((namespace, arguments["name"]))

        kopf.on.login(registry=registry)(login)
        for plural in ("agents", "swarms"):
            kopf.on.event(GROUP, VERSION, plural, registry=registry)(namespace_changed)
        kopf.on.event(GROUP, VERSION, "capabilityprofiles", registry=registry)(profile_changed)
        kopf.on.event(GROUP, VERSION, "guardianpolicies", registry=registry)(policy_changed)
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
            try:
                await self._credentials.reconcile()
            except Exception as error:
                # No more than its type, unless it is one of ours: a parser's message may quote a key.
                said = error if isinstance(error, KubeError | HiveletError) else type(error).__name__
                log.warning("Cannot keep up the platform's Secrets: %s", said)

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


async def _first(credentials: Credentials) -> dict[str, str]:
    """The operator is not ready before this, so `helm install --wait` ends with a webhook that works."""
    while True:
        try:
            return await credentials.reconcile()
        except (KubeError, HiveletError) as error:
            log.warning("Cannot set up the platform's Secrets yet: %s", error)
        await asyncio.sleep(1)


async def serve(settings: Settings) -> None:
    kube = Kube()
    credentials = Credentials(
        kube, settings.namespace, settings.redis_secret, settings.tls_services, settings.key_seconds
    )
    platform = settings.model_copy(update={"gateway_ca": (await _first(credentials)).get(GATEWAY)})
    connector = aiohttp.TCPConnector(ssl=ssl.create_default_context(cadata=platform.gateway_ca))
    async with aiohttp.ClientSession(connector=connector, timeout=aiohttp.ClientTimeout(30, connect=3)) as session:
        log.info("Watching every namespace")
        await Operator(kube, Gateway(session, platform.gateway_url), platform, credentials).serve()
    await kube.close()
