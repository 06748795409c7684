"""Checks that this Python still behaves as `sdk/runtime/asyncio_internals.py` assumes."""

import asyncio
import platform
import threading
import time
from contextlib import asynccontextmanager

import pytest

from hivelet.sdk.runtime import asyncio_internals as internals

PATIENCE_SECONDS = 10


def broken(assumption):
    return (
        f"On Python {platform.python_version()}, it is no longer true that {assumption}. "
        "Update runtime/hivelet/sdk/runtime/asyncio_internals.py for this version."
    )


def run(coroutine):
    """Runs a coroutine on a new standard loop, as a worker does, and leaves the loop of the other tests alone."""
    with asyncio.Runner(loop_factory=asyncio.SelectorEventLoop) as runner:
        return runner.run(coroutine)


@asynccontextmanager
async def suspended(coroutine):
    """Yields a task that has run the coroutine up to its first wait."""
    task = asyncio.create_task(coroutine)
    await asyncio.sleep(0)
    try:
        yield task
    finally:
        task.cancel()
        await asyncio.wait([task])


async def forever():
    await asyncio.Future()


async def in_task_group():
    async with asyncio.TaskGroup() as group:
        group.create_task(forever())


async def in_wait():
    await asyncio.wait([asyncio.Future()])


async def in_as_completed():
    for result in asyncio.as_completed([asyncio.Future()]):
        await result


async def in_lock():
    async with (lock := asyncio.Lock()), lock:
        pass


async def in_semaphore():
    await asyncio.Semaphore(0).acquire()


async def in_event():
    await asyncio.Event().wait()


async def in_condition():
    async with (condition := asyncio.Condition()):
        await condition.wait()


async def in_queue_get():
    await asyncio.Queue().get()


async def in_queue_put():
    queue = asyncio.Queue(1)
    queue.put_nowait(1)
    await queue.put(2)


async def in_sleep():
    await asyncio.sleep(60)


def test_a_suspended_task_shows_the_future_that_it_awaits():
    async def check():
        future = asyncio.Future()

        async def wait():
            await future

        async with suspended(wait()) as task:
            assert internals.awaited_future(task) is future, broken("`Task._fut_waiter` is the future that it awaits")
        running = asyncio.current_task()
        assert internals.awaited_future(running) is None, broken("`Task._fut_waiter` is None while the task runs")

    run(check())


def test_a_gather_shows_its_futures():
    async def check():
        futures = [asyncio.Future(), asyncio.Future()]
        found = internals.gathered_futures(asyncio.gather(*futures))
        assert list(found) == futures, broken("the future of `asyncio.gather` lists its futures in `_children`")
        assert not internals.gathered_futures(futures[0]), broken("a plain future has no `_children`")

    run(check())


@pytest.mark.parametrize(
    ("wait", "certainly", "possibly"),
    [
        *((wait, True, True) for wait in (in_task_group, in_wait, in_as_completed, in_lock, in_semaphore)),
        *((wait, False, True) for wait in (in_event, in_condition, in_queue_get, in_queue_put)),
        *((wait, False, False) for wait in (in_sleep, forever)),
    ],
)
def test_a_wait_for_other_tasks_is_recognised_by_its_frames(wait, certainly, possibly):
    async def check():
        async with suspended(wait()) as task:
            return internals.waits_for_other_tasks(task), internals.may_wait_for_other_tasks(task)

    assumption = f"the names of asyncio's coroutines in `_JOINS` and `_JOINS_AND_SIGNALS` classify `{wait.__name__}`"
    assert run(check()) == (certainly, possibly), broken(assumption)


def test_a_timeout_is_seen_only_while_it_runs():
    async def check():
        internals.track_timeouts(asyncio.get_running_loop())
        task = asyncio.current_task()
        async with asyncio.timeout(60):
            async with asyncio.timeout(30):
                pass
            assert internals.is_inside_timeout(task), broken("`asyncio.timeout` passes its own method to `call_at`")
        assert not internals.is_inside_timeout(task), broken("`asyncio.timeout` cancels its timer when it ends")
        async with suspended(in_sleep()) as sleeping:
            assert not internals.is_inside_timeout(sleeping), broken("`asyncio.sleep` uses no `asyncio.timeout`")

    run(check())


def test_another_thread_sees_the_task_and_the_code_that_block_a_loop():
    async def block():
        loop, loop_thread, seen = asyncio.get_running_loop(), threading.get_ident(), {}

        def look():
            seen["task"] = internals.task_running_on(loop)
            seen["functions"] = [frame.name for frame in internals.stack_of_thread(loop_thread)]

        (watcher := threading.Thread(target=look)).start()
        watcher.join(PATIENCE_SECONDS)
        assert seen.get("task") is asyncio.current_task(), broken("`current_task(loop)` works from another thread")
        assert "block" in seen.get("functions", ()), broken("`sys._current_frames` has the stack of each thread")

    run(block())


def test_an_exception_can_be_raised_in_another_thread():
    started, interrupted, ended = threading.Event(), threading.Event(), threading.Event()

    def work():
        try:
            started.set()
            while not ended.is_set():
                time.sleep(0.001)
        except asyncio.CancelledError:
            interrupted.set()

    (thread := threading.Thread(target=work, daemon=True)).start()
    try:
        assert started.wait(PATIENCE_SECONDS)
        internals.load_raise_in_thread()(thread.ident, asyncio.CancelledError)
        assert interrupted.wait(PATIENCE_SECONDS), broken("`PyThreadState_SetAsyncExc` interrupts a thread")
    finally:
        ended.set()
        thread.join(PATIENCE_SECONDS)
