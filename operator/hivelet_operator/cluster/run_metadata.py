"""The annotations and labels of a Run, which the guardian writes and the controllers read."""

import json
import re

from hivelet.k8s.kube import Manifest
from hivelet.protocol.operator import RUN_PREFIX
from hivelet.resources.base import GROUP
from hivelet_operator.cluster import status

CALLER = f"{GROUP}/caller"
"""The annotation in which the guardian names a Run's author."""
RESTORED = f"{GROUP}/restored"
"""The annotation in which it keeps what matters of the status that a Run was created with."""
PARENT = f"{GROUP}/schedule"
"""The label of a firing, with its schedule's UID."""


def restoration(given: Manifest) -> str | None:
    """For an exported Run that is created again, and must not do its work twice."""
    id, ended = str((given.get("status") or {}).get("taskId")), status.condition(given, "Succeeded")
    task = {"taskId": id} if re.fullmatch(f"{RUN_PREFIX}[-0-9a-f]{{36}}", id) else {}
    if has_ended(given):
        return json.dumps({**task, "status": ended["status"], "reason": ended["reason"]})
    return json.dumps({**task, "status": "False", "reason": "Expired"}) if task else None


def has_ended(found: Manifest) -> bool:
    return status.condition(found, "Succeeded").get("status") in ("True", "False")
