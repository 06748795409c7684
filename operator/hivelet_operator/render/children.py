"""Renders the children of a resource, such as its Deployments and ServiceAccounts. These are pure functions."""

from collections.abc import Sequence

from hivelet import limits
from hivelet.guardian.authors import gateway_secrets
from hivelet.k8s.kube import DIGEST, Manifest, manifest
from hivelet.protocol.versions import OldVersion
from hivelet.protocol.worker.zombies import BuilderSettings
from hivelet.resources.base import GROUP, Resource
from hivelet.resources.catalog import service_name, swarm_pools
from hivelet.resources.kinds.agent import AgentResource, Sandbox, Scaling
from hivelet.resources.kinds.swarm import SwarmResource, Zombies
from hivelet.resources.pools import Role, WorkerPool
from hivelet.resources.spec.common import RUN_SECONDS
from hivelet_operator.render.network import only_from_gateway, only_to_gateway
from hivelet_operator.render.objects import (
    MANAGED,
    OLD_VERSION,
    child_metadata,
    deployment_of,
    labels_of,
    owner_reference,
    stamped,
)
from hivelet_operator.render.pods import installed_id, pod_spec, server_pod_spec, with_template
from hivelet_operator.settings import PlatformSettings

MANAGED_SELECTOR = "app.kubernetes.io/managed-by=hivelet"
CHILD_KINDS = ("ServiceAccount", "Role", "RoleBinding", "NetworkPolicy", "Service", "Deployment")
VERSION = f"{GROUP}/version"
"""The pod annotation that holds the version of the Agent's code."""
_GATEWAY = "hivelet-gateway"
_SECRET_READER = "hivelet-secret-reader"
_ZOMBIE_GRACE_SECONDS = 60
_SANDBOX_SECONDS = 86_400
"""How long a sandbox's pod may serve a conversation that never pauses."""
# A mesh would give a zombie's code an identity, and its proxy would need more network than a zombie has.
_NO_MESH_LABELS = {
    "sidecar.istio.io/inject": "false",
    "istio.io/dataplane-mode": "none",
    "kuma.io/sidecar-injection": "disabled",
}
_NO_MESH_ANNOTATIONS = {"linkerd.io/inject": "disabled", "consul.hashicorp.com/connect-inject": "false"}


def _metadata(owner: Resource, pool: WorkerPool) -> Manifest:
    return child_metadata(owner, pool.account, labels_of(owner, pool.role))


def _account(owner: Resource, pool: WorkerPool) -> Manifest:
    return manifest("ServiceAccount", _metadata(owner, pool), automountServiceAccountToken=False)


def _deployment(
    owner: AgentResource | SwarmResource,
    pool: WorkerPool,
    pod: Manifest,
    loaded: object = None,
    version: str | None = None,
) -> Manifest:
    metadata = _metadata(owner, pool)
    template = with_template(
        {"metadata": {"labels": metadata["labels"]}, "spec": pod},
        owner.spec.pod_template if pool.role is Role.AGENT else None,
    )
    # Two builders at once would each start a zombie for the same task.
    found = deployment_of(metadata, template, loaded, "Recreate" if pool.role is Role.BUILDER else "RollingUpdate")
    found["spec"]["template"]["metadata"]["annotations"] |= {VERSION: version} if version else {}
    return found


def _role_and_binding(metadata: Manifest, rule: Manifest, namespace: str, account: str) -> list[Manifest]:
    role = {"apiGroup": "rbac.authorization.k8s.io", "kind": "Role", "name": metadata["name"]}
    subject = {"kind": "ServiceAccount", "namespace": namespace, "name": account}
    return [
        manifest("Role", metadata, rules=[{"apiGroups": [""], **rule}]),
        manifest("RoleBinding", metadata, roleRef=role, subjects=[subject]),
    ]


