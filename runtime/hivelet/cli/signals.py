"""Makes Ctrl-C, `kill` and a closed terminal all shut a command down in the same way."""

import asyncio
import signal
from collections.abc import Coroutine
from typing import Any

import uvloop

from hivelet.base.process import log_to_stderr


def run_until_signal(work: Coroutine[Any, Any, int], status_on_signal: int) -> int:
    async def main() -> int:
        working = asyncio.create_task(work)

        def stop() -> None:
            # The work is canceled only once, because a second cancellation would cut its clean-up short.
            if not working.cancelling():
                working.cancel()

        for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
            asyncio.get_running_loop().add_signal_handler(number, stop)
        await asyncio.wait([working])
        return status_on_signal if working.cancelled() else working.result()

    log_to_stderr(as_json=False)
    return uvloop.run(main())
