"""What every long-lived process does alike: logging, and hearing that it should stop."""

import asyncio
import json
import logging
import os
import signal
from collections.abc import Mapping
from contextvars import ContextVar
from datetime import UTC, datetime

ABOUT: ContextVar[Mapping[str, str]] = ContextVar("hivelet_about")
"""The run and the task that the present code works for."""


class _Json(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        time = datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds")
        line = {"time": time, "level": record.levelname.lower(), "logger": record.name, "message": record.getMessage()}
        trace = {"exception": self.formatException(record.exc_info)} if record.exc_info else {}
        return json.dumps({**line, **vars(record).get("about", ABOUT.get({})), **trace})


def log_to_stderr(*, as_json: bool) -> None:
    """HIVELET_LOG_LEVEL is for Hivelet's own loggers. Libraries stay at warnings: below that, some quote keys."""
    handler = logging.StreamHandler()
    handler.setFormatter(_Json() if as_json else logging.Formatter("%(levelname)s %(name)s: %(message)s"))
    logging.basicConfig(level=logging.WARNING, handlers=[handler], force=True)
    for name in ("hivelet", "hivelet_operator"):
        logging.getLogger(name).setLevel(os.environ.get("HIVELET_LOG_LEVEL", "info" if as_json else "warning").upper())
    if not AUDIT.handlers:
        AUDIT.setLevel(logging.WARNING)


def stop_requested() -> asyncio.Event:
    stop = asyncio.Event()
    for number in (signal.SIGTERM, signal.SIGINT):
        asyncio.get_running_loop().add_signal_handler(number, stop.set)
    return stop


AUDIT = logging.getLogger("hivelet.audit")


def audit_to(handler: logging.Handler) -> None:
    """Audit lines go to a handler of their own, bare, so that each is one JSON object."""
    AUDIT.handlers, AUDIT.propagate = [handler], False
    AUDIT.setLevel(logging.INFO)
