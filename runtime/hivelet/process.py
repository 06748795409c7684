"""What every long-lived process does alike: logging, and hearing that it should stop."""

import asyncio
import logging
import signal


def log_to_stderr(level: int = logging.INFO) -> None:
    logging.basicConfig(level=logging.WARNING, format="%(asctime)s %(levelname)s %(name)s: %(message)s")
    for name in ("hivelet", "hivelet_operator"):
        logging.getLogger(name).setLevel(level)


def stop_requested() -> asyncio.Event:
    stop = asyncio.Event()
    for number in (signal.SIGTERM, signal.SIGINT):
        asyncio.get_running_loop().add_signal_handler(number, stop.set)
    return stop
