import asyncio
import inspect
import time
from contextlib import asynccontextmanager, suppress


async def until(condition, seconds=60, every=0.02):
    """Waits for a condition, and gives its value."""
    end = time.monotonic() + seconds
    while True:
        value = condition()
        if value := await value if inspect.isawaitable(value) else value:
            return value
        assert time.monotonic() < end, f"Never came true: {inspect.getsource(condition).strip()}"
        await asyncio.sleep(every)


@asynccontextmanager
async def in_background(work):
    """Runs a coroutine until the block ends."""
    task = asyncio.create_task(work)
    try:
        yield
    finally:
        task.cancel()
        with suppress(asyncio.CancelledError):
            await task
