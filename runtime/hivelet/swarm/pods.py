"""Zombies as Pods."""

import asyncio
import json
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

from hivelet.errors import Reason
from hivelet.kube import DIGEST, Kube, KubeError, Manifest, age_seconds
from hivelet.link.records import Failure
from hivelet.swarm.launcher import LaunchFailed, Zombie

_CANNOT_START = ("ImagePullBackOff", "ErrImageNeverPull", "InvalidImageName", "CreateContainerError")


def cause_of(pod: Manifest) -> Failure | None:
    status = pod.get("status", {})
    if status.get("phase") == "Failed" and status.get("reason"):
        return Failure.of(status["reason"], status.get("message", "The pod was stopped."))
    state = (status.get("containerStatuses") or [{}])[0].get("state", {})
    if (waiting := state.get("waiting", {})).get("reason") in _CANNOT_START:
        return Failure.of(waiting["reason"], f"Check `zombies.image`. {waiting.get('message', '')}")
    ended = state.get("terminated", {})
    if ended.get("reason") == "OOMKilled":
        limit = pod["spec"]["containers"][0]["resources"]["limits"]["memory"]
        return Failure.of("OOMKilled", f"The zombie went over its {limit}. Raise `zombies.resources.limits.memory`.")
    if ended.get("exitCode"):
        message = f"The zombie exited with status {ended['exitCode']}. {ended.get('message', '')}"
        return Failure.of(Reason.WORKER_LOST, message.strip())
    return None


@contextmanager
def _api() -> Iterator[None]:
    try:
        yield
    except KubeError as error:
        raise LaunchFailed(str(error)) from None


class Pods:
    def __init__(self, template: str, on_change: Callable[[], None]) -> None:
        self._kube = Kube()
        self._template: Manifest = json.loads(template)
        self._on_change = on_change
        metadata = self._template["metadata"]
        self._namespace = metadata["namespace"]
        self._selector = ",".join(f"{key}={value}" for key, value in metadata["labels"].items())
        self._pods: dict[str, Manifest] = {}

    async def zombies(self) -> list[Zombie]:
        with _api():
            found = await self._kube.find("Pod", self._namespace, self._selector)
        self._pods = {pod["metadata"]["uid"]: pod for pod in found if "deletionTimestamp" not in pod["metadata"]}
        return [self._zombie(pod) for pod in self._pods.values()]

    def _zombie(self, pod: Manifest) -> Zombie:
        metadata, cause = pod["metadata"], cause_of(pod)
        return Zombie(
            id=metadata["uid"],
            age_seconds=age_seconds(pod),
            exited=cause is not None or pod.get("status", {}).get("phase") in ("Succeeded", "Failed"),
            cause=cause,
            outdated=metadata.get("annotations", {}).get(DIGEST) != self._template["metadata"]["annotations"][DIGEST],
        )

    async def start(self) -> None:
        with _api():
            await self._kube.create(self._template)

    async def remove(self, id: str) -> None:
        with _api():
            await self._kube.delete(self._pods[id])

    async def watch(self) -> None:
        while True:
            with suppress(KubeError):
                async for _ in self._kube.changes("Pod", self._namespace, self._selector):
                    self._on_change()
            await asyncio.sleep(1)
