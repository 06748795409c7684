"""Handles users' code that blocks a worker's event loop.

The watchdog keeps the worker's leases alive, logs where the code blocks, and interrupts it if its task is canceled.
"""

import asyncio
import logging
import os
import signal
import subprocess
import sys
import threading
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from hivelet.protocol.worker.link import HeldTasks
from hivelet.sdk.runtime import asyncio_internals
from hivelet.sdk.runtime.attempt import Attempt
from hivelet.sdk.runtime.connection import Link, Released
from hivelet.sdk.runtime.failures import OUR_FILES
from hivelet.sdk.runtime.worker import WorkerLoop

log = logging.getLogger(__name__)
_TICK_SECONDS, _REPORTED_SECONDS, _CHECK_SECONDS = 0.5, 2, 5
# This signal is ignored by default, and Python programs have no other use for it.
_INTERRUPT = signal.SIGURG


class Watchdog:
    def __init__(self, link: Link, worker: WorkerLoop) -> None:
        self._link, self._worker = link, worker
        self._loop = asyncio.get_running_loop()
        self._main = threading.get_ident()
        self._canceled: tuple[asyncio.Task[object], Attempt] | None = None
        signal.signal(_INTERRUPT, self._interrupt)

    async def serve(self) -> None:
        """Runs the heartbeat process, restarts it if it dies, and writes to it while the loop is responsive."""
        command = [sys.executable, "-I", "-S", str(Path(__file__).with_name("heartbeat.py"))]
        while True:
            with (
                suppress(BrokenPipeError),
                subprocess.Popen(command, bufsize=0, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process,
            ):
                assert process.stdin
                assert process.stdout
                threading.Thread(target=self._listen, args=(process.stdout,), daemon=True).start()
                try:
                    process.stdin.write(self._link.heartbeat_settings() + b"\n")
                    os.set_blocking(process.stdin.fileno(), False)
                    while True:
                        await asyncio.sleep(_TICK_SECONDS)
                        process.stdin.write(b".")
                finally:
                    process.kill()

    def _listen(self, lines: Iterable[bytes]) -> None:
        """Reads the heartbeat process's reports about a blocked loop. It runs in a thread of its own."""
        before, last_seconds, reported = None, 0.0, False
        with suppress(ValueError):
            for line in lines:
                seconds, _, held_tasks = line.partition(b" ")
                blocking = asyncio_internals.task_running_on(self._loop)
                still_blocking = blocking is before and float(seconds) > last_seconds
                before, last_seconds, reported = blocking, float(seconds), reported and still_blocking
                if not (blocking and (found := self._worker.owner_of(blocking))):
                    continue
                attempt, title = found
                if last_seconds >= _REPORTED_SECONDS and not reported:
                    reported = True
                    self._report(attempt, title)
                # The gateway's list is sure to include the task only if it was requested after the task began to
                # block, so the first report does not count.
                canceled = held_tasks.strip() and attempt.task not in HeldTasks.model_validate_json(held_tasks).tasks
                # If new code hangs while it replays an older version's task, the task stays on the older version.
                if still_blocking and (canceled or (attempt.is_being_checked and last_seconds >= _CHECK_SECONDS)):
                    self._canceled = (blocking, attempt)
                    signal.pthread_kill(self._main, _INTERRUPT)

    def _report(self, attempt: Attempt, title: str) -> None:
        stack = asyncio_internals.stack_of_thread(self._main)
        frames = [frame for frame in stack if not frame.filename.startswith(OUR_FILES)]
        where = f" at {frames[-1].filename}:{frames[-1].lineno}" if frames else ""
        fix = "Make it a plain `def`, or use `await asyncio.to_thread(...)`."
        attempt.warn(log, f"The {title} blocks its worker{where}, so that worker's other tasks wait. {fix}")

    def _interrupt(self, *_: object) -> None:
        """Raises `Released` in the middle of the blocking call. As a signal handler, it runs in the main thread."""
        canceled, self._canceled = self._canceled, None
        if canceled and asyncio.current_task(self._loop) is canceled[0] and canceled[1].revoke():
            raise Released
