"""Defines the annotations and labels of a Run, which the guardian writes and the controllers read."""

import json
import re

from hivelet.k8s.kube import Manifest
from hivelet.protocol.operator import RUN_PREFIX
from hivelet.resources.base import GROUP
from hivelet_operator.cluster import status

CALLER = f"{GROUP}/caller"
"""The annotation in which the guardian names a Run's author."""
RESTORED = f"{GROUP}/restored"
"""The annotation in which the guardian keeps the task id and the outcome of a Run that was created with a status."""
PARENT = f"{GROUP}/schedule"
"""The label of a scheduled run. Its value is the UID of the Run that has the schedule."""
# AKS, EKS and OpenShift authorise by these. Any viewer can read an annotation, and other keys may hold credentials.
_PUBLIC_EXTRA = ("oid", "arn", "canonicalArn", "principalId", "scopes.authorization.openshift.io")


def caller_annotation(user: Manifest, *, is_schedule: bool) -> str:
    """Returns the value of `CALLER` for a `UserInfo`. A schedule's runs are reviewed later, so more of it is kept."""
    found = {"name": user["username"], "groups": user.get("groups")}
    if is_schedule:
        extra = {key: value for key, value in (user.get("extra") or {}).items() if key in _PUBLIC_EXTRA}
        found |= {"uid": user.get("uid"), "extra": extra}
    return json.dumps({key: value for key, value in found.items() if value}, separators=(",", ":"))


def user_in(annotation: str) -> Manifest:
    """Returns the `UserInfo` in a value of `CALLER`."""
    found: Manifest = json.loads(annotation)
    return {"username": found.pop("name"), **found}


def restoration(given: Manifest) -> str | None:
    """Returns the value of `RESTORED` for an exported Run that is created again, so that it does not run twice."""
    id, ended = str((given.get("status") or {}).get("taskId")), status.condition(given, "Succeeded")
    task = {"taskId": id} if re.fullmatch(f"{RUN_PREFIX}[-0-9a-f]{{36}}", id) else {}
    if has_ended(given):
        return json.dumps({**task, "status": ended["status"], "reason": ended["reason"]})
    return json.dumps({**task, "status": "False", "reason": "Expired"}) if task else None


def has_ended(found: Manifest) -> bool:
    return status.condition(found, "Succeeded").get("status") in ("True", "False")
