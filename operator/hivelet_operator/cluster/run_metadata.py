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


def restoration(given: Manifest) -> str | None:
    """Returns the value of `RESTORED` for an exported Run that is created again, so that it does not run twice."""
    id, ended = str((given.get("status") or {}).get("taskId")), status.condition(given, "Succeeded")
    task = {"taskId": id} if re.fullmatch(f"{RUN_PREFIX}[-0-9a-f]{{36}}", id) else {}
    if has_ended(given):
        return json.dumps({**task, "status": ended["status"], "reason": ended["reason"]})
    return json.dumps({**task, "status": "False", "reason": "Expired"}) if task else None


def has_ended(found: Manifest) -> bool:
    return status.condition(found, "Succeeded").get("status") in ("True", "False")
