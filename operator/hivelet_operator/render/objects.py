"""Renders the parts that the children of every kind have in common. These are pure functions."""

from hivelet.base.values import digest
from hivelet.k8s.kube import DIGEST, Manifest, manifest
from hivelet.resources.base import GROUP, Resource

MANAGED = {"app.kubernetes.io/managed-by": "hivelet"}
OLD_VERSION = f"{GROUP}/old-version"
"""The label of a Deployment, and of its pods, that is kept for the tasks on an old version. It holds that version."""


def owner_reference(resource: Resource) -> Manifest:
    return {
        "apiVersion": resource.api_version,
        "kind": resource.kind,
        "name": resource.name,
        "uid": resource.metadata.uid,
    }


def labels_of(owner: Resource, role: str) -> dict[str, str]:
    return {**MANAGED, f"{GROUP}/{owner.kind.lower()}": owner.name, f"{GROUP}/role": str(role)}


def child_metadata(owner: Resource, name: str, labels: dict[str, str]) -> Manifest:
    references = [{**owner_reference(owner), "controller": True}]
    return {"name": name, "namespace": owner.namespace, "labels": labels, "ownerReferences": references}


def stamped(child: Manifest) -> Manifest:
    annotations = {**child["metadata"].get("annotations", {}), DIGEST: digest(child)}
    return {**child, "metadata": {**child["metadata"], "annotations": annotations}}


def deployment_of(metadata: Manifest, template: Manifest, loaded: object, strategy: str = "RollingUpdate") -> Manifest:
    """Renders a Deployment. `loaded` is what the pod reads only at its start, so changing it makes a new pod."""
    annotations = {**template["metadata"].get("annotations", {}), DIGEST: digest(template, loaded)}
    spec = {
        "replicas": 1,
        "revisionHistoryLimit": 1,
        "selector": {"matchLabels": metadata["labels"]},
        "strategy": {"type": strategy},
        "template": {**template, "metadata": {**template["metadata"], "annotations": annotations}},
    }
    if any("persistentVolumeClaim" in each for each in template["spec"]["volumes"]):
        # Most volumes attach to one node at a time, so a new pod could wait for ever for an old one that waits for it.
        spec["strategy"] = {"type": strategy, "rollingUpdate": {"maxSurge": 0, "maxUnavailable": 1}}
    return manifest("Deployment", metadata, spec=spec)
