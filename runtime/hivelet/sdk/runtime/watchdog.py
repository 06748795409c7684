"""Keeps a worker's leases while users' code blocks its event loop, names that code, and stops it if it is canceled."""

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
# Ignored by default, and of no use to Python programs.
_INTERRUPT = signal.SIGURG


class Watchdog:
    def __init__(self, link: Link, worker: WorkerLoop) -> None:
        self._link, self._worker = link, worker
        self._loop = asyncio.get_running_loop()
        self._main = threading.get_ident()
        self._canceled: tuple[asyncio.Task[object], Attempt] | None = None
        signal.signal(_INTERRUPT, self._interrupt)

    async def serve(self) -> None:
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
        """In a thread of its own."""
        before, last_seconds, reported = None, 0.0, False
        with suppress(ValueError):
            for line in lines:
                seconds, _, holding = line.partition(b" ")
                blocking = asyncio_internals.task_running_on(self._loop)
                again = blocking is before and float(seconds) > last_seconds
                before, last_seconds, reported = blocking, float(seconds), reported and again
                if not (blocking and (found := self._worker.owner_of(blocking))):
                    continue
                attempt, title = found
                if last_seconds >= _REPORTED_SECONDS and not reported:
                    reported = True
                    self._report(attempt, title)
                # Only an answer that was asked for after this task began to block is sure to know of the task.
                canceled = holding.strip() and attempt.task not in HeldTasks.model_validate_json(holding).tasks
                # New code that hangs in the replay of an old task does not fit it.
                if again and (canceled or (attempt.is_being_checked and last_seconds >= _CHECK_SECONDS)):
                    self._canceled = (blocking, attempt)
                    signal.pthread_kill(self._main, _INTERRUPT)

    def _report(self, attempt: Attempt, title: str) -> None:
        stack = asyncio_internals.stack_of_thread(self._main)
        frames = [frame for frame in stack if not frame.filename.startswith(OUR_FILES)]
        where = f" at {frames[-1].filename}:{frames[-1].lineno}" if frames else ""
        fix = "Make it a plain `def`, or use `await asyncio.to_thread(...)`."
        attempt.warn(log, f"The {title} blocks its worker{where}, so that worker's other tasks wait. {fix}")

    def _interrupt(self, *_: object) -> None:
        """Runs in the main thread, in the middle of the blocking call."""
        canceled, self._canceled = self._canceled, None
        if canceled and asyncio.current_task(self._loop) is canceled[0] and canceled[1].revoke():
            raise Released
