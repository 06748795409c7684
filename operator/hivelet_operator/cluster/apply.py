"""Creates, updates and prunes a namespace's children so that they match the rendered manifests."""

import copy
from collections.abc import Iterable, MutableMapping
from typing import Self

from hivelet.base.values import digest
from hivelet.k8s.kube import DIGEST, KubeError, Manifest
from hivelet_operator.cluster.cache import CachedKube
from hivelet_operator.render.children import CHILD_KINDS, MANAGED_SELECTOR

_RESTARTED = "kubectl.kubernetes.io/restartedAt"
Checked = MutableMapping[str, str]
"""Maps a child's UID to a digest of the child and its rendered manifest, from when the two last agreed."""


def overlaid(live: Manifest, wanted: Manifest) -> Manifest:
    """Returns the live object with every rendered field replaced.

    Labels and annotations that others added are kept, and so is the annotation of `kubectl rollout restart`.
    """
    metadata = live["metadata"] | wanted["metadata"]
    for part in ("labels", "annotations"):
        metadata[part] = live["metadata"].get(part, {}) | wanted["metadata"][part]
    new = {**live, **wanted, "metadata": metadata}
    if new["kind"] == "Deployment" and _RESTARTED in (
        own := live["spec"]["template"]["metadata"].get("annotations", {})
    ):
        new = copy.deepcopy(new)
        new["spec"]["template"]["metadata"]["annotations"][_RESTARTED] = own[_RESTARTED]
    return new


def _content(child: Manifest) -> Manifest:
    own = {part: child["metadata"].get(part) for part in ("labels", "ownerReferences")}
    return {**child, "metadata": own, "status": None}


def _rendered_digest(child: Manifest) -> str | None:
    stamp: str | None = child["metadata"].get("annotations", {}).get(DIGEST)
    return stamp


def _key(child: Manifest) -> tuple[str, str]:
    return child["kind"], child["metadata"]["name"]


class Applier:
    """Applies children during one pass over a namespace, and then prunes those that nobody claimed."""

    def __init__(self, kube: CachedKube, checked: Checked, live: Iterable[Manifest]) -> None:
        self._kube, self._checked = kube, checked
        self._unclaimed = {_key(child): child for child in live}

    @classmethod
    async def of(cls, kube: CachedKube, checked: Checked, namespace: str) -> Self:
        live = [child for kind in CHILD_KINDS for child in await kube.find(kind, namespace, MANAGED_SELECTOR)]
        return cls(kube, checked, live)

    def replicas(self, name: str) -> int:
        return int(self._unclaimed.get(("Deployment", name), {}).get("spec", {}).get("replicas", 0))

    async def apply(self, wanted: list[Manifest]) -> list[Manifest]:
        """Creates or updates the children, and returns them as the API server has them afterwards."""
        live = [self._unclaimed.pop(_key(child), None) for child in wanted]
        found = [
            await (self._update(old, new) if old else self._create(new)) for old, new in zip(live, wanted, strict=True)
        ]
        self._checked.update(
            {now["metadata"]["uid"]: digest(_content(now), new) for now, new in zip(found, wanted, strict=True)}
        )
        return found

    async def _create(self, wanted: Manifest) -> Manifest:
        try:
            return await self._kube.create(wanted)
        except KubeError as error:
            # A conflict means that the child exists, but has lost the label by which it is watched.
            where = (wanted["metadata"]["namespace"], wanted["metadata"]["name"])
            if error.status == 409 and (live := await self._kube.live.get(wanted["kind"], *where)):
                return await self._update(live, wanted)
            raise

    async def _update(self, live: Manifest, wanted: Manifest) -> Manifest:
        new = overlaid(live, wanted)
        # Only the API server knows its defaults and its webhooks, so a dry run is needed to tell their changes from
        # real drift.
        if _rendered_digest(live) == _rendered_digest(wanted) and (
            self._checked.get(live["metadata"]["uid"]) == digest(_content(live), wanted)
            or _content(await self._kube.replace(new, dry=True)) == _content(live)
        ):
            return live
        return await self._kube.replace(new)

    def keep(self, owner: Manifest) -> list[Manifest]:
        """Leaves an owner's children as they are, so that a bad edit takes down nothing that works."""
        return [
            self._unclaimed.pop(key)
            for key, child in list(self._unclaimed.items())
            if any(each["uid"] == owner["metadata"]["uid"] for each in child["metadata"].get("ownerReferences", []))
        ]

    async def stop(self, owner: Manifest) -> None:
        """Scales an owner's Deployments to zero. It renders nothing, so it works whatever is wrong with the owner."""
        for child in self.keep(owner):
            if child["kind"] == "Deployment" and child["spec"]["replicas"]:
                await self._kube.merge(child, {"spec": {"replicas": 0}})

    async def prune(self) -> None:
        for child in self._unclaimed.values():
            # A child without an owner was orphaned on purpose, or is somebody else's object with our label.
            if child["metadata"].get("ownerReferences"):
                await self._kube.delete(child)
