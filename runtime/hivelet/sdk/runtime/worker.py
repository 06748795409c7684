"""Claims tasks from the gateway whenever the worker has free slots, and runs an attempt at each."""

import asyncio
from contextlib import suppress
from functools import cache
from importlib import import_module
from pathlib import Path
from typing import Any

from hivelet import limits
from hivelet.base.values import digest
from hivelet.protocol.files import digest_of
from hivelet.protocol.worker.link import Assignment, ClaimedTasks
from hivelet.protocol.worker.requests import ClaimTasks
from hivelet.sdk.runtime import threads
from hivelet.sdk.runtime.attempt import Attempt, Handler
from hivelet.sdk.runtime.connection import Link, Released

_FINISH_SECONDS, _CLEAN_UP_SECONDS, _UNLINKED_SECONDS = 5, 20, 60


@cache
def _sdk_version() -> str:
    """Returns a digest of Hivelet's own code that writes prompts. A version number could not tell two builds apart."""
    root, folders = Path(__file__).parents[2], ("sdk", "swarm", "patterns", "integrations")
    files = sorted(file for folder in folders for file in (root / folder).rglob("*.py"))
    return digest_of(b"".join(map(Path.read_bytes, files)))


class WorkerLoop:
    """Claims and runs the tasks of one worker process."""

    def __init__(self, link: Link, handler: Handler, work_dir: Path | None = None, loaded: str = "") -> None:
        """`loaded` is a digest of the user's modules, which can change under one image tag."""
        self._loaded = loaded
        self._work_dir = work_dir
        self._link = link
        self._handler = handler
        self._attempts: dict[Attempt, asyncio.Task[None]] = {}
        self._changed = asyncio.Event()
        self._ended = 0

    async def _claim(self, most: int) -> list[asyncio.Task[None]]:
        build = digest(_sdk_version(), (await self._link.welcome).code_version, self._link.code, self._loaded)
        claimed = await self._link.request(ClaimTasks(most=most, build=build), ClaimedTasks)
        return [self._begin(each, build) for each in claimed.assignments]

    def _begin(self, assignment: Assignment, build: str) -> asyncio.Task[None]:
        attempt = Attempt(self._link, assignment, build, self._work_dir, self._changed.set)
        handler = import_module("hivelet.sdk.judging").handle if assignment.task_input.is_judging else self._handler
        self._attempts[attempt] = running = asyncio.create_task(attempt.run(handler))
        running.add_done_callback(lambda _: self._end(attempt))
        return running

    def _end(self, attempt: Attempt) -> None:
        del self._attempts[attempt]
        self._ended += 1
        self._changed.set()

    def count(self, *, waiting: bool) -> int:
        """Returns the number of attempts that are in a durable wait, or the number that are not."""
        return sum(attempt.activity.is_waiting == waiting for attempt in self._attempts)

    def owner_of(self, branch: asyncio.Task[Any]) -> tuple[Attempt, str] | None:
        """Returns the attempt that an asyncio task belongs to, and its step's name for a message.

        Any thread may call this.
        """
        for attempt in self._attempts.copy():
            if (path := attempt.activity.scope_of(branch)) is not None:
                step = attempt.journal.asked.get(path.removesuffix("."))
                return attempt, f"{step.kind.replace('try', 'step')} `{step.name}`" if step else "task's own code"
        return None

    def _free_slots(self) -> int:
        # A task that waits for a child uses no slot, because otherwise a tree of tasks could deadlock.
        working = [each.activity.waits_for_model for each in self._attempts if not each.activity.is_waiting]
        return limits.WORKER_SLOTS - len(working) + min(sum(working), limits.WORKER_MODEL_WAITS)

    async def _wait_for_slots(self) -> int:
        while (free_slots := self._free_slots()) <= 0:
            self._changed.clear()
            await self._changed.wait()
        return free_slots

    async def serve(self) -> None:
        while True:
            # The worker claims one task more than it has just finished. Short tasks then arrive in batches, while
            # long tasks spread over the replicas.
            most, self._ended = min(await self._wait_for_slots(), self._ended + 1), 0
            await self._claim(most)

    async def serve_in_turn(self, *, once: bool) -> None:
        """Runs one attempt at a time until the gateway has no more for this zombie, or only `once`."""
        with suppress(Released):
            while True:
                (running,) = await self._claim(1)
                await asyncio.shield(running)
                if once:
                    return

    async def drain(self) -> None:
        """Ends all attempts before the worker shuts down.

        A short task finishes here, on the code that it began with. A long task returns to its queue between two steps.
        """
        if self._attempts:
            await asyncio.wait(self._attempts.values(), timeout=_FINISH_SECONDS)
        requeueing = asyncio.gather(
            *(_requeue_when_idle(attempt, running) for attempt, running in self._attempts.items())
        )
        # After this long without a gateway, the worker's leases have expired, so waiting longer is useless.
        while not requeueing.done() and self._link.unlinked_seconds < _UNLINKED_SECONDS:
            await asyncio.wait([requeueing], timeout=1)
        # A step that has timed out may still be running a `finally` block in its thread.
        with suppress(TimeoutError):
            async with asyncio.timeout(_CLEAN_UP_SECONDS):
                while threads.STOPPING:
                    await asyncio.sleep(0.05)


async def _requeue_when_idle(attempt: Attempt, running: asyncio.Task[None]) -> None:
    becoming_idle = asyncio.create_task(attempt.activity.wait_until_idle())
    await asyncio.wait([becoming_idle, running], return_when=asyncio.FIRST_COMPLETED)
    becoming_idle.cancel()
    attempt.requeue()
    await asyncio.wait([running])
