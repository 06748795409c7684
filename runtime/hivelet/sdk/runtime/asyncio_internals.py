"""Holds every assumption that the worker makes about the internals of CPython and its asyncio.

To park a task, the worker must know what each of its asyncio tasks is waiting for. To stop or report blocking code, it
must reach into another thread. Python 3.11 has no portable API for either. The tests in
`tests/unit/sdk/test_asyncio_internals.py` check each assumption, so run them first on a new version of Python.

Where a function does not recognise a wait, the worker treats the wait as work. The task then keeps its worker.
"""

import asyncio
import sys
import traceback
from collections.abc import Callable, Sequence
from typing import Any
from weakref import WeakKeyDictionary, ref

# Each entry is the module and the name of a coroutine function in asyncio.
_JOINS = {
    ("asyncio.taskgroups", "__aexit__"),
    ("asyncio.taskgroups", "_aexit"),
    ("asyncio.tasks", "_wait"),
    ("asyncio.tasks", "_wait_for_one"),
    ("asyncio.locks", "acquire"),
}
_JOINS_AND_SIGNALS = {*_JOINS, ("asyncio.locks", "wait"), ("asyncio.queues", "get"), ("asyncio.queues", "put")}
_TIMEOUTS: WeakKeyDictionary[asyncio.Task[Any], list[ref[asyncio.TimerHandle]]] = WeakKeyDictionary()


def awaited_future(task: asyncio.Task[Any]) -> asyncio.Future[Any] | None:
    """Returns the future that a task is suspended on, or None if the task is running or about to run."""
    return getattr(task, "_fut_waiter", None)


def gathered_futures(future: asyncio.Future[Any]) -> Sequence[asyncio.Future[Any]]:
    """Returns the futures that an `asyncio.gather` waits for. Any other future has none."""
    return getattr(future, "_children", ())


def _is_suspended_in(task: asyncio.Task[Any], functions: set[tuple[str, str]]) -> bool:
    coroutine: Any = task.get_coro()
    while frame := getattr(coroutine, "cr_frame", None):
        if (frame.f_globals.get("__name__"), frame.f_code.co_name) in functions:
            return True
        coroutine = coroutine.cr_await
    return False


def waits_for_other_tasks(task: asyncio.Task[Any]) -> bool:
    """Returns whether a task waits in a `TaskGroup`, `asyncio.wait`, `as_completed`, a lock or a semaphore."""
    return _is_suspended_in(task, _JOINS)


def may_wait_for_other_tasks(task: asyncio.Task[Any]) -> bool:
    """Returns whether a task waits for other tasks, or else on an event, a condition or a queue.

    Network libraries wait on events and queues too, so such a task may really be waiting for I/O.
    """
    return _is_suspended_in(task, _JOINS_AND_SIGNALS)


def _running_timeouts(task: asyncio.Task[Any]) -> list[asyncio.TimerHandle]:
    return [timer for each in _TIMEOUTS.get(task, ()) if (timer := each()) and not timer.cancelled()]


def track_timeouts(loop: asyncio.AbstractEventLoop) -> None:
    """Makes `is_inside_timeout` work for the tasks of this loop.

    `asyncio.timeout` passes one of its own methods to `loop.call_at`, so this function wraps `call_at`.
    """
    call_at = loop.call_at

    def tracking_call_at(
        when: float, callback: Callable[..., object], *args: Any, **options: Any
    ) -> asyncio.TimerHandle:
        timer = call_at(when, callback, *args, **options)
        if isinstance(getattr(callback, "__self__", None), asyncio.Timeout) and (task := asyncio.current_task()):
            _TIMEOUTS[task] = [*map(ref, _running_timeouts(task)), ref(timer)]
        return timer

    vars(loop)["call_at"] = tracking_call_at


def is_inside_timeout(task: asyncio.Task[Any]) -> bool:
    """Returns whether a task is inside an `asyncio.timeout` that has a deadline."""
    return bool(_running_timeouts(task))


def task_running_on(loop: asyncio.AbstractEventLoop) -> asyncio.Task[Any] | None:
    """Returns the task that a loop is running, to a caller in another thread. asyncio does not promise that use."""
    return asyncio.current_task(loop)


def stack_of_thread(thread: int) -> traceback.StackSummary:
    """Returns the current stack of the thread that has this identifier."""
    return traceback.extract_stack(sys._current_frames()[thread])


def load_raise_in_thread() -> Callable[[int, type[BaseException]], None]:
    """Returns a function that raises an exception in another thread, as soon as that thread runs Python code again.

    Loading is a separate step because it imports `ctypes`, which would slow a worker's start or a locked section.
    """
    import ctypes

    def raise_in_thread(thread: int, exception: type[BaseException]) -> None:
        ctypes.pythonapi.PyThreadState_SetAsyncExc(ctypes.c_ulong(thread), ctypes.py_object(exception))

    return raise_in_thread
