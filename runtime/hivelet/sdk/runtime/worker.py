"""Takes tasks while it has room for them."""

import asyncio
from contextlib import suppress
from functools import cache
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
    """A digest of the code that writes prompts. A version number would not tell two builds of one version apart."""
    root = Path(__file__).parents[2]
    files = sorted(file for folder in ("sdk", "swarm", "patterns") for file in (root / folder).rglob("*.py"))
    return digest_of(b"".join(map(Path.read_bytes, files)))


class WorkerLoop:
    def __init__(self, link: Link, handler: Handler, work_dir: Path | None = None, loaded: str = "") -> None:
        """`loaded` is a digest of the user's modules, which can change under one image tag."""
        self._loaded = loaded
        self._work_dir = work_dir
        self._link = link
        self._handler = handler
        self._attempts: dict[Attempt, asyncio.Task[None]] = {}
        self._changed = asyncio.Event()
        self._ended = 0

    async def _take(self, most: int) -> list[asyncio.Task[None]]:
        build = digest(_sdk_version(), (await self._link.welcome).code_version, self._link.code, self._loaded)
        taken = await self._link.request(ClaimTasks(most=most, build=build), ClaimedTasks)
        return [self._begin(each, build) for each in taken.assignments]

    def _begin(self, assignment: Assignment, build: str) -> asyncio.Task[None]:
        attempt = Attempt(self._link, assignment, build, self._work_dir, self._changed.set)
        self._attempts[attempt] = running = asyncio.create_task(attempt.run(self._handler))
        running.add_done_callback(lambda _: self._end(attempt))
        return running

    def _end(self, attempt: Attempt) -> None:
        del self._attempts[attempt]
        self._ended += 1
        self._changed.set()

    def count(self, *, waiting: bool) -> int:
        return sum(attempt.activity.is_waiting == waiting for attempt in self._attempts)

    def owner_of(self, branch: asyncio.Task[Any]) -> tuple[Attempt, str] | None:
        """The attempt that an asyncio task works for, and what it is a part of. Any thread may ask."""
        for attempt in self._attempts.copy():
            if (path := attempt.activity.scope_of(branch)) is not None:
                step = attempt.journal.asked.get(path.removesuffix("."))
                return attempt, f"{step.kind.replace('try', 'step')} `{step.name}`" if step else "task's own code"
        return None

    async def _room(self) -> int:
        # A task that waits for a child takes no slot, or a tree of tasks could block itself.
        while (room := limits.WORKER_SLOTS - self.count(waiting=False)) <= 0:
            self._changed.clear()
            await self._changed.wait()
        return room

    async def serve(self) -> None:
        while True:
            # One more than have just ended: short tasks come in batches, and long ones spread over the replicas.
            most, self._ended = min(await self._room(), self._ended + 1), 0
            await self._take(most)

    async def serve_one(self) -> None:
        with suppress(Released):
            (running,) = await self._take(1)
            await asyncio.shield(running)

    async def drain(self) -> None:
        """A short task finishes here, on the code that it began with. A long one moves on, between two steps."""
        if self._attempts:
            await asyncio.wait(self._attempts.values(), timeout=_FINISH_SECONDS)
        moving = asyncio.gather(*(_move_on(attempt, running) for attempt, running in self._attempts.items()))
        # With no gateway for this long, its leases have ended.
        while not moving.done() and self._link.unlinked_seconds < _UNLINKED_SECONDS:
            await asyncio.wait([moving], timeout=1)
        # A try that has timed out may have a `finally` yet to run.
        with suppress(TimeoutError):
            async with asyncio.timeout(_CLEAN_UP_SECONDS):
                while threads.STOPPING:
                    await asyncio.sleep(0.05)


async def _move_on(attempt: Attempt, running: asyncio.Task[None]) -> None:
    resting = asyncio.create_task(attempt.activity.come_to_rest())
    await asyncio.wait([resting, running], return_when=asyncio.FIRST_COMPLETED)
    resting.cancel()
    attempt.hand_back()
    await asyncio.wait([running])
