"""Runs the operator, as `hivelet serve operator`. Only the Lease's holder watches and reconciles."""

import asyncio
import logging
import socket
import uuid

from pydantic import Field
from starlette.responses import PlainTextResponse

from hivelet.base import metrics, web
from hivelet.base.process import stop_requested
from hivelet.errors import HiveletError
from hivelet.k8s.connection import ApiConnection
from hivelet.k8s.kube import Kube, KubeError
from hivelet.protocol.credentials.signing import OVERLAP_SECONDS
from hivelet_operator.cluster.constraints import with_name_servers
from hivelet_operator.controllers.runner import Controllers
from hivelet_operator.pki.credentials import Credentials
from hivelet_operator.runtime import probes
from hivelet_operator.runtime.leadership import Leadership
from hivelet_operator.settings import PlatformSettings

log = logging.getLogger(__name__)
_HEALTH_PORT = 8080


class OperatorSettings(PlatformSettings):
    redis_secret: str | None = None
    """The name of the Secret to create for the bundled Redis."""
    tls_services: list[str] = []
    key_seconds: int = Field(ge=2 * OVERLAP_SECONDS)


async def _set_up(kube: Kube, credentials: Credentials) -> str:
    """Waits until the platform's Secrets exist, and then returns the cluster's id."""
    while True:
        try:
            await credentials.reconcile()
            if system := await kube.get("Namespace", "", "kube-system"):
                return str(system["metadata"]["uid"])
        except (KubeError, HiveletError) as error:
            log.warning("Cannot start yet: %s", error)
        await asyncio.sleep(1)


async def _operate(kube: Kube, settings: OperatorSettings) -> None:
    credentials = Credentials(
        kube, settings.namespace, settings.redis_secret, settings.tls_services, settings.key_seconds
    )
    settings = settings.model_copy(update={"cluster": await _set_up(kube, credentials)})
    if settings.network:
        settings.network = with_name_servers(settings.network)

    async def lead() -> None:
        log.info("Watching %s", ", ".join(settings.watched) or "every namespace")
        with metrics.LEADER.track_inprogress():
            await Controllers(kube, settings).serve(credentials)

    leadership = Leadership(kube, settings.namespace, f"{socket.gethostname()}_{uuid.uuid4().hex[:8]}")
    health = web.serving(PlainTextResponse("ok"), web.everywhere(_HEALTH_PORT), 0, None)
    async with health, asyncio.TaskGroup() as group:
        group.create_task(probes.serve(kube, settings))
        group.create_task(leadership.serve(lead))


async def serve(settings: OperatorSettings) -> None:
    # Each watch keeps a connection, so a limit on those could keep the Lease from being renewed.
    stop, kube = stop_requested(), Kube(ApiConnection.of_pod(most=0))
    try:
        async with asyncio.TaskGroup() as group:
            operating = group.create_task(_operate(kube, settings))
            await stop.wait()
            operating.cancel()
    finally:
        await kube.close()
