"""From a resource to its children. Pure functions."""

import json
from collections.abc import Sequence

from hivelet import limits
from hivelet.guardian.authors import gateway_secrets
from hivelet.kube import DIGEST, Manifest, manifest
from hivelet.link.versions import OldVersion
from hivelet.resources.agent import Agent, Scaling
from hivelet.resources.base import GROUP, Resource
from hivelet.resources.catalog import service_name, swarm_seats
from hivelet.resources.common import RUN_SECONDS
from hivelet.resources.seats import Role, Seat
from hivelet.resources.swarm import Swarm, Zombies
from hivelet.values import digest
from hivelet_operator.pods import outside_pod_spec, pod_spec, with_template
from hivelet_operator.settings import Platform

MANAGED = {"app.kubernetes.io/managed-by": "hivelet"}
MANAGED_SELECTOR = "app.kubernetes.io/managed-by=hivelet"
CHILD_KINDS = ("ServiceAccount", "Role", "RoleBinding", "NetworkPolicy", "Service", "Deployment")
VERSION = f"{GROUP}/version"
"""The annotation of a pod with the version of its Agent's code."""
OLD_VERSION = f"{GROUP}/old-version"
"""The label of a Deployment, and its pods, that is kept for the tasks on that version."""
_GATEWAY = "hivelet-gateway"
_SECRET_READER = "hivelet-secret-reader"
_ZOMBIE_GRACE_SECONDS = 60


def _owner(resource: Resource) -> Manifest:
    return {
        "apiVersion": resource.api_version,
        "kind": resource.kind,
        "name": resource.name,
        "uid": resource.metadata.uid,
    }


def _labels(owner: Resource, seat: Seat) -> dict[str, str]:
    return {**MANAGED, f"{GROUP}/{owner.kind.lower()}": owner.name, f"{GROUP}/role": seat.role.value}


def _metadata(owner: Resource, seat: Seat) -> Manifest:
    return {
        "name": seat.account,
        "namespace": owner.namespace,
        "labels": _labels(owner, seat),
        "ownerReferences": [{**_owner(owner), "controller": True}],
    }


def _stamped(child: Manifest) -> Manifest:
    annotations = {**child["metadata"].get("annotations", {}), DIGEST: digest(child)}
    return {**child, "metadata": {**child["metadata"], "annotations": annotations}}


def _account(owner: Resource, seat: Seat) -> Manifest:
    return manifest("ServiceAccount", _metadata(owner, seat), automountServiceAccountToken=False)


def _deployment(
    owner: Agent | Swarm, seat: Seat, pod: Manifest, loaded: object = None, version: str | None = None
) -> Manifest:
    """`loaded` is what the pod reads once, at its start, so that a change of it needs a new pod."""
    labels = _labels(owner, seat)
    template = with_template(
        {"metadata": {"labels": labels}, "spec": pod}, owner.spec.pod_template if isinstance(owner, Agent) else None
    )
    template["metadata"]["annotations"] = {
        **template["metadata"].get("annotations", {}),
        DIGEST: digest(template, loaded),
        **({VERSION: version} if version else {}),
    }
    spec = {
        "replicas": 1,
        "revisionHistoryLimit": 1,
        "selector": {"matchLabels": labels},
        # Two builders at once would each start a zombie for the same task.
        "strategy": {"type": "Recreate" if seat.role is Role.BUILDER else "RollingUpdate"},
        "template": template,
    }
    return manifest("Deployment", _metadata(owner, seat), spec=spec)


def _rights(metadata: Manifest, rule: Manifest, namespace: str, account: str) -> list[Manifest]:
    role = {"apiGroup": "rbac.authorization.k8s.io", "kind": "Role", "name": metadata["name"]}
    subject = {"kind": "ServiceAccount", "namespace": namespace, "name": account}
    return [
        manifest("Role", metadata, rules=[{"apiGroups": [""], **rule}]),
        manifest("RoleBinding", metadata, roleRef=role, subjects=[subject]),
    ]


def _outside_children(agent: Agent, port: int, platform: Platform, loaded: str) -> list[Manifest]:
    seat, spec = Seat(agent.name, Role.AGENT), agent.spec
    labels, metadata = _labels(agent, seat), _metadata(agent, seat)
    service = {"selector": labels, "ports": [{"name": "a2a", "port": port}]}
    children = [
        _account(agent, seat),
        manifest("Service", {**metadata, "name": service_name(agent.name)}, spec=service),
        _deployment(agent, seat, outside_pod_spec(seat, platform, spec, port), loaded),
    ]
    if platform.zombie_network_policy:
        # Nobody may reach it around the guardian.
        gateway = {
            "namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": platform.namespace}},
            "podSelector": {
                "matchLabels": {"app.kubernetes.io/name": "hivelet", "app.kubernetes.io/component": "gateway"}
            },
        }
        fence = {"podSelector": {"matchLabels": labels}, "policyTypes": ["Ingress"], "ingress": [{"from": [gateway]}]}
        children.insert(0, manifest("NetworkPolicy", metadata, spec=fence))
    return [_stamped(child) for child in children]


