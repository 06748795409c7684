"""Brings a namespace's children in line with what was rendered."""

from collections.abc import Iterable
from typing import Self

from hivelet.kube import Kube, Manifest
from hivelet.values import Json
from hivelet_operator.render import CHILD_KINDS, MANAGED_SELECTOR
from hivelet_operator.status import Verdict


def covers(live: Json, wanted: Json) -> bool:
    """Whether the live object has all that was rendered. The server's own additions do not count."""
    if isinstance(wanted, dict):
        return isinstance(live, dict) and all(covers(live.get(key), value) for key, value in wanted.items())
    if isinstance(wanted, list):
        return isinstance(live, list) and len(live) == len(wanted) and all(map(covers, live, wanted))
    return bool(live == wanted or (live is None and not wanted))


def rollout(deployment: Manifest) -> Verdict | None:
    """None once the current pods, and only those, are up."""
    name, status = deployment["metadata"]["name"], deployment.get("status", {})
    for each in status.get("conditions", []):
        if (each["type"], each["status"]) in (("ReplicaFailure", "True"), ("Progressing", "False")):
            return Verdict("False", each["reason"], f"Deployment `{name}`: {each['message']}")
    counts = {status.get(count, 0) for count in ("replicas", "updatedReplicas", "availableReplicas")}
    if status.get("observedGeneration") == deployment["metadata"]["generation"] and counts == {
        deployment["spec"]["replicas"]
    }:
        return None
    return Verdict("False", "Progressing", f"Waiting for its pod. If this lasts, see `kubectl logs deployment/{name}`.")


def _key(child: Manifest) -> tuple[str, str]:
    return child["kind"], child["metadata"]["name"]


class Children:
    def __init__(self, kube: Kube, live: Iterable[Manifest]) -> None:
        self._kube = kube
        self._unclaimed = {_key(child): child for child in live}

    @classmethod
    async def of(cls, kube: Kube, namespace: str) -> Self:
        return cls(
            kube, [child for kind in CHILD_KINDS for child in await kube.find(kind, namespace, MANAGED_SELECTOR)]
        )

    async def apply(self, wanted: list[Manifest]) -> list[Manifest]:
        """Returns the children as they now are."""
        live = [self._unclaimed.pop(_key(child), {}) for child in wanted]
        return [old if covers(old, new) else await self._kube.apply(new) for old, new in zip(live, wanted, strict=True)]

    def keep(self, owner: Manifest) -> list[Manifest]:
        """Leaves an owner's children as they are, so that a bad edit takes down nothing that works."""
        return [
            self._unclaimed.pop(key)
            for key, child in list(self._unclaimed.items())
            if any(each["uid"] == owner["metadata"]["uid"] for each in child["metadata"].get("ownerReferences", []))
        ]

    async def stop(self, owner: Manifest) -> None:
        """It renders nothing, so that it works whatever else is wrong with the owner."""
        for child in self.keep(owner):
            if child["kind"] == "Deployment" and child["spec"]["replicas"]:
                await self._kube.merge(child, {"spec": {"replicas": 0}})

    async def prune(self) -> None:
        for child in self._unclaimed.values():
            # Without an owner it was orphaned on purpose, or is somebody else's with our label.
            if child["metadata"].get("ownerReferences"):
                await self._kube.delete(child)
