"""Creates a zombie's pod when its builder asks for one.

The builder sends no manifest, and has no right to create pods. So whatever a zombie has beyond what its Swarm or Agent
defines was added by the cluster's own mutators, and the chart's policy `hivelet-zombies` checks that.
"""

import asyncio
from dataclasses import dataclass

from hivelet.errors import HiveletError, Reason
from hivelet.k8s.kube import DIGEST, Kube, Manifest
from hivelet.protocol.worker.link import AUDIENCE
from hivelet.resources.kinds.agent import AgentResource
from hivelet.resources.kinds.swarm import SwarmResource
from hivelet.resources.pools import Role, WorkerPool
from hivelet_operator.cluster.constraints import with_bounds
from hivelet_operator.pki.ca_bundle import authority_of
from hivelet_operator.pki.credentials import GATEWAY
from hivelet_operator.render.children import zombie_pod
from hivelet_operator.settings import PlatformSettings

ONLY_ITS_OWN = "A builder may only ask the guardian for the zombies of its own Swarm or Agent, and delete those."


def builder_of(user: str) -> tuple[str, str] | None:
    """Returns the namespace and the owner's name if the user is a builder's ServiceAccount."""
    match user.split(":"):
        case ["system", "serviceaccount", namespace, account]:
            pool = WorkerPool.of_account(account)
            return (namespace, pool.owner) if pool and pool.role is Role.BUILDER else None
    return None


@dataclass(frozen=True)
class ZombieLauncher:
    kube: Kube
    platform: PlatformSettings

    async def user_of(self, token: str) -> str:
        """Returns the name of the token's user, or an empty string if the token is not valid."""
        return str((await self.kube.user_of(token, AUDIENCE) or {}).get("username", ""))

    async def _owner(self, namespace: str, name: str) -> AgentResource | SwarmResource | None:
        if found := await self.kube.get("Swarm", namespace, name):
            return SwarmResource.model_validate(found)
        found = await self.kube.get("Agent", namespace, name)
        return AgentResource.model_validate(found) if found else None

    async def create(self, namespace: str, name: str, digest: str) -> Manifest:
        """Creates a zombie of the Swarm or Agent, if its pod still has the digest that the builder knows."""
        owner, platform, authority = await asyncio.gather(
            self._owner(namespace, name),
            with_bounds(self.kube, self.platform, namespace),
            authority_of(self.kube, self.platform.namespace, GATEWAY),
        )
        if owner is None or owner.spec.zombies is None or owner.spec.suspend:
            message = f"`{name}` is gone, is suspended, or has neither `zombies` nor a `sandbox`."
            raise HiveletError(Reason.DENIED, message)
        pod = zombie_pod(owner, owner.spec.zombies, platform.model_copy(update={"gateway_ca": authority}))
        # The operator replaces a builder only after it has made the zombies' NetworkPolicy.
        if pod["metadata"]["annotations"][DIGEST] != digest:
            raise HiveletError(Reason.DENIED, f"The zombies of `{name}` have changed. Waiting for its new builder.")
        return await self.kube.create(pod)
