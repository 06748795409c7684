"""What every long-lived process does alike: logging, and hearing that it should stop."""

import asyncio
import logging
import signal

AUDIT = logging.getLogger("hivelet.audit")


def log_to_stderr(level: int = logging.INFO) -> None:
    logging.basicConfig(level=logging.WARNING, format="%(asctime)s %(levelname)s %(name)s: %(message)s")
    for name in ("hivelet", "hivelet_operator"):
        logging.getLogger(name).setLevel(level)


def audit_to(handler: logging.Handler) -> None:
    """Audit lines go to a handler of their own, bare, so that each is one JSON object."""
    AUDIT.handlers, AUDIT.propagate = [handler], False
    AUDIT.setLevel(logging.INFO)


def stop_requested() -> asyncio.Event:
    stop = asyncio.Event()
    for number in (signal.SIGTERM, signal.SIGINT):
        asyncio.get_running_loop().add_signal_handler(number, stop.set)
    return stop
