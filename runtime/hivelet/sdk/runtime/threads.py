"""Runs a task's plain functions in threads, and interrupts them when the task stops."""

import asyncio
import contextvars
import inspect
import threading
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from functools import partial
from typing import Any, TypeVar
from weakref import WeakSet

from hivelet.sdk.runtime import asyncio_internals
from hivelet.sdk.runtime.connection import Released

T = TypeVar("T")
STOPPING: "WeakSet[_ThreadCall]" = WeakSet()
"""The calls that have been interrupted, but are still running in their threads."""


class _ThreadCall:
    def __init__(self, function: Callable[[], Any]) -> None:
        self._function = function
        self._lock = threading.Lock()
        self._thread: int | None = None
        self._interrupted = False

    def __call__(self) -> Any:
        with self._lock:
            if self._interrupted:
                raise Released
            self._thread = threading.get_ident()
        try:
            return self._function()
        finally:
            with self._lock:
                self._thread = None
                STOPPING.discard(self)

    def interrupt(self) -> None:
        """Raises `Released` once in the call's thread, as soon as that thread runs Python code again."""
        raise_in_thread = asyncio_internals.load_raise_in_thread()
        with self._lock:
            thread, self._thread, self._interrupted = self._thread, None, True
            if thread is not None:
                STOPPING.add(self)
                raise_in_thread(thread, Released)


class Threads:
    """Tracks the calls of one attempt that are running in threads."""

    def __init__(self) -> None:
        self.running: dict[Future[Any], _ThreadCall] = {}

    async def stop(self) -> None:
        """Interrupts every call, and waits until all of them have ended."""
        while running := self.running.copy():
            for call in running.values():
                call.interrupt()
            await asyncio.sleep(0.02)


THREADS: contextvars.ContextVar[Threads] = contextvars.ContextVar("hivelet_threads")


class Pool(ThreadPoolExecutor):
    """A thread pool that registers each call with the current attempt.

    As the loop's default executor, it also sees the calls that a step makes through `asyncio.to_thread`.
    """

    def __init__(self) -> None:
        # The standard pool has only a few threads, so a few blocking steps would delay all the others.
        super().__init__(max_workers=1_000)

    def submit(self, function: Callable[..., T], /, *args: Any, **kwargs: Any) -> Future[T]:
        if (threads := THREADS.get(None)) is None:
            return super().submit(function, *args, **kwargs)
        call = function if isinstance(function, _ThreadCall) else _ThreadCall(partial(function, *args, **kwargs))
        threads.running[future := super().submit(call)] = call
        future.add_done_callback(threads.running.pop)
        return future


async def in_thread(function: Callable[[], T]) -> T:
    """Runs a function in a thread. Unlike with `asyncio.to_thread`, a cancellation interrupts the function too."""
    call = _ThreadCall(partial(contextvars.copy_context().run, function))
    try:
        result: T = await asyncio.get_running_loop().run_in_executor(None, call)
    except asyncio.CancelledError:
        call.interrupt()
        raise
    return result


async def call_function(function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
    """Calls a function and returns its result. A plain function runs in a thread, so that it blocks no other task."""
    if inspect.iscoroutinefunction(function):
        return await function(*args, **kwargs)
    result = await in_thread(partial(function, *args, **kwargs))
    return await result if inspect.isawaitable(result) else result
