"""Copies what a task's code prints and logs to the gateway, where it outlives the worker."""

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
OUTPUT_BUFFER: ContextVar["OutputBuffer"] = ContextVar("hivelet_printer")
"""The output buffer of the current task."""


class OutputBuffer:
    """Collects one task's output, and sends it to the gateway in batches. Any thread may write to it."""

    def __init__(self, link: Link, lease: Lease) -> None:
        self._link, self._lease = link, lease
        self._loop = asyncio.get_running_loop()
        self._text, self._text_lock = "", threading.Lock()
        self._written, self._sending = asyncio.Event(), asyncio.Lock()
        self._number = 0

    def write(self, text: str) -> None:
        with self._text_lock:
            if "\n" in text and "\n" not in self._text:
                self._loop.call_soon_threadsafe(self._written.set)
            self._text += text
            if len(self._text) > 2 * limits.OUTPUT_BYTES:
                # It is redacted first, because the remainder of a truncated secret would not be recognised.
                self._text = "..." + redacted(self._text)[-limits.OUTPUT_BYTES :]

    async def flush(self, *, whole_lines: bool = False) -> None:
        async with self._sending:
            with self._text_lock:
                end = self._text.rfind("\n") + 1 if whole_lines else len(self._text)
                text, self._text = self._text[:end], self._text[end:]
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
    def __init__(self, stream: TextIO, *, captures: bool) -> None:
        self._stream, self._captures = stream, captures

    def write(self, text: str) -> int:
        self._stream.write(redacted(text))
        if self._captures and (buffer := OUTPUT_BUFFER.get(None)):
            buffer.write(text)
        return len(text)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)


class _LogHandler(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        try:
            if buffer := OUTPUT_BUFFER.get(None):
                buffer.write(f"{record.levelname} {self.format(record)}\n")
        except Exception:
            self.handleError(record)


def capture(*, json_logs: bool) -> None:
    """Sets up the worker's logging, and copies standard output, standard error and logs to the current task."""
    # The process's log has a format of its own, so its stream is not captured. A handler writes the task's copy.
    sys.stderr = _Tee(errors := sys.stderr, captures=False)
    log_to_stderr(as_json=json_logs)
    logging.getLogger().addHandler(_LogHandler())
    sys.stdout, sys.stderr = _Tee(sys.stdout, captures=True), _Tee(errors, captures=True)
