"""Decides whether a Deployment is ready, and why not. These are pure functions."""

from collections.abc import Iterable
from datetime import UTC, datetime

from hivelet.k8s.kube import DIGEST, Manifest, age_seconds
from hivelet.k8s.pod_faults import Fault, fault_of, refusal
from hivelet_operator.cluster.status import READY, ConditionResult
from hivelet_operator.render.objects import OLD_VERSION

_WAKING_SECONDS = 60


def pods_of(deployment: Manifest, pods: Iterable[Manifest]) -> list[Manifest]:
    """Returns the Deployment's pods that are not being deleted, newest first."""
    labels = deployment["spec"]["selector"]["matchLabels"]
    own = (
        pod
        for pod in pods
        if labels.items() <= pod["metadata"]["labels"].items()
        and labels.get(OLD_VERSION) == pod["metadata"]["labels"].get(OLD_VERSION)
        and "deletionTimestamp" not in pod["metadata"]
    )
    return sorted(own, key=age_seconds)


def is_current(pod: Manifest, deployment: Manifest) -> bool:
    wanted = deployment["spec"]["template"]["metadata"]["annotations"][DIGEST]
    return bool(pod["metadata"].get("annotations", {}).get(DIGEST) == wanted)


def available(deployment: Manifest) -> int:
    return int(deployment.get("status", {}).get("availableReplicas", 0))


def available_seconds(deployment: Manifest) -> float:
    """Returns how long ago the Deployment last became available or finished a rollout."""
    changes = [each["lastUpdateTime"] for each in deployment.get("status", {}).get("conditions", [])]
    last = max(changes, default=deployment["metadata"]["creationTimestamp"])
    return (datetime.now(UTC) - datetime.fromisoformat(last)).total_seconds()


def _fault(deployment: Manifest, pods: list[Manifest]) -> Fault | None:
    for each in deployment.get("status", {}).get("conditions", []):
        if (each["type"], each["status"]) == ("ReplicaFailure", "True"):
            return refusal(each["message"], each["reason"])
    return next(filter(None, (fault_of(pod, "spec") for pod in pods)), None)


def readiness(deployment: Manifest, pods: Iterable[Manifest], *, may_sleep: bool, was_ready: bool) -> ConditionResult:
    """Returns the `Ready` condition of a Deployment.

    A Deployment is ready if only current pods run, and one of them is available or can be started on demand. With
    `was_ready`, a change in the number of replicas does not count as a rollout.
    """
    name, status = deployment["metadata"]["name"], deployment.get("status", {})
    current = [pod for pod in pods_of(deployment, pods) if is_current(pod, deployment)]
    # With no replicas there is nothing to wait for, and Kubernetes observes only a few Deployments each second.
    seen = was_ready or not deployment["spec"]["replicas"]
    seen = seen or status.get("observedGeneration") == deployment["metadata"]["generation"]
    rolled_out = seen and status.get("replicas", 0) == status.get("updatedReplicas", 0)
    if rolled_out and available(deployment) >= deployment["spec"]["replicas"]:
        return READY
    serving = rolled_out and available(deployment) > 0
    if fault := _fault(deployment, current):
        return ConditionResult("True" if serving else "False", fault.reason, f"Deployment `{name}`: {fault.message}")
    if serving or (rolled_out and may_sleep and all(age_seconds(pod) < _WAKING_SECONDS for pod in current)):
        return READY
    return ConditionResult(
        "False", "Progressing", f"Waiting for its pod. If this lasts, see `kubectl logs deployment/{name}`."
    )
