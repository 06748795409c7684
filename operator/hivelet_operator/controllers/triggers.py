"""Decides which namespaces must be reconciled when a watched object changes. These are pure functions."""

from collections.abc import Collection

from hivelet.k8s.kube import Manifest
from hivelet.resources.kinds.registry import KINDS
from hivelet_operator.cluster import status
from hivelet_operator.render.objects import MANAGED


def _essence(found: Manifest | None) -> object:
    """Returns the part of an object whose change matters."""
    if found is None:
        return None
    metadata = {key: value for key, value in found["metadata"].items() if key != "resourceVersion"}
    match found["kind"]:
        case "CapabilityProfile":
            # The rest of its status changes with every model call, so reconciling after each write would never end.
            measurement = found.get("status", {}).get("measurement", {})
            return metadata, measurement.get("taskId"), measurement.get("result"), status.condition(found, "Ready")
        case "ResourceQuota":
            # Its status changes with every pod.
            return found.get("spec")
    return found


def affected_namespaces(old: Manifest | None, new: Manifest | None, known: Collection[str], home: str) -> set[str]:
    """Returns the namespaces to reconcile. `known` are those that use Hivelet, and `home` is the platform's own."""
    found = new or old
    # Zombies come and go with every task. Any other pod's change reaches its Deployment's status.
    if found is None or found["kind"] == "Pod" or _essence(old) == _essence(new):
        return set()
    kind, metadata = found["kind"], found["metadata"]
    namespace = metadata["name" if kind == "Namespace" else "namespace"]
    if kind == "EndpointSlice":
        return set(known)
    if kind in ("GuardianPolicy", "CapabilityProfile") and namespace == home:
        return {home, *known}
    is_own = kind in KINDS or MANAGED.items() <= metadata.get("labels", {}).items()
    return {namespace} if is_own or namespace in known else set()
