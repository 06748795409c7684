"""Diagnoses a failing pod, and returns Kubernetes's own reason with a fix. These are pure functions."""

import re
from dataclasses import dataclass
from typing import Literal

from hivelet.errors import Reason
from hivelet.k8s.kube import Manifest
from hivelet.protocol.services import EXIT_INSTALL_FAILED, EXIT_SERVER_FAILED, SERVICE_LABEL
from hivelet.protocol.worker.settings import EXIT_BAD_CODE

UNSCHEDULABLE, QUOTA_EXCEEDED, CRASHED = "Unschedulable", "QuotaExceeded", "Crashed"
Outlook = Literal["wait", "retry", "final"]
_IMAGE: dict[str, Outlook] = {"ImagePullBackOff": "retry", "ErrImageNeverPull": "final", "InvalidImageName": "final"}
_CONTAINER = ("CreateContainerConfigError", "CreateContainerError", "RunContainerError")
_SERVICE_FAILURES = {EXIT_SERVER_FAILED: Reason.SERVER_FAILED, EXIT_INSTALL_FAILED: Reason.INSTALL_FAILED}
_LAST_CHARACTERS = 1_500


@dataclass(frozen=True)
class Fault:
    reason: str
    message: str
    outlook: Outlook
    """Whether this pod may still start (`wait`), another pod may do better (`retry`), or none will (`final`)."""


def refusal(message: str, otherwise: str) -> Fault:
    """Returns the fault of a pod that the API server refused to create.

    Its reason is `otherwise`, unless a quota is the cause.
    """
    if re.search(r"(exceeded|failed) quota", message):
        return Fault(QUOTA_EXCEEDED, f"Raise the namespace's ResourceQuota, or free some of it: {message}", "wait")
    return Fault(otherwise, message, "wait")


def eviction(pod: Manifest) -> Fault | None:
    """Returns the fault of a pod that was evicted or stopped by its node, or None."""
    status = pod.get("status", {})
    if status.get("phase") == "Failed" and status.get("reason"):
        message = status.get("message", "The pod was stopped.")
        # A pod that exceeded its own limit would do so again, unlike a pod whose node ran short.
        over_own_limit = re.search(r"exceeds the (total )?limit|exceeded its local ephemeral storage limit", message)
        return Fault(status["reason"], message, "final" if over_own_limit else "retry")
    for each in status.get("conditions", []):
        if (each["type"], each["status"]) == ("DisruptionTarget", "True"):
            return Fault("Evicted", each.get("message", "The pod was evicted."), "retry")
    return None


def _worker_status(pod: Manifest) -> Manifest:
    """Returns the status of Hivelet's own container. Injectors add others."""
    return next((each for each in pod.get("status", {}).get("containerStatuses", []) if each["name"] == "worker"), {})


def has_stopped(pod: Manifest) -> bool:
    """Returns whether the pod's work is over. A sidecar may keep a zombie's pod running after that."""
    is_once = pod.get("spec", {}).get("restartPolicy") == "Never"
    has_exited = is_once and "terminated" in _worker_status(pod).get("state", {})
    return has_exited or pod.get("status", {}).get("phase") in ("Succeeded", "Failed")


def fault_of(pod: Manifest, field: str) -> Fault | None:
    """Returns what is wrong with the pod, or None.

    `field` names the part of the manifest that has the pod's `image` and `resources`: `spec`, `zombies` or `sandbox`.
    """
    status = pod.get("status", {})
    if evicted := eviction(pod):
        return evicted
    for each in status.get("conditions", []):
        if (each["type"], each.get("reason")) == ("PodScheduled", UNSCHEDULABLE):
            fix = f"Lower `{field}.resources`, check `{field}.podTemplate`, or add a node."
            return Fault(UNSCHEDULABLE, f"{each.get('message', '').rstrip('.')}. {fix}".lstrip(". "), "wait")
    container = _worker_status(pod)
    state = container.get("state", {})
    waiting = state.get("waiting", {})
    # The kubelet alternates between these two reasons.
    reason = waiting.get("reason", "").replace("ErrImagePull", "ImagePullBackOff")
    if reason in _IMAGE:
        return Fault(reason, f"Check `{field}.image`. {waiting.get('message', '')}".strip(), _IMAGE[reason])
    if reason in _CONTAINER:
        return Fault(reason, waiting.get("message", "The container cannot start."), "retry")
    earlier = {} if container.get("ready") else container.get("lastState", {})
    return _exit_fault(pod, state.get("terminated") or earlier.get("terminated", {}), field)


def _exit_fault(pod: Manifest, ended: Manifest, field: str) -> Fault | None:
    if ended.get("reason") == "OOMKilled":
        (limit,) = (
            each["resources"]["limits"]["memory"] for each in pod["spec"]["containers"] if each["name"] == "worker"
        )
        who = {"zombies": "zombie", "sandbox": "sandbox"}.get(field, "worker")
        return Fault("OOMKilled", f"The {who} went over its {limit}. Raise `{field}.resources.limits.memory`.", "final")
    lines = ended.get("message", "").strip()
    if len(lines) > _LAST_CHARACTERS:
        # Only whole lines are kept, because the remainder of a key that was cut in two could not be redacted.
        lines = lines[-_LAST_CHARACTERS:].partition("\n")[2]
    if ended.get("exitCode") == EXIT_BAD_CODE:
        return Fault("InvalidCode", lines, "final")
    if ended.get("exitCode") in _SERVICE_FAILURES and SERVICE_LABEL in pod["metadata"].get("labels", {}):
        return Fault(_SERVICE_FAILURES[ended["exitCode"]], lines, "retry")
    if ended.get("exitCode"):
        return Fault(CRASHED, f"The process exited with status {ended['exitCode']}. {lines}".strip(), "retry")
    return None