def _external_children(agent: AgentResource, port: int, platform: PlatformSettings, loaded: str) -> list[Manifest]:
    pool, spec = WorkerPool(agent.name, Role.AGENT), agent.spec
    labels, metadata = labels_of(agent, pool.role), _metadata(agent, pool)
    service = {"selector": labels, "ports": [{"name": "a2a", "port": port}]}
    children = [
        *only_from_gateway(metadata, platform),
        _account(agent, pool),
        manifest("Service", {**metadata, "name": service_name(agent.name)}, spec=service),
        _deployment(
            agent, pool, server_pod_spec(pool.account, platform, spec.image, spec.resources, spec.env, port), loaded
        ),
    ]
    return [stamped(child) for child in children]


def _agent_deployment(
    agent: AgentResource, platform: PlatformSettings, loaded: str, version: str | None, *, old: bool = False
) -> Manifest:
    pool, spec = WorkerPool(agent.name, Role.AGENT), agent.spec
    seconds = spec.budget.seconds or RUN_SECONDS
    pod = pod_spec(
        pool,
        platform,
        image=spec.image,
        resources=spec.resources,
        env=spec.env,
        version=version,
        old=old,
        step_seconds=seconds,
        packages=installed_id(spec, platform),
        has_own_account=spec.service_account is not None,
    )
    scaling = spec.scaling or Scaling()
    if (scaling.max or scaling.min) > 1 and not (
        spec.pod_template and spec.pod_template.spec.topology_spread_constraints
    ):
        spread = {"maxSkew": 1, "topologyKey": "kubernetes.io/hostname", "whenUnsatisfiable": "ScheduleAnyway"}
        pod["topologySpreadConstraints"] = [{**spread, "labelSelector": {"matchLabels": labels_of(agent, pool.role)}}]
    return _deployment(agent, pool, pod, (spec.code_version, loaded), version)


def agent_children(
    agent: AgentResource, platform: PlatformSettings, loaded: str = "", replicas: int = 0, version: str | None = None
) -> list[Manifest]:
    """Renders an Agent's children.

    `loaded` is the digest of its variables' values, and `replicas` is the number of replicas that it has at present.
    """
    pool, spec = WorkerPool(agent.name, Role.AGENT), agent.spec
    if spec.a2a:
        return _external_children(agent, spec.a2a.port, platform, loaded) if spec.a2a.port else []
    deployment = stamped(_agent_deployment(agent, platform, loaded, version))
    deployment["spec"]["replicas"] = (spec.scaling or Scaling()).within(replicas)
    builder = _builder_children(agent, spec.sandbox, platform) if spec.sandbox else []
    return [stamped(_account(agent, pool)), deployment, *map(stamped, builder)]


def deployment_name(queue: str) -> str:
    """Returns the name of the Deployment for a queue, which is an Agent's name or `AGENT@VERSION`."""
    agent, _, version = queue.partition("@")
    return f"hivelet-old-{agent}-{version}" if version else WorkerPool(agent, Role.AGENT).account


def old_deployment(agent: AgentResource, old: OldVersion, platform: PlatformSettings, replicas: int) -> Manifest:
    """Renders the Deployment of an old version.

    Its pods have the Agent's own labels and ServiceAccount, so that the same policies apply to them.
    """
    old_agent = agent.model_copy(update={"spec": old.version.applied_to(agent.spec)})
    deployment = _agent_deployment(old_agent, platform, "", old.version.id, old=True)
    metadata, spec = deployment["metadata"], deployment["spec"]
    metadata["name"] = deployment_name(old.queue)
    for holder, field in (
        (metadata, "labels"),
        (spec["selector"], "matchLabels"),
        (spec["template"]["metadata"], "labels"),
    ):
        holder[field] = {**holder[field], OLD_VERSION: old.version.id}
    deployment = stamped(deployment)
    deployment["spec"]["replicas"] = agent.spec.old_version_scaling.within(replicas)
    return deployment


