"""Keeps a copy of the objects of one kind, by listing them once and then watching them."""

import asyncio
import logging
import time
from collections.abc import Callable, Collection
from dataclasses import dataclass
from typing import NoReturn

from hivelet.k8s.kube import Kube, KubeError, Manifest

log = logging.getLogger(__name__)
Changed = Callable[[Manifest | None, Manifest | None], None]
"""A callback that takes an object as it was and as it is. None means that it did not or does not exist."""
_WATCH_SECONDS = 30
_FIRST_PAUSE_SECONDS, _LONGEST_PAUSE_SECONDS = 0.25, 4.0


@dataclass(frozen=True)
class WatchScope:
    """Says which objects a watch covers. An empty field does not narrow it."""

    kind: str
    namespace: str = ""
    name: str = ""
    label: str = ""
    """A label and its value, as in `KEY=VALUE`."""

    @property
    def selectors(self) -> dict[str, str]:
        return {"labelSelector": self.label, "fieldSelector": self.name and f"metadata.name={self.name}"}

    def __str__(self) -> str:
        return " ".join(filter(None, [self.kind, self.name, self.namespace and f"in {self.namespace}"]))


def _version(found: Manifest) -> int:
    return int(found["metadata"]["resourceVersion"])


def _key(found: Manifest) -> tuple[str, str]:
    return found["metadata"].get("namespace", ""), found["metadata"]["name"]


class ObjectWatch:
    """Holds the objects of one scope. The copy only moves forwards in time, and cannot be read while it is not live."""

    def __init__(
        self,
        kube: Kube,
        scope: WatchScope,
        changed: Changed,
        reduce: Callable[[Manifest], Manifest],
        seconds: int = _WATCH_SECONDS,
    ) -> None:
        """`reduce` returns the part of an object to keep. The server ends each request after `seconds`."""
        self._kube, self._scope, self._changed, self._reduce, self._seconds = kube, scope, changed, reduce, seconds
        self._objects: dict[str, dict[str, Manifest]] = {}
        self._version = 0
        self._problem: str | None = "They have not been listed yet."
        self._written_while_listing: list[Manifest] | None = None
        self.tried = asyncio.Event()
        """Set once the first list has arrived or has failed."""

    def _live(self, namespace: str) -> dict[str, Manifest]:
        if self._problem:
            raise KubeError(0, f"The watch of {self._scope} is not up to date. {self._problem}")
        return self._objects.get(namespace, {})

    def get(self, namespace: str, name: str) -> Manifest | None:
        return self._live(namespace).get(name)

    def all(self, namespace: str) -> Collection[Manifest]:
        return self._live(namespace).values()

    def written(self, found: Manifest) -> None:
        """Takes in the result of this process's own write, so that the next read has it even before its event."""
        if self._written_while_listing is not None:
            self._written_while_listing.append(found)
        # If the watch is past this write, it may be past the object's deletion too.
        elif _version(found) > self._version:
            self._apply(found, deleted=False)

    def _apply(self, found: Manifest, *, deleted: bool) -> None:
        namespace, name = _key(found)
        old = self._objects.get(namespace, {}).get(name)
        if old and (_version(old) > _version(found) or (_version(old) == _version(found) and not deleted)):
            return
        if not deleted:
            new = self._objects.setdefault(namespace, {})[name] = self._reduce(found)
            self._changed(old, new)
        elif old:
            del self._objects[namespace][name]
            if not self._objects[namespace]:
                del self._objects[namespace]
            self._changed(old, None)

    async def _list(self) -> None:
        """Replaces the copy with a whole new list, and reports how the two differ."""
        listed: dict[tuple[str, str], Manifest] = {}
        written = self._written_while_listing = []
        try:
            async for items, version in self._kube.pages(
                self._scope.kind, self._scope.namespace, self._scope.selectors
            ):
                listed |= {_key(each): self._reduce(each) for each in items}
                self._version = int(version)
        finally:
            self._written_while_listing = None
        before = {_key(each): each for objects in self._objects.values() for each in objects.values()}
        self._objects, self._problem = {}, None
        for (namespace, name), found in listed.items():
            self._objects.setdefault(namespace, {})[name] = found
        for key in {**before, **listed}:
            if before.get(key) != listed.get(key):
                self._changed(before.get(key), listed.get(key))
        for found in written:
            self.written(found)

    async def _follow(self) -> None:
        """Applies the events of one request."""
        options = {**self._scope.selectors, "resourceVersion": str(self._version), "allowWatchBookmarks": "true"}
        async for type, found in self._kube.watch(self._scope.kind, self._scope.namespace, options, self._seconds):
            self._version = _version(found)
            if type != "BOOKMARK":
                self._apply(found, deleted=type == "DELETED")

    async def serve(self) -> NoReturn:
        pause, logged = _FIRST_PAUSE_SECONDS, ""
        while True:
            try:
                await self._list()
                self.tried.set()
                while True:
                    begun = time.monotonic()
                    await self._follow()
                    pause, logged = _FIRST_PAUSE_SECONDS, ""
                    # A proxy that ends every watch at once must not cause a flood of requests.
                    await asyncio.sleep(begun + 1 - time.monotonic())
            except Exception as error:
                # Any failure leads to a new list, and not only status 410. Resuming would replay old states of this
                # kind beside current states of the others.
                expected = isinstance(error, KubeError)
                self._problem = str(error) or type(error).__name__
                if logged != (logged := self._problem):
                    log.warning("Will list %s again: %s", self._scope, self._problem, exc_info=not expected)
                self.tried.set()
            await asyncio.sleep(pause)
            pause = min(2 * pause, _LONGEST_PAUSE_SECONDS)
