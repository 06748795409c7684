"""Checks that a new pod is exactly the zombie pod that was rendered. These are pure functions."""

from collections.abc import Iterator

from kubernetes.utils.quantity import parse_quantity

from hivelet.base.values import Json
from hivelet.k8s.kube import Manifest

# The API server and its built-in admission fill in these values. Any other value was chosen by the builder.
_DEFAULTS: dict[str, Json] = {
    "spec.dnsPolicy": "ClusterFirst",
    "spec.schedulerName": "default-scheduler",
    "spec.containers.terminationMessagePath": "/dev/termination-log",
    "spec.volumes.projected.defaultMode": 0o644,
    "spec.volumes.configMap.defaultMode": 0o644,
}
# These fields may have any value. They either grant no rights, or Kubernetes checks them against the pod's classes.
_UNCHECKED = {
    *(f"metadata.{name}" for name in ("name", "uid", "creationTimestamp", "generation", "managedFields")),
    "metadata.annotations.kubernetes.io/limit-ranger",
    *(f"spec.{name}" for name in ("serviceAccount", "priority", "preemptionPolicy", "overhead", "imagePullSecrets")),
}
_QUANTITIES = ("spec.containers.resources.", "spec.volumes.emptyDir.sizeLimit")
_WRITABLE = ("spec.containers.volumeMounts.readOnly", False)
_NODE_FAULTS = ("node.kubernetes.io/not-ready", "node.kubernetes.io/unreachable")


def _differences(given: Json, wanted: Json, path: str) -> Iterator[str]:
    if path.startswith(_QUANTITIES) and isinstance(given, str) and isinstance(wanted, str):
        given, wanted = parse_quantity(given), parse_quantity(wanted)
    if isinstance(wanted, dict) and isinstance(given, dict):
        for key in {**wanted, **given}:
            below = f"{path}.{key}"
            if key in wanted or not (below in _UNCHECKED or _DEFAULTS.get(below) == given[key]):
                yield from _differences(given.get(key), wanted.get(key), below)
    elif isinstance(wanted, list) and isinstance(given, list) and len(given) == len(wanted):
        for pair in zip(given, wanted, strict=True):
            yield from _differences(*pair, path)
    # The API server omits empty values. A `false` or a 0 that it kept is a real value.
    elif given != wanted and not (given is None and (wanted in ("", [], {}) or (path, wanted) == _WRITABLE)):
        yield path


def _as_admitted(wanted: Manifest, given: Manifest, runtime_class: Manifest | None) -> Manifest:
    """Returns the spec `wanted`, plus whatever Kubernetes's built-in admission may have added to it."""
    spec = dict(wanted)
    scheduling = (runtime_class or {}).get("scheduling", {})
    if selector := spec.get("nodeSelector", {}) | scheduling.get("nodeSelector", {}):
        spec["nodeSelector"] = selector
    allowed = [*spec.get("tolerations", []), *scheduling.get("tolerations", [])]
    (container,) = spec["containers"]
    limits, requests = container["resources"]["limits"], container["resources"]["requests"]
    # Admission adds a toleration for each extended resource, such as a GPU.
    allowed += [{"key": name, "operator": "Exists", "effect": "NoSchedule"} for name in limits if "/" in name]
    tolerations = given.get("tolerations", [])
    if all(each in allowed or each.get("key") in _NODE_FAULTS for each in tolerations):
        spec["tolerations"] = tolerations
    if not given.get("priorityClassName", "system-").startswith("system-"):
        spec.setdefault("priorityClassName", given["priorityClassName"])
    spec["containers"] = [{**container, "resources": {"limits": limits, "requests": limits | requests}}]
    return spec


def differences(given: Manifest, wanted: Manifest, runtime_class: Manifest | None = None) -> list[str]:
    """Returns the fields in which a new pod differs from the rendered pod."""
    found = [
        *_differences(given["metadata"], wanted["metadata"], "metadata"),
        *_differences(given["spec"], _as_admitted(wanted["spec"], given["spec"], runtime_class), "spec"),
    ]
    if not given["metadata"].get("name", "").startswith(wanted["metadata"]["generateName"][:58]):
        found.append("metadata.name")
    return sorted(set(found))