def _agent_deployment(
    agent: Agent, platform: Platform, loaded: str, version: str | None, *, old: bool = False
) -> Manifest:
    seat, spec = Seat(agent.name, Role.AGENT), agent.spec
    seconds = spec.budget.seconds or RUN_SECONDS
    pod = pod_spec(
        seat,
        platform,
        image=spec.image,
        resources=spec.resources,
        env=spec.env,
        version=version,
        old=old,
        step_seconds=seconds,
    )
    scaling = spec.scaling or Scaling()
    if (scaling.max or scaling.min) > 1 and not (
        spec.pod_template and spec.pod_template.spec.topology_spread_constraints
    ):
        apart = {"maxSkew": 1, "topologyKey": "kubernetes.io/hostname", "whenUnsatisfiable": "ScheduleAnyway"}
        pod["topologySpreadConstraints"] = [{**apart, "labelSelector": {"matchLabels": _labels(agent, seat)}}]
    return _deployment(agent, seat, pod, (spec.code_version, loaded), version)


def agent_children(
    agent: Agent, platform: Platform, loaded: str = "", replicas: int = 0, version: str | None = None
) -> list[Manifest]:
    """`loaded` is the digest of its variables' values, and `replicas` is how many it has now."""
    seat, spec = Seat(agent.name, Role.AGENT), agent.spec
    if spec.a2a:
        return _outside_children(agent, spec.a2a.port, platform, loaded) if spec.a2a.port else []
    deployment = _stamped(_agent_deployment(agent, platform, loaded, version))
    deployment["spec"]["replicas"] = (spec.scaling or Scaling()).within(replicas)
    return [_stamped(_account(agent, seat)), deployment]


def deployment_name(queue: str) -> str:
    """For an Agent's name, or the name of an old version's queue."""
    agent, _, version = queue.partition("@")
    return f"hivelet-old-{agent}-{version}" if version else Seat(agent, Role.AGENT).account


def old_deployment(agent: Agent, old: OldVersion, platform: Platform, replicas: int) -> Manifest:
    """Its pods have the Agent's own labels and ServiceAccount, so that the same policies bind them."""
    then = agent.model_copy(update={"spec": old.version.applied_to(agent.spec)})
    deployment = _agent_deployment(then, platform, "", old.version.id, old=True)
    metadata, spec = deployment["metadata"], deployment["spec"]
    metadata["name"] = deployment_name(old.queue)
    for holder, field in (
        (metadata, "labels"),
        (spec["selector"], "matchLabels"),
        (spec["template"]["metadata"], "labels"),
    ):
        holder[field] = {**holder[field], OLD_VERSION: old.version.id}
    deployment = _stamped(deployment)
    deployment["spec"]["replicas"] = agent.spec.old_version_scaling.within(replicas)
    return deployment


def zombie_pod(swarm: Swarm, zombies: Zombies, platform: Platform) -> Manifest:
    seat = Seat(swarm.name, Role.ZOMBIE)
    metadata = _metadata(swarm, seat)
    metadata["generateName"] = f"{metadata.pop('name')}-"
    # The gateway enforces the task's own deadline. This one holds even when gateway and builder are gone.
    seconds = limits.ZOMBIE_IDLE_SECONDS + (swarm.spec.budget.seconds or RUN_SECONDS) + _ZOMBIE_GRACE_SECONDS
    spec = pod_spec(seat, platform, image=zombies.image, resources=zombies.resources)
    spec |= {"restartPolicy": "Never", "activeDeadlineSeconds": seconds, "terminationGracePeriodSeconds": 1}
    if platform.zombie_runtime_class:
        spec["runtimeClassName"] = platform.zombie_runtime_class
    return _stamped(with_template(manifest("Pod", metadata, spec=spec), zombies.pod_template))


def _fence(swarm: Swarm, policy: Manifest) -> Manifest:
    """The chart's policy for zombies, in a namespace that the chart cannot know."""
    seat = Seat(swarm.name, Role.ZOMBIE)
    spec = {**policy, "podSelector": {"matchLabels": _labels(swarm, seat)}}
    return manifest("NetworkPolicy", _metadata(swarm, seat), spec=spec)


def swarm_children(swarm: Swarm, platform: Platform) -> list[Manifest]:
    seats = swarm_seats(swarm.name, swarm.spec)
    children = [_account(swarm, seat) for seat in seats]
    for seat in seats:
        if seat.role is Role.BUILDER and swarm.spec.zombies:
            # Before the builder, so that no zombie ever runs without it.
            children += [_fence(swarm, platform.zombie_network_policy)] if platform.zombie_network_policy else []
            rule = {"resources": ["pods"], "verbs": ["create", "delete", "list", "watch"]}
            children += _rights(_metadata(swarm, seat), rule, swarm.namespace, seat.account)
            template = json.dumps(zombie_pod(swarm, swarm.spec.zombies, platform), sort_keys=True)
            children.append(_deployment(swarm, seat, pod_spec(seat, platform, zombie_pod=template)))
        elif seat.role is not Role.ZOMBIE:
            children.append(_deployment(swarm, seat, pod_spec(seat, platform)))
    return [_stamped(child) for child in children]


def secret_rights(resources: Sequence[Resource], platform: Platform) -> list[Manifest]:
    """The gateway may read just the Secrets that a namespace's profiles and MCP servers name."""
    users = [resource for resource in resources if gateway_secrets(resource)]
    if not users:
        return []
    names = sorted({ref.name for user in users for ref in gateway_secrets(user)})
    metadata = {
        "name": _SECRET_READER,
        "namespace": users[0].namespace,
        "labels": MANAGED,
        "ownerReferences": [_owner(user) for user in users],
    }
    rule = {"resources": ["secrets"], "verbs": ["get"], "resourceNames": names}
    return [_stamped(child) for child in _rights(metadata, rule, platform.namespace, _GATEWAY)]
