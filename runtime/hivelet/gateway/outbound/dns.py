"""Resolves host names, so that one namespace's slow name server delays no other namespace."""

import asyncio
import socket
from concurrent.futures import ThreadPoolExecutor
from weakref import WeakValueDictionary

from cachetools import TTLCache

_KEPT_SECONDS = 5
_NAMESPACE_THREADS = 4
# A lookup cannot be interrupted, and must not hold one of the threads that the rest of the gateway uses.
_THREADS = ThreadPoolExecutor(64, "lookup")


def _resolve(host: str) -> tuple[str, ...]:
    try:
        found = socket.getaddrinfo(host, None, type=socket.SOCK_STREAM)
    except (OSError, UnicodeError):
        return ()
    return tuple(dict.fromkeys(str(entry[4][0]) for entry in found))


class Lookups:
    def __init__(self) -> None:
        self._known: TTLCache[tuple[str, str], tuple[str, ...]] = TTLCache(4096, _KEPT_SECONDS)
        self._threads: WeakValueDictionary[str, asyncio.Semaphore] = WeakValueDictionary()

    async def addresses(self, host: str, namespace: str) -> tuple[str, ...]:
        """Returns a host's addresses, or an empty tuple if the name does not resolve."""
        key = (namespace, host)
        if known := self._known.get(key):
            return known
        threads = self._threads.setdefault(namespace, asyncio.Semaphore(_NAMESPACE_THREADS))
        await threads.acquire()
        if known := self._known.get(key):
            threads.release()
            return known
        lookup = asyncio.get_running_loop().run_in_executor(_THREADS, _resolve, host)
        lookup.add_done_callback(lambda _: threads.release())
        if found := await asyncio.shield(lookup):
            self._known[key] = found
        return found
