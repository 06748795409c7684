"""Keeps the memory that large requests have used from costing the gateway later."""

import ctypes
import gc
import sys
from contextlib import suppress
from functools import cache

from hivelet import limits

_M_MMAP_THRESHOLD, _M_TRIM_THRESHOLD = -3, -1
_NEW_MODULES = 20


@cache
def tune() -> None:
    # Left to itself, glibc learns to keep freed blocks of up to 32 MiB, and the process never shrinks again.
    with suppress(OSError, AttributeError):
        for option, size in ((_M_MMAP_THRESHOLD, limits.MIB), (_M_TRIM_THRESHOLD, 4 * limits.MIB)):
            ctypes.CDLL(None).mallopt(option, size)
    modules = 0

    def freeze_libraries(phase: str, about: dict[str, int]) -> None:
        """A large value sets off a full collection, which stops the loop for as long as it walks every library."""
        nonlocal modules
        if phase == "stop" and len(sys.modules) > modules + _NEW_MODULES:
            modules = len(sys.modules)
            gc.freeze()

    gc.callbacks.append(freeze_libraries)
