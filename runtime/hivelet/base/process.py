"""Sets up what every long-running process needs: logging, and handling of the signals to stop."""

import asyncio
import json
import logging
import os
import signal
from collections.abc import Mapping
from contextvars import ContextVar
from datetime import UTC, datetime

LOG_CONTEXT: ContextVar[Mapping[str, str]] = ContextVar("hivelet_about")
"""The ids of the run and the task that the current code works for. They are added to each JSON log line."""


class _Json(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        time = datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds")
        line = {"time": time, "level": record.levelname.lower(), "logger": record.name, "message": record.getMessage()}
        trace = {"exception": self.formatException(record.exc_info)} if record.exc_info else {}
        return json.dumps({**line, **vars(record).get("about", LOG_CONTEXT.get({})), **trace})


def log_to_stderr(*, as_json: bool) -> None:
    """Sends logs to standard error, as text or as JSON.

    HIVELET_LOG_LEVEL applies only to Hivelet's own loggers. Libraries log only warnings and errors, because some of
    them quote API keys at lower levels.
    """
    handler = logging.StreamHandler()
    handler.setFormatter(_Json() if as_json else logging.Formatter("%(levelname)s %(name)s: %(message)s"))
    logging.basicConfig(level=logging.WARNING, handlers=[handler], force=True)
    for name in ("hivelet", "hivelet_operator"):
        logging.getLogger(name).setLevel(os.environ.get("HIVELET_LOG_LEVEL", "info" if as_json else "warning").upper())
    if not AUDIT.handlers:
        AUDIT.setLevel(logging.WARNING)


def stop_requested() -> asyncio.Event:
    """Returns an event that is set on SIGTERM or SIGINT."""
    stop = asyncio.Event()
    for number in (signal.SIGTERM, signal.SIGINT):
        asyncio.get_running_loop().add_signal_handler(number, stop.set)
    return stop


AUDIT = logging.getLogger("hivelet.audit")


def audit_to(handler: logging.Handler) -> None:
    """Sends audit lines to a handler of their own, with no log prefix, so that each line is one JSON object."""
    AUDIT.handlers, AUDIT.propagate = [handler], False
    AUDIT.setLevel(logging.INFO)
