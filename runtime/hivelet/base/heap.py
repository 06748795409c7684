"""Keeps the memory that large requests have used from costing the gateway later."""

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
_least = math.inf
"""The lowest resident size since the last collection."""


def _resident() -> int:
    with suppress(OSError):
        return int(Path("/proc/self/statm").read_text().split()[1]) * resource.getpagesize()
    return 0


def collect() -> None:
    """Frees what large requests have left in cycles. Python's collector counts objects, and not their sizes."""
    global _least
    _least = min(_least, now := _resident())
    if now > _least + _GROWTH_BYTES:
        gc.collect()
        with suppress(OSError, AttributeError):
            ctypes.CDLL(None).malloc_trim(0)
        _least = _resident()


@cache
def tune() -> None:
    # Left to itself, glibc learns to keep freed blocks of up to 32 MiB, and the process never shrinks again.
    with suppress(OSError, AttributeError):
        for option, size in ((_M_MMAP_THRESHOLD, limits.MIB), (_M_TRIM_THRESHOLD, 4 * limits.MIB)):
            ctypes.CDLL(None).mallopt(option, size)
    collect()
    modules = 0

    def freeze_libraries(phase: str, about: dict[str, int]) -> None:
        """A large value sets off a full collection, which stops the loop for as long as it walks every library."""
        nonlocal modules
        if phase == "stop" and len(sys.modules) > modules + _NEW_MODULES:
            modules = len(sys.modules)
            gc.freeze()

    gc.callbacks.append(freeze_libraries)
