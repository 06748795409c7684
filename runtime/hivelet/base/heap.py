"""Returns the memory of finished large requests to the system, and keeps garbage collection pauses short."""

import ctypes
import gc
import math
import resource
import sys
from contextlib import suppress
from functools import cache
from pathlib import Path

from hivelet import limits

_M_MMAP_THRESHOLD, _M_TRIM_THRESHOLD = -3, -1
_NEW_MODULES = 20
_GROWTH_BYTES = 48 * limits.MIB
_lowest_resident = math.inf
"""The lowest resident size since the last collection."""


def _resident() -> int:
    with suppress(OSError):
        return int(Path("/proc/self/statm").read_text().split()[1]) * resource.getpagesize()
    return 0


def collect() -> None:
    """Frees the reference cycles that large requests have left, once the process has grown enough.

    Python's collector would not do so in time, because it counts objects and not their sizes.
    """
    global _lowest_resident
    _lowest_resident = min(_lowest_resident, now := _resident())
    if now > _lowest_resident + _GROWTH_BYTES:
        gc.collect()
        with suppress(OSError, AttributeError):
            ctypes.CDLL(None).malloc_trim(0)
        _lowest_resident = _resident()


@cache
def tune() -> None:
    """Configures the allocator and the garbage collector for a gateway. Only the first call has an effect."""
    # By default, glibc adapts to keep freed blocks of up to 32 MiB, and the process never shrinks again.
    with suppress(OSError, AttributeError):
        for option, size in ((_M_MMAP_THRESHOLD, limits.MIB), (_M_TRIM_THRESHOLD, 4 * limits.MIB)):
            ctypes.CDLL(None).mallopt(option, size)
    collect()
    modules = 0

    def freeze_libraries(phase: str, info: dict[str, int]) -> None:
        """Excludes newly imported libraries from later collections.

        A large value triggers a full collection, which would block the loop while it walks every library's objects.
        """
        nonlocal modules
        if phase == "stop" and len(sys.modules) > modules + _NEW_MODULES:
            modules = len(sys.modules)
            gc.freeze()

    gc.callbacks.append(freeze_libraries)
