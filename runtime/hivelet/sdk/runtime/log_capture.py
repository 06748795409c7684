"""What a task's code prints and logs goes to the gateway too, where it outlives the worker."""

import asyncio
import logging
import sys
import threading
from contextlib import suppress
from contextvars import ContextVar
from typing import Any, TextIO

from hivelet import limits
from hivelet.base.process import log_to_stderr
from hivelet.errors import HiveletError
from hivelet.protocol.tasks import Lease
from hivelet.protocol.worker.link import OutcomeReply
from hivelet.protocol.worker.requests import AppendOutput
from hivelet.sdk.runtime.connection import Link, Released
from hivelet.sdk.runtime.redaction import redacted

_GATHER_SECONDS = 0.2
_PART_CHARACTERS = limits.OUTPUT_BYTES // 8
PRINTER: ContextVar["OutputBuffer"] = ContextVar("hivelet_printer")


class OutputBuffer:
    """Any thread may write to it."""

    def __init__(self, link: Link, lease: Lease) -> None:
        self._link, self._lease = link, lease
        self._loop = asyncio.get_running_loop()
        self._held, self._holding = "", threading.Lock()
        self._written, self._sending = asyncio.Event(), asyncio.Lock()
        self._number = 0

    def write(self, text: str) -> None:
        with self._holding:
            if "\n" in text and "\n" not in self._held:
                self._loop.call_soon_threadsafe(self._written.set)
            self._held += text
            if len(self._held) > 2 * limits.OUTPUT_BYTES:
                # Whole lines alone: the rest of a key that was cut could not be redacted.
                self._held = "...\n" + self._held[-limits.OUTPUT_BYTES :].partition("\n")[2]

    async def flush(self, *, whole_lines: bool = False) -> None:
        async with self._sending:
            with self._holding:
                end = self._held.rfind("\n") + 1 if whole_lines else len(self._held)
                text, self._held = self._held[:end], self._held[end:]
            text = redacted(text).encode(errors="replace").decode()
            with suppress(HiveletError, Released):
                for start in range(0, len(text), _PART_CHARACTERS):
                    self._number += 1
                    part = AppendOutput(
                        lease=self._lease, number=self._number, text=text[start : start + _PART_CHARACTERS]
                    )
                    await self._link.request(part, OutcomeReply)

    async def serve(self) -> None:
        while True:
            await self._written.wait()
            await asyncio.sleep(_GATHER_SECONDS)
            self._written.clear()
            await asyncio.shield(self.flush(whole_lines=True))


class _Tee:
    def __init__(self, stream: TextIO, *, keeps: bool) -> None:
        self._stream, self._keeps = stream, keeps

    def write(self, text: str) -> int:
        self._stream.write(redacted(text))
        if self._keeps and (printer := PRINTER.get(None)):
            printer.write(text)
        return len(text)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)


class _LogHandler(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        try:
            if printer := PRINTER.get(None):
                printer.write(f"{record.levelname} {self.format(record)}\n")
        except Exception:
            self.handleError(record)


def capture(*, json_logs: bool) -> None:
    # The process's own log has its own format, so a task's copy of that comes from a handler.
    sys.stderr = _Tee(errors := sys.stderr, keeps=False)
    log_to_stderr(as_json=json_logs)
    logging.getLogger().addHandler(_LogHandler())
    sys.stdout, sys.stderr = _Tee(sys.stdout, keeps=True), _Tee(errors, keeps=True)
