"""Answers the reconcilers' reads from watches, and passes their writes on to the API server.

A leader builds its cache when its term begins, and the cache takes in the result of each write. So the cache may lack
others' newest changes, but never what an operator has done. Secrets and ConfigMaps are neither watched nor kept.
"""

import asyncio
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager

from hivelet.k8s.kube import Kube, Manifest
from hivelet.resources.kinds.registry import KINDS
from hivelet_operator.cluster.run_metadata import has_ended
from hivelet_operator.cluster.watches import Changed, ObjectWatch, WatchScope
from hivelet_operator.render.children import CHILD_KINDS, MANAGED_SELECTOR
from hivelet_operator.settings import PlatformSettings

_LAST_APPLIED = "kubectl.kubernetes.io/last-applied-configuration"


def scopes_of(platform: PlatformSettings) -> Iterator[WatchScope]:
    """Yields what the operator watches."""
    for namespace in platform.watched or [""]:
        yield WatchScope("Namespace", name=namespace)
        for kind in (*KINDS, "LimitRange", "ResourceQuota"):
            yield WatchScope(kind, namespace)
        for kind in (*CHILD_KINDS, "Pod"):
            # Others' NetworkPolicies decide which workers need one of their own.
            yield WatchScope(kind, namespace, label="" if kind == "NetworkPolicy" else MANAGED_SELECTOR)
    if platform.network:
        yield WatchScope("EndpointSlice", "default", "kubernetes")


def _only(found: Manifest, *keys: str) -> Manifest:
    return {key: found[key] for key in keys if key in found}


def reduced(found: Manifest) -> Manifest:
    """Returns an object without the large parts that no reconciler reads. A child stays whole, to be written back."""
    kind, metadata = found["kind"], {key: value for key, value in found["metadata"].items() if key != "managedFields"}
    if kind not in CHILD_KINDS and _LAST_APPLIED in metadata.get("annotations", {}):
        metadata["annotations"] = {key: value for key, value in metadata["annotations"].items() if key != _LAST_APPLIED}
    kept = {**found, "metadata": metadata}
    if kind == "Pod":
        containers = [_only(each, "name", "resources") for each in found["spec"]["containers"]]
        kept["spec"] = {**_only(found["spec"], "restartPolicy"), "containers": containers}
    elif kind == "Run" and has_ended(found) and "schedule" not in found["spec"]:
        kept |= {"spec": {}, "status": _only(found["status"], "conditions", "taskId")}
    return kept


def _has_label(found: Manifest, label: str) -> bool:
    key, _, value = label.partition("=")
    return not label or found["metadata"].get("labels", {}).get(key) == value


class CachedKube(Kube):
    """Reads watched objects from memory. Such a read raises `KubeError` while its watch is not live.

    The objects are shared, so a caller must not change them.
    """

    def __init__(self, live: Kube, platform: PlatformSettings, changed: Changed) -> None:
        super().__init__(live.connection)
        self.live = live
        """The client for the few reads that must be current."""
        self._watches = {
            (each.kind, each.namespace, each.name): ObjectWatch(live, each, changed, reduced)
            for each in scopes_of(platform)
        }

    @asynccontextmanager
    async def watching(self) -> AsyncIterator[None]:
        """Runs the watches, and enters once each has tried its first list. One that fails delays only its readers."""
        tasks = [asyncio.create_task(each.serve()) for each in self._watches.values()]
        try:
            for each in self._watches.values():
                await each.tried.wait()
            yield
        finally:
            for task in tasks:
                task.cancel()
            await asyncio.wait(tasks)

    def _watch_of(self, kind: str, namespace: str, name: str = "") -> ObjectWatch | None:
        keys = ((kind, "", ""), (kind, namespace, ""), (kind, namespace, name))
        return next(filter(None, map(self._watches.get, keys)), None)

    async def get(self, kind: str, namespace: str, name: str) -> Manifest | None:
        if watch := self._watch_of(kind, namespace, name):
            return watch.get(namespace, name)
        return await self.live.get(kind, namespace, name)

    async def find(self, kind: str, namespace: str, selector: str = "") -> list[Manifest]:
        """Returns a namespace's objects of a watched kind, by name. `selector` is one label, as in `KEY=VALUE`."""
        if (watch := self._watch_of(kind, namespace)) is None:
            raise LookupError(f"The operator does not watch {kind} in `{namespace}`.")
        found = [each for each in watch.all(namespace) if _has_label(each, selector)]
        return sorted(found, key=lambda each: each["metadata"]["name"])

    def _keep(self, found: Manifest) -> Manifest:
        if watch := self._watch_of(found["kind"], found["metadata"].get("namespace", "")):
            watch.written(found)
        return found

    async def create(self, new: Manifest, *, dry: bool = False) -> Manifest:
        found = await self.live.create(new, dry=dry)
        return found if dry else self._keep(found)

    async def replace(self, changed: Manifest, *, dry: bool = False) -> Manifest:
        found = await self.live.replace(changed, dry=dry)
        return found if dry else self._keep(found)

    async def merge(self, current: Manifest, patch: Manifest) -> Manifest:
        return self._keep(await self.live.merge(current, patch))

    async def write_status(self, current: Manifest, status: Manifest) -> Manifest:
        return self._keep(await self.live.write_status(current, status))
