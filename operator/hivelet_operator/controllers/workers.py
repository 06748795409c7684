"""Applies the children of a namespace's Agents and Swarms, and finds out whether each is ready."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace

from hivelet.base.redaction import redacted
from hivelet.errors import HiveletError, Reason
from hivelet.guardian.admission import findings
from hivelet.k8s.kube import KubeError, Manifest
from hivelet.k8s.pod_faults import CRASHED
from hivelet.protocol.versions import CodeVersion, OldVersion, queue_name
from hivelet.resources.base import Resource
from hivelet.resources.catalog import Catalog
from hivelet.resources.kinds.agent import AgentResource, AgentSpec, AgentStatus, OldVersionStatus, Sandbox
from hivelet.resources.kinds.swarm import SwarmResource, SwarmStatus, Zombies
from hivelet.resources.pools import Role, WorkerPool
from hivelet.resources.spec.packages import installer_name
from hivelet_operator.cluster import status
from hivelet_operator.cluster.apply import Applier
from hivelet_operator.cluster.status import READY, ConditionResult
from hivelet_operator.controllers.readiness import available, readiness
from hivelet_operator.controllers.references import References
from hivelet_operator.controllers.scaling import ScalingState
from hivelet_operator.controllers.zombie_checks import ZombieChecks
from hivelet_operator.render.children import (
    agent_children,
    deployment_name,
    old_deployment,
    swarm_children,
    zombie_pod,
)
from hivelet_operator.render.network import NamespaceNetwork
from hivelet_operator.render.objects import OLD_VERSION
from hivelet_operator.render.pods import installed_id
from hivelet_operator.render.services import installer_children, is_installer
from hivelet_operator.settings import PlatformSettings

SUSPENDED = ConditionResult("False", Reason.SUSPENDED, "Unset `spec.suspend` to resume.")


async def secrets_of(references: References, resource: Resource) -> ConditionResult:
    """Returns `READY` if all the Secrets that the gateway reads for the resource exist, or else the error."""
    try:
        await references.check_secrets(resource)
    except HiveletError as error:
        return ConditionResult.of(error)
    return READY


@dataclass
class Workers:
    """Reconciles Agents and Swarms during one pass over a namespace."""

    platform: PlatformSettings
    catalog: Catalog
    children: Applier
    references: References
    pods: list[Manifest]
    models: dict[str, ConditionResult]
    old_versions: list[OldVersion]
    network: NamespaceNetwork
    zombie_checks: ZombieChecks
    starting_servers: set[str] = field(default_factory=set)
    """The ToolServers that have neither started nor failed yet."""
    scaled: dict[str, ScalingState] = field(default_factory=dict)
    blocked_pools: dict[str, tuple[str, str]] = field(default_factory=dict)
    """The worker pools that cannot start a worker, each with a reason and a message."""
    starting: bool = False
    replicas: dict[str, str] = field(default_factory=dict)
    """The available and the wanted replicas of each Agent that has a Deployment, as in `1/2`."""

    async def reconcile(self, found: Manifest, resource: AgentResource | SwarmResource) -> ConditionResult:
        if resource.spec.suspend:
            await self.children.stop(found)
            return SUSPENDED
        problems = sorted(findings(resource, self.catalog), key=lambda finding: finding.is_missing_dependency)
        result = ConditionResult("False", problems[0].reason, problems[0].message) if problems else None
        try:
            if problems and not problems[0].is_missing_dependency:
                raise HiveletError(problems[0].reason, problems[0].message)
            live, rendered = await self.children.apply(await self._render(resource)), True
        except (HiveletError, KubeError) as error:
            live, result, rendered = self.children.keep(found), ConditionResult.of_failed_apply(error), False
        deployments = [child for child in live if child["kind"] == "Deployment" and not is_installer(child)]
        current = [each for each in deployments if OLD_VERSION not in each["metadata"]["labels"]]
        pods = [self._pods(found, resource, each) for each in current]
        if isinstance(resource, AgentResource):
            for each in (each for each in deployments if each not in current):
                self._old_pods(resource, each)
            if result and not rendered and not any(map(available, current)):
                self._mark_blocked(resource.name, resource.name, result)
        missing = result or await self._unusable_dependency(resource)
        # A run that began now would go without the tools of a server that is about to be there.
        waited = [
            each.name for each in resource.spec.mcp_servers if not each.url and each.name in self.starting_servers
        ]
        servers = [ConditionResult("False", "Progressing", f"Waiting for ToolServer `{name}`.") for name in waited]
        parts = [*self._installers(found, resource, live), *pods, *servers]
        if rendered and (zombies := resource.spec.zombies):
            pod = zombie_pod(resource, zombies, self.platform)
            parts.append(await self.zombie_checks.check(pod, self.pods, self.references.rechecks))
        return missing or min(
            parts, key=lambda each: (each.status, each.reason in ("Progressing", "Ready")), default=READY
        )

    def _package_users(self, resource: AgentResource | SwarmResource) -> dict[str, AgentSpec | Sandbox | Zombies]:
        """Returns the spec of each queue of the resource that may have packages."""
        found: dict[str, AgentSpec | Sandbox | Zombies] = {}
        if isinstance(resource, AgentResource):
            found = {each.queue: each.version.applied_to(resource.spec) for each in self._old_versions_of(resource)}
            found[resource.name] = resource.spec
        zombies = resource.spec.zombies
        return found | ({str(WorkerPool(resource.name, Role.ZOMBIE)): zombies} if zombies else {})

    def _installers(
        self, found: Manifest, resource: AgentResource | SwarmResource, live: list[Manifest]
    ) -> Iterator[ConditionResult]:
        """Yields the state of each installer that the current version needs, and blocks the queues of failing ones."""
        deployments = {each["metadata"]["name"]: each for each in live if each["kind"] == "Deployment"}
        for queue, spec in self._package_users(resource).items():
            id = installed_id(spec, self.platform)
            if not (id and (deployment := deployments.get(installer_name(resource.name, id)))):
                continue
            result = readiness(deployment, self.pods, may_sleep=False, was_ready=status.is_ready(found))
            self.starting |= not available(deployment)
            if result.reason == "Progressing":
                result = replace(result, message=f"Installing the requirements. {result.message}")
            elif result.status == "False":
                self.blocked_pools[queue] = (result.reason, f"Its packages do not install. See `{resource.name}`.")
            if "@" not in queue:
                yield replace(result, message=redacted(result.message, self.references.secrets))

    async def _render(self, resource: AgentResource | SwarmResource) -> list[Manifest]:
        # Versions and sandboxes with the same packages share an installer.
        users = {installed_id(spec, self.platform): spec for spec in self._package_users(resource).values()}
        installers = [each for spec in users.values() for each in installer_children(resource, spec, self.platform)]
        children = [*installers, *await self._render_workers(resource)]
        return [*self.network.egress_policies(children, self.platform), *children]

    async def _render_workers(self, resource: AgentResource | SwarmResource) -> list[Manifest]:
        if isinstance(resource, SwarmResource):
            return swarm_children(resource, self.platform)
        for skill in (each for each in resource.spec.skills if each.has_files):
            await self.references.skill(skill)
        version, loaded = await self.references.version_of(resource), await self.references.env_digest(resource)

        def replicas(queue: str) -> int:
            return self.children.replicas(deployment_name(queue))

        own = agent_children(resource, self.platform, loaded, replicas(resource.name), version.id if version else None)
        old = self._old_versions_of(resource) if version else []
        return own + [old_deployment(resource, each, self.platform, replicas(each.queue)) for each in old]

    def _old_versions_of(self, agent: AgentResource) -> list[OldVersion]:
        return [each for each in self.old_versions if each.agent == agent.name]

    def status_of(self, resource: Resource, version: CodeVersion | None) -> Manifest:
        """Returns the fields of a resource's status, other than its conditions."""
        if isinstance(resource, SwarmResource) and resource.name in self.catalog.swarms:
            members = sorted(set(self.catalog.callees(resource.name)) & set(self.catalog.names()))
            return SwarmStatus(members=members, memberCount=len(members)).plain()
        return self._agent_status(resource, version) if isinstance(resource, AgentResource) else {}

    def _agent_status(self, agent: AgentResource, version: CodeVersion | None) -> Manifest:
        old = [OldVersionStatus(version=each.version.id, tasks=each.tasks) for each in self._old_versions_of(agent)]
        tasks = sum(each.tasks for each in old) if version or old else None
        return AgentStatus(
            replicas=self.replicas.get(agent.name),
            version=version.id if version else None,
            oldTasks=tasks,
            oldVersions=old or None,
        ).plain()

    def _old_pods(self, agent: AgentResource, deployment: Manifest) -> None:
        """Checks an old version's pods. Their faults show on the runs that wait for them, and leave the Agent ready."""
        queue = queue_name(agent.name, deployment["metadata"]["labels"][OLD_VERSION])
        replicas = deployment["spec"]["replicas"]
        self.scaled[queue] = ScalingState(agent.spec.old_version_scaling, replicas)
        self.starting |= available(deployment) < replicas
        result = readiness(deployment, self.pods, may_sleep=True, was_ready=True)
        if not available(deployment) and result.reason not in ("Ready", "Progressing"):
            # The pod's own message is withheld. It may quote Secrets that were not read, and so cannot be redacted.
            name = deployment["metadata"]["name"]
            self.blocked_pools[queue] = (
                result.reason,
                f"It needs an old version of the code. See the pods of `{name}`.",
            )

    def _mark_blocked(self, queue: str, owner: str, result: ConditionResult) -> None:
        # Callers can read this message, so it must not contain the pod's log.
        logged = result.reason in (CRASHED, Reason.INVALID_CODE)
        self.blocked_pools[queue] = (result.reason, f"See the status of `{owner}`." if logged else result.message)

    async def _unusable_dependency(self, resource: AgentResource | SwarmResource) -> ConditionResult | None:
        if (secrets := await secrets_of(self.references, resource)) != READY:
            return secrets
        for first, *others in map(self.catalog.eligible, self.catalog.model_choices(resource.name)):
            if all(self.models[name] != READY for name in (first, *others)):
                result, home = self.models[first], self.catalog.shared.get(first)
                place = f", which the namespace `{home}` shares" if home else ""
                return replace(result, message=f"CapabilityProfile `{first}`{place}: {result.message}")
        return None

    def _pods(self, found: Manifest, resource: AgentResource | SwarmResource, deployment: Manifest) -> ConditionResult:
        pool, replicas = WorkerPool.of_account(deployment["metadata"]["name"]), deployment["spec"]["replicas"]
        is_builder = pool is not None and pool.role is Role.BUILDER
        scaling = resource.spec.scaling if isinstance(resource, AgentResource) and not is_builder else None
        if pool and pool.role is Role.AGENT:
            self.replicas[resource.name] = f"{available(deployment)}/{replicas}"
        if scaling and scaling.varies:
            self.scaled[resource.name] = ScalingState(scaling, replicas)
        result = readiness(
            deployment, self.pods, may_sleep=bool(scaling and not scaling.min), was_ready=status.is_ready(found)
        )
        # A crash's last lines may quote a variable.
        result = replace(result, message=redacted(result.message, self.references.secrets))
        self.starting |= available(deployment) < replicas
        if pool and not available(deployment) and result.reason not in ("Ready", "Progressing"):
            served = WorkerPool(pool.owner, Role.ZOMBIE) if is_builder else pool
            self._mark_blocked(str(served), pool.owner, result)
        return result
