"""Finds out whether the cluster would admit the zombies of a Swarm or an Agent, by creating one in a dry run."""

import re
from collections.abc import Iterable

from cachetools import TTLCache

from hivelet.k8s.kube import DIGEST, Kube, KubeError, Manifest
from hivelet.k8s.pod_faults import QUOTA_EXCEEDED, refusal
from hivelet.resources.base import GROUP
from hivelet.resources.pools import Role
from hivelet_operator.cluster.status import READY, ConditionResult
from hivelet_operator.controllers.rechecks import Rechecks

ZOMBIE_REFUSED = "ZombieRefused"
# A dry run calls every webhook of the cluster, so a pod that was admitted is not tried on each pass.
_ADMITTED_SECONDS = 25


class ZombieChecks:
    def __init__(self, kube: Kube) -> None:
        self._kube = kube
        self._admitted: TTLCache[str, bool] = TTLCache(100_000, _ADMITTED_SECONDS)

    async def check(self, pod: Manifest, existing: Iterable[Manifest], rechecks: Rechecks) -> ConditionResult:
        """Returns `READY`, or why the pod is refused. `existing` are Hivelet's pods in its namespace."""
        if (digest := pod["metadata"]["annotations"][DIGEST]) in self._admitted:
            # The change that caused this pass may be one that makes the cluster refuse the pod.
            rechecks.require_pass()
            return READY
        try:
            await self._kube.create(pod, dry=True)
        except KubeError as error:
            # A webhook that is down gives status 500, and does keep zombies from starting.
            if error.is_outage and "webhook" not in str(error):
                raise
            fault = refusal(str(error), ZOMBIE_REFUSED)
            roles = (each["metadata"]["labels"].get(f"{GROUP}/role") for each in existing)
            # A quota that zombies have filled has room again when they end.
            if not (fault.reason == QUOTA_EXCEEDED and Role.ZOMBIE in roles):
                # The dry run's pod has a new name each time, which would rewrite the status on every pass.
                message = _without_pod_name(fault.message)
                return ConditionResult("False", fault.reason, f"The cluster refuses its zombies. {message}")
        self._admitted[digest] = True
        return READY


def _without_pod_name(message: str) -> str:
    return re.sub(r"(hivelet-zombie-[-a-z0-9]*)[a-z0-9]{5}\b", r"\1*", message)
