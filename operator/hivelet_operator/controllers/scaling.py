"""Gives each agent the replicas that its tasks need, and removes only pods that run no task."""

import asyncio
import logging
import time
from collections.abc import Mapping
from dataclasses import dataclass, field

from hivelet.errors import HiveletError
from hivelet.k8s.kube import KubeError, Manifest
from hivelet.k8s.pod_faults import has_stopped
from hivelet.resources.base import GROUP
from hivelet.resources.kinds.agent import Scaling
from hivelet_operator.cluster.cache import CachedKube
from hivelet_operator.cluster.gateway import GatewayClient
from hivelet_operator.controllers.readiness import is_current, pods_of
from hivelet_operator.render.children import deployment_name

log = logging.getLogger(__name__)
_COST = "controller.kubernetes.io/pod-deletion-cost"
# A pod's deletion cost is this minus the present Unix time, which keeps the cost negative and within 32 bits.
_COST_EPOCH = 1_750_000_000


@dataclass
class ScalingState:
    """Holds the scaling state of one Deployment."""

    scaling: Scaling
    replicas: int
    needed_at: float = field(default_factory=time.monotonic)
    """The time when all the replicas were last needed."""


def _is_ready(pod: Manifest) -> bool:
    return any((each["type"], each["status"]) == ("Ready", "True") for each in pod["status"].get("conditions", []))


class Scaler:
    def __init__(self, kube: CachedKube, gateway: GatewayClient) -> None:
        self._kube, self._gateway = kube, gateway
        self._agents: dict[str, Mapping[str, ScalingState]] = {}
        self._polls: dict[str, asyncio.Task[dict[str, int]]] = {}
        self._new: asyncio.Queue[str] = asyncio.Queue()

    def track(self, namespace: str, agents: Mapping[str, ScalingState]) -> None:
        """Sets the agents to scale in a namespace. The keys are Agents' names or, for old versions, queue names."""
        if namespace not in self._agents:
            self._new.put_nowait(namespace)
        for name, before in self._agents.get(namespace, {}).items():
            if name in agents:
                agents[name].needed_at = before.needed_at
        # The open request of an idle namespace could otherwise keep the change from being acted on for minutes.
        if agents != self._agents.get(namespace) and (poll := self._polls.get(namespace)):
            poll.cancel()
        self._agents[namespace] = agents

    async def serve(self) -> None:
        async with asyncio.TaskGroup() as group:
            while True:
                group.create_task(self._follow(await self._new.get()))

    async def _follow(self, namespace: str) -> None:
        needed: dict[str, int] = {}
        while self._agents[namespace]:
            try:
                needed = await self._next_demand(namespace, needed)
                for name, demand in needed.items():
                    await self._consider(namespace, name, demand)
            except (KubeError, HiveletError) as error:
                log.warning("Cannot scale in %s just now: %s", namespace, error)
                needed = {}
                await asyncio.sleep(0.5)
        del self._agents[namespace]

    async def _next_demand(self, namespace: str, known: dict[str, int]) -> dict[str, int]:
        """Returns the replicas that each agent needs, or nothing if `track` has ended the wait."""
        agents = self._agents[namespace]
        # An agent that has yet to be scaled down must be looked at again soon, so the gateway may not wait for long.
        is_settled = all(name not in agents or agents[name].replicas == known[name] for name in known)
        poll = self._polls[namespace] = asyncio.create_task(self._gateway.needed(namespace, known, may_rest=is_settled))
        try:
            await asyncio.wait([poll])
            return {} if poll.cancelled() else poll.result()
        finally:
            self._polls.pop(namespace).cancel()

    async def _consider(self, namespace: str, name: str, demand: int) -> None:
        if (agent := self._agents[namespace].get(name)) is None:
            return
        if demand >= agent.replicas:
            agent.needed_at = time.monotonic()
        # The gateway has already waited for `idleSeconds` before it reports a demand of zero.
        idle = not demand or time.monotonic() - agent.needed_at >= agent.scaling.idle_seconds
        if demand > agent.replicas or (demand < agent.replicas and idle):
            await self._scale(namespace, name, agent, agent.scaling.within(demand))

    async def _scale(self, namespace: str, name: str, agent: ScalingState, demand: int) -> None:
        deployment = await self._kube.live.get("Deployment", namespace, deployment_name(name))
        if deployment is None:
            return
        agent.replicas = deployment["spec"]["replicas"]
        if demand < agent.replicas:
            demand = await self._mark_idle_pods(namespace, name, deployment, demand)
        if demand != agent.replicas:
            unchanged = {"resourceVersion": deployment["metadata"]["resourceVersion"]}
            await self._kube.merge(deployment, {"metadata": unchanged, "spec": {"replicas": demand}})
            agent.replicas = demand

    async def _mark_idle_pods(self, namespace: str, name: str, deployment: Manifest, demand: int) -> int:
        """Marks idle pods as the first to be deleted, and returns the number of replicas to scale down to."""
        # The list must be current. A pod that it lacks would be counted out, and removed even if it runs a task.
        selector = f"{GROUP}/agent={name.partition('@')[0]}"
        found = pods_of(deployment, await self._kube.live.find("Pod", namespace, selector))
        # Kubernetes removes pods that are not ready first, whatever their deletion cost.
        pods = sorted((pod for pod in found if not has_stopped(pod)), key=_is_ready)
        replicas: int = deployment["spec"]["replicas"]
        if len(pods) > replicas or not all(is_current(pod, deployment) for pod in pods):
            return replicas
        # A pod that cannot start is kept, so that `Ready` keeps showing the reason and recovers by itself.
        demand = demand or int(not any(map(_is_ready, pods)))
        retired = await self._gateway.retire(namespace, [pod["metadata"]["uid"] for pod in pods], len(pods) - demand)
        going = [pod for pod in pods if pod["metadata"]["uid"] in retired]
        if any(map(_is_ready, going)) and not all(_is_ready(pod) for pod in pods if pod not in going):
            return replicas
        for pod in going:
            # The cost falls with time, so that a mark which a failed attempt left behind does not count.
            await self._kube.merge(pod, {"metadata": {"annotations": {_COST: str(_COST_EPOCH - int(time.time()))}}})
        return max(demand, len(pods) - len(going))
