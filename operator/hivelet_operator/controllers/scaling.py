"""Gives each agent the replicas that its tasks need, and takes away only pods that run none."""

import asyncio
import logging
import time
from collections.abc import Mapping
from dataclasses import dataclass, field

from hivelet.errors import HiveletError
from hivelet.k8s.kube import Kube, KubeError, Manifest
from hivelet.resources.base import GROUP
from hivelet.resources.kinds.agent import Scaling
from hivelet_operator.cluster.gateway import GatewayClient
from hivelet_operator.controllers.orphans import has_stopped
from hivelet_operator.controllers.readiness import is_current, pods_of
from hivelet_operator.render.children import deployment_name

log = logging.getLogger(__name__)
_COST = "controller.kubernetes.io/pod-deletion-cost"
_COST_EPOCH = 1_750_000_000


@dataclass
class Scaled:
    scaling: Scaling
    replicas: int
    needed_at: float = field(default_factory=time.monotonic)
    """When all of them were last needed."""


def _is_ready(pod: Manifest) -> bool:
    return any((each["type"], each["status"]) == ("Ready", "True") for each in pod["status"].get("conditions", []))


class Scaler:
    def __init__(self, kube: Kube, gateway: GatewayClient) -> None:
        self._kube, self._gateway = kube, gateway
        self._agents: dict[str, Mapping[str, Scaled]] = {}
        self._new: asyncio.Queue[str] = asyncio.Queue()

    def track(self, namespace: str, agents: Mapping[str, Scaled]) -> None:
        """`agents` is by name and, for old versions, by the name of their queue."""
        if namespace not in self._agents:
            self._new.put_nowait(namespace)
        for name, before in self._agents.get(namespace, {}).items():
            if name in agents:
                agents[name].needed_at = before.needed_at
        self._agents[namespace] = agents

    async def serve(self) -> None:
        async with asyncio.TaskGroup() as group:
            while True:
                group.create_task(self._follow(await self._new.get()))

    async def _follow(self, namespace: str) -> None:
        needed: dict[str, int] = {}
        while self._agents[namespace]:
            try:
                needed = await self._gateway.needed(namespace, needed)
                for name, need in needed.items():
                    await self._consider(namespace, name, need)
            except (KubeError, HiveletError) as error:
                log.warning("Cannot scale in %s just now: %s", namespace, error)
                needed = {}
                await asyncio.sleep(0.5)
        del self._agents[namespace]

    async def _consider(self, namespace: str, name: str, need: int) -> None:
        if (agent := self._agents[namespace].get(name)) is None:
            return
        if need >= agent.replicas:
            agent.needed_at = time.monotonic()
        # The gateway has waited `idleSeconds` already before it says none.
        idle = not need or time.monotonic() - agent.needed_at >= agent.scaling.idle_seconds
        if need > agent.replicas or (need < agent.replicas and idle):
            await self._scale(namespace, name, agent, agent.scaling.within(need))

    async def _scale(self, namespace: str, name: str, agent: Scaled, need: int) -> None:
        deployment = await self._kube.get("Deployment", namespace, deployment_name(name))
        if deployment is None:
            return
        agent.replicas = deployment["spec"]["replicas"]
        if need < agent.replicas:
            need = await self._make_room(namespace, name, deployment, need)
        if need != agent.replicas:
            unchanged = {"resourceVersion": deployment["metadata"]["resourceVersion"]}
            await self._kube.merge(deployment, {"metadata": unchanged, "spec": {"replicas": need}})
            agent.replicas = need

    async def _make_room(self, namespace: str, name: str, deployment: Manifest, need: int) -> int:
        """Marks idle pods as the ones to go, and gives the number that can be left."""
        found = pods_of(deployment, await self._kube.find("Pod", namespace, f"{GROUP}/agent={name.partition('@')[0]}"))
        # Kubernetes removes those that are not ready first, whatever their cost.
        pods = sorted((pod for pod in found if not has_stopped(pod)), key=_is_ready)
        now: int = deployment["spec"]["replicas"]
        if len(pods) > now or not all(is_current(pod, deployment) for pod in pods):
            return now
        # One that cannot start stays, so that `Ready` goes on saying why, and recovers by itself.
        need = need or int(not any(map(_is_ready, pods)))
        retired = await self._gateway.retire(namespace, [pod["metadata"]["uid"] for pod in pods], len(pods) - need)
        going = [pod for pod in pods if pod["metadata"]["uid"] in retired]
        if any(map(_is_ready, going)) and not all(_is_ready(pod) for pod in pods if pod not in going):
            return now
        for pod in going:
            # Ever lower, so that a mark from a step that failed does not count.
            await self._kube.merge(pod, {"metadata": {"annotations": {_COST: str(_COST_EPOCH - int(time.time()))}}})
        return max(need, len(pods) - len(going))
