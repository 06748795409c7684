"""Finds the pods that nobody else would remove. These are pure functions."""

from collections.abc import Collection
from datetime import UTC, datetime

from hivelet.k8s.kube import Manifest
from hivelet.k8s.pod_faults import has_stopped
from hivelet.resources.base import GROUP

# A builder has this long to report why a zombie ended.
_ENDED_SECONDS = 120


def _quiet_seconds(pod: Manifest) -> float:
    changes = [each.get("lastTransitionTime") for each in pod["status"].get("conditions", [])]
    last = max(filter(None, changes), default=pod["metadata"]["creationTimestamp"])
    return (datetime.now(UTC) - datetime.fromisoformat(last)).total_seconds()


def is_orphan(pod: Manifest, builders: Collection[str]) -> bool:
    """Returns whether the pod is a zombie without a builder, or stopped long ago.

    `builders` names the Swarms and Agents that have a builder.
    """
    labels = pod["metadata"]["labels"]
    if "deletionTimestamp" in pod["metadata"] or not pod["metadata"]["name"].startswith("hivelet-"):
        return False
    owner = labels.get(f"{GROUP}/swarm") or labels.get(f"{GROUP}/agent")
    if labels.get(f"{GROUP}/role") == "zombie" and owner not in builders:
        return True
    return has_stopped(pod) and _quiet_seconds(pod) > _ENDED_SECONDS
