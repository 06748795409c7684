"""From a resource to its children. Pure functions."""

import json
from collections.abc import Mapping, Sequence

from hivelet import limits
from hivelet.kube import DIGEST, Manifest, manifest
from hivelet.resources.agent import Agent
from hivelet.resources.base import GROUP, Resource
from hivelet.resources.catalog import Role, Seat, swarm_seats
from hivelet.resources.common import RUN_SECONDS
from hivelet.resources.profile import CapabilityProfile
from hivelet.resources.swarm import Swarm, Zombies
from hivelet.values import digest
from hivelet_operator.pods import pod_spec
from hivelet_operator.settings import Settings

MANAGED = {"app.kubernetes.io/managed-by": "hivelet"}
MANAGED_SELECTOR = "app.kubernetes.io/managed-by=hivelet"
CHILD_KINDS = ("ServiceAccount", "Role", "RoleBinding", "Deployment")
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
    return {**child, "metadata": {**child["metadata"], "annotations": {DIGEST: digest(child)}}}


def _account(owner: Resource, seat: Seat) -> Manifest:
    return manifest("ServiceAccount", _metadata(owner, seat), automountServiceAccountToken=False)


def _deployment(owner: Resource, seat: Seat, pod: Manifest, code: str = "") -> Manifest:
    labels = _labels(owner, seat)
    spec = {
        "replicas": 1,
        "revisionHistoryLimit": 1,
        "selector": {"matchLabels": labels},
        # Two builders at once would each start a zombie for the same task.
        "strategy": {"type": "Recreate" if seat.role is Role.BUILDER else "RollingUpdate"},
        "template": {"metadata": {"labels": labels, "annotations": {f"{GROUP}/code": digest(code)}}, "spec": pod},
    }
    return manifest("Deployment", _metadata(owner, seat), spec=spec)


def _rights(metadata: Manifest, rule: Manifest, namespace: str, account: str) -> list[Manifest]:
    role = {"apiGroup": "rbac.authorization.k8s.io", "kind": "Role", "name": metadata["name"]}
    subject = {"kind": "ServiceAccount", "namespace": namespace, "name": account}
    return [
        manifest("Role", metadata, rules=[{"apiGroups": [""], **rule}]),
        manifest("RoleBinding", metadata, roleRef=role, subjects=[subject]),
    ]


def agent_children(agent: Agent, platform: Settings, code_files: Mapping[str, bytes]) -> list[Manifest]:
    seat, spec = Seat(agent.name, Role.AGENT), agent.spec
    config_map = spec.code.config_map if spec.code else None
    pod = pod_spec(seat, platform, image=spec.image, resources=spec.resources, env=spec.env, code_config_map=config_map)
    # A worker loads its code once, so new code needs a new pod.
    code = repr((spec.code.plain() if spec.code else None, sorted(code_files.items())))
    return [_stamped(child) for child in (_account(agent, seat), _deployment(agent, seat, pod, code))]


def zombie_pod(swarm: Swarm, zombies: Zombies, platform: Settings) -> Manifest:
    seat = Seat(swarm.name, Role.ZOMBIE)
    metadata = _metadata(swarm, seat)
    metadata["generateName"] = f"{metadata.pop('name')}-"
    # The gateway enforces the task's own deadline. This one holds even when gateway and builder are gone.
    seconds = limits.ZOMBIE_IDLE_SECONDS + (swarm.spec.budget.seconds or RUN_SECONDS) + _ZOMBIE_GRACE_SECONDS
    spec = pod_spec(seat, platform, image=zombies.image, resources=zombies.resources)
    spec |= {"restartPolicy": "Never", "activeDeadlineSeconds": seconds, "terminationGracePeriodSeconds": 1}
    return _stamped(manifest("Pod", metadata, spec=spec))


def swarm_children(swarm: Swarm, platform: Settings) -> list[Manifest]:
    seats = swarm_seats(swarm.name, swarm.spec)
    children = [_account(swarm, seat) for seat in seats]
    for seat in seats:
        if seat.role is Role.BUILDER and swarm.spec.zombies:
            rule = {"resources": ["pods"], "verbs": ["create", "delete", "list", "watch"]}
            children += _rights(_metadata(swarm, seat), rule, swarm.namespace, seat.account)
            template = json.dumps(zombie_pod(swarm, swarm.spec.zombies, platform), sort_keys=True)
            children.append(_deployment(swarm, seat, pod_spec(seat, platform, zombie_pod=template)))
        elif seat.role is not Role.ZOMBIE:
            children.append(_deployment(swarm, seat, pod_spec(seat, platform)))
    return [_stamped(child) for child in children]


def secret_rights(profiles: Sequence[CapabilityProfile], platform: Settings) -> list[Manifest]:
    """The gateway may read just the Secrets that a namespace's profiles name."""
    users = [profile for profile in profiles if profile.spec.model.secrets()]
    if not users:
        return []
    names = sorted({ref.name for profile in users for ref in profile.spec.model.secrets().values()})
    metadata = {
        "name": _SECRET_READER,
        "namespace": users[0].namespace,
        "labels": MANAGED,
        "ownerReferences": [_owner(profile) for profile in users],
    }
    rule = {"resources": ["secrets"], "verbs": ["get"], "resourceNames": names}
    return [_stamped(child) for child in _rights(metadata, rule, platform.namespace, _GATEWAY)]
