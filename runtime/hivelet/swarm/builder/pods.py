"""Runs zombies as Kubernetes pods."""

import asyncio
import ssl
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import aiohttp

from hivelet.errors import Reason
from hivelet.k8s import pod_faults
from hivelet.k8s.kube import DIGEST, Kube, KubeError, Manifest, age_seconds
from hivelet.protocol.journal import Failure
from hivelet.protocol.worker.requests import PodExit
from hivelet.protocol.worker.zombies import ZOMBIES_PATH, BuilderSettings, ZombieRequest
from hivelet.resources.base import GROUP
from hivelet.swarm.builder.launcher import LAUNCH_FAILED, LaunchFailed, Zombie

_TIMEOUT = aiohttp.ClientTimeout(60, connect=3)
_DELETED = pod_faults.Fault(Reason.WORKER_LOST, "The zombie's pod was deleted.", "retry")


def _pod_exit(fault: pod_faults.Fault, **how: bool) -> PodExit:
    return PodExit.of(fault.reason, fault.message).model_copy(update=how)


def zombie_of(pod: Manifest, digest: str) -> Zombie:
    """Reads a zombie's state from its pod. `digest` is the digest of the current pod template."""
    metadata = pod["metadata"]
    fault = pod_faults.fault_of(pod, "sandbox" if f"{GROUP}/agent" in metadata.get("labels", {}) else "zombies")
    cause = delay = None
    if "deletionTimestamp" in metadata:
        cause = _pod_exit(pod_faults.eviction(pod) or _DELETED, deleted=True)
    elif fault and fault.outlook == "wait":
        delay = Failure.of(fault.reason, fault.message)
    elif fault:
        cause = _pod_exit(fault, final=fault.outlook == "final")
    return Zombie(
        id=metadata["uid"],
        age_seconds=age_seconds(pod),
        exited=cause is not None or pod_faults.has_stopped(pod),
        cause=cause,
        pending_cause=delay,
        outdated=metadata.get("annotations", {}).get(DIGEST) != digest,
    )


def _refused(message: str) -> LaunchFailed:
    fault = pod_faults.refusal(message, LAUNCH_FAILED)
    return LaunchFailed(fault.reason, fault.message)


@contextmanager
def _api() -> Iterator[None]:
    try:
        yield
    except KubeError as error:
        raise _refused(str(error)) from None


class Pods:
    """Launches zombies by asking the guardian for pods."""

    def __init__(self, settings: BuilderSettings, token_file: Path, on_change: Callable[[], None]) -> None:
        self._kube = Kube()
        self._settings, self._token_file = settings, token_file
        self._on_change = on_change
        self._namespace = settings.namespace
        self._selector = ",".join(f"{key}={value}" for key, value in settings.labels.items())
        self._trust = ssl.create_default_context(cadata=settings.guardian_ca)
        self._pods: dict[str, Manifest] = {}

    async def zombies(self) -> list[Zombie]:
        with _api():
            found = await self._kube.find("Pod", self._namespace, self._selector)
        before, self._pods = self._pods, {pod["metadata"]["uid"]: pod for pod in found}
        # A force-deleted pod simply disappears. It is reported, so that its task need not wait for its lease to expire.
        vanished = [Zombie(id, 0, True, _pod_exit(_DELETED, deleted=True)) for id in before.keys() - self._pods.keys()]
        return [*(zombie_of(pod, self._settings.digest) for pod in found), *vanished]

    async def start(self) -> None:
        url, body = self._settings.guardian_url + ZOMBIES_PATH, ZombieRequest(digest=self._settings.digest)
        headers = {"Authorization": f"Bearer {self._token_file.read_text().strip()}"}
        try:
            async with (
                aiohttp.ClientSession(timeout=_TIMEOUT) as session,
                session.post(url, json=body.model_dump(), headers=headers, ssl=self._trust) as reply,
            ):
                if not reply.ok:
                    raise _refused(await reply.text())
        except (aiohttp.ClientError, TimeoutError) as error:
            raise LaunchFailed(LAUNCH_FAILED, f"The guardian does not answer: {type(error).__name__}.") from None

    async def remove(self, id: str) -> None:
        if (pod := self._pods.get(id)) and "deletionTimestamp" not in pod["metadata"]:
            with _api():
                await self._kube.delete(pod)

    async def watch(self) -> None:
        while True:
            with suppress(KubeError):
                async for _ in self._kube.watch("Pod", self._namespace, {"labelSelector": self._selector}):
                    self._on_change()
            await asyncio.sleep(1)