def zombie_pod(
    owner: AgentResource | SwarmResource, zombies: Sandbox | Zombies, platform: PlatformSettings
) -> Manifest:
    pool = WorkerPool(owner.name, Role.ZOMBIE)
    metadata = _metadata(owner, pool)
    metadata["generateName"] = f"{metadata.pop('name')}-"
    metadata |= {"labels": metadata["labels"] | _NO_MESH_LABELS, "annotations": _NO_MESH_ANNOTATIONS}
    # The gateway enforces the task's own deadline. The pod's deadline holds even if the gateway and the builder are
    # gone.
    waiting = _SANDBOX_SECONDS + zombies.idle_seconds if isinstance(zombies, Sandbox) else limits.ZOMBIE_IDLE_SECONDS
    seconds = waiting + (owner.spec.budget.seconds or RUN_SECONDS) + _ZOMBIE_GRACE_SECONDS
    packages = installed_id(zombies, platform)
    spec = pod_spec(pool, platform, image=zombies.image, resources=zombies.resources, packages=packages)
    spec |= {"restartPolicy": "Never", "activeDeadlineSeconds": seconds, "terminationGracePeriodSeconds": 1}
    if isinstance(zombies, Sandbox):
        # Process 1 is then the pod's own, which reaps the processes that commands leave behind.
        spec["shareProcessNamespace"] = True
    if platform.zombie_runtime_class:
        spec["runtimeClassName"] = platform.zombie_runtime_class
    return stamped(with_template(manifest("Pod", metadata, spec=spec), zombies.pod_template))


def _builder_children(
    owner: AgentResource | SwarmResource, zombies: Sandbox | Zombies, platform: PlatformSettings
) -> list[Manifest]:
    """Renders a builder, with all that it and its zombies need."""
    builder, zombie = WorkerPool(owner.name, Role.BUILDER), WorkerPool(owner.name, Role.ZOMBIE)
    # The policy comes before the builder, so that no zombie runs without it.
    children = [_account(owner, builder), _account(owner, zombie), *only_to_gateway(_metadata(owner, zombie), platform)]
    rule = {"resources": ["pods"], "verbs": ["delete", "list", "watch"]}
    children += _role_and_binding(_metadata(owner, builder), rule, owner.namespace, builder.account)
    settings = BuilderSettings(
        guardian_url=platform.guardian_url,
        guardian_ca=platform.guardian_ca,
        namespace=owner.namespace,
        labels=labels_of(owner, zombie.role),
        digest=zombie_pod(owner, zombies, platform)["metadata"]["annotations"][DIGEST],
    )
    pod = pod_spec(
        builder,
        platform,
        resources=owner.spec.resources if isinstance(owner, SwarmResource) else None,
        builder=settings.model_dump_json(),
        packages=installed_id(zombies, platform),
    )
    return [*children, _deployment(owner, builder, pod)]


def swarm_children(swarm: SwarmResource, platform: PlatformSettings) -> list[Manifest]:
    pools = [pool for pool in swarm_pools(swarm.name, swarm.spec) if pool.role not in (Role.BUILDER, Role.ZOMBIE)]
    children = [_account(swarm, pool) for pool in pools]
    children += [_deployment(swarm, pool, pod_spec(pool, platform, resources=swarm.spec.resources)) for pool in pools]
    children += _builder_children(swarm, swarm.spec.zombies, platform) if swarm.spec.zombies else []
    return [stamped(child) for child in children]


def secret_rights(resources: Sequence[Resource], platform: PlatformSettings) -> list[Manifest]:
    """Renders a Role and its binding that let the gateway read only the Secrets that the resources name."""
    users = [resource for resource in resources if gateway_secrets(resource)]
    if not users:
        return []
    names = sorted({ref.name for user in users for ref in gateway_secrets(user)})
    metadata = {
        "name": _SECRET_READER,
        "namespace": users[0].namespace,
        "labels": MANAGED,
        "ownerReferences": [owner_reference(user) for user in users],
    }
    rule = {"resources": ["secrets"], "verbs": ["get"], "resourceNames": names}
    return [stamped(child) for child in _role_and_binding(metadata, rule, platform.namespace, _GATEWAY)]
