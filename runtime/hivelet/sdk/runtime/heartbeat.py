"""Runs as a process beside a worker, and renews the worker's leases while its event loop is blocked.

A thread could not do this, because blocking code may hold the GIL. This file is run by its path and imports almost
nothing, so that the process stays small.

The worker writes one line of settings to standard input, and then a byte twice a second. When the bytes stop, this
process renews the leases once a second. After each renewal it prints a line with the seconds since the last byte. If
the gateway answered, the line also lists the tasks that may continue.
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
    # The worker's path goes after the standard library, because it begins with the user's own folder.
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
    last_byte_at = time.monotonic()
    # A child that the worker has forked may keep the pipe open after the worker's death.
    while os.getppid() == worker:
        if not select.select([0], [], [], _QUIET_SECONDS)[0]:
            print(f"{time.monotonic() - last_byte_at:.1f}", _renew(settings), flush=True)
        elif os.read(0, 4096):
            last_byte_at = time.monotonic()
        else:
            return


if __name__ == "__main__":
    main()
