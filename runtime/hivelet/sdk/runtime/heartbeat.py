"""A process beside a worker, which tells the gateway that the worker is alive while its event loop is blocked.

A thread could not, because blocking code may hold the interpreter's lock. This file is run by its path and imports
almost nothing, so that the process stays small.

Standard input has a line of settings, and then a byte twice a second. When those stop, it renews the worker's leases
once a second, and each time writes a line with the seconds so far and the tasks that may go on, if it was told.
"""

import os
import select
import sys
import time

_QUIET_SECONDS = 1


def _renew(settings: bytes) -> str:
    import json
    import ssl

    url, token_file, ca, hello, path = json.loads(settings)
    # After the standard library, since the worker's path begins with the user's own folder.
    sys.path += [each for each in path if each not in sys.path]
    from websockets.exceptions import WebSocketException
    from websockets.sync.client import connect

    try:
        with open(token_file) as file:
            headers = {"Authorization": f"Bearer {file.read().strip()}"}
        tls = ssl.create_default_context(cadata=ca) if url.startswith("wss") else None
        with connect(url, ssl=tls, additional_headers=headers, proxy=None, open_timeout=3, close_timeout=1) as socket:
            socket.send(hello)
            return socket.recv(3, decode=True)
    except (OSError, WebSocketException):
        return ""


def main() -> None:
    worker, settings = os.getppid(), sys.stdin.buffer.readline()
    heard = time.monotonic()
    # A child that the worker has forked may keep the pipe open after the worker's death.
    while os.getppid() == worker:
        if not select.select([0], [], [], _QUIET_SECONDS)[0]:
            print(f"{time.monotonic() - heard:.1f}", _renew(settings), flush=True)
        elif os.read(0, 4096):
            heard = time.monotonic()
        else:
            return


if __name__ == "__main__":
    main()
