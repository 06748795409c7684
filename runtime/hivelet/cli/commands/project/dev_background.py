"""Starts, inspects and stops a `hivelet dev` that runs in the background."""

import asyncio
import os
import signal
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

from hivelet.cli.exit_codes import Exit
from hivelet.cli.output.text import note, print_result
from hivelet.client.dev import dev_state, is_held, running_dev
from hivelet.errors import HiveletError, Reason
from hivelet.protocol.api import DevServer

DETACHED = "HIVELET_DETACHED"
LOG_FILE = "dev.log"
_STOP_SECONDS = 30


def announce(dev: DevServer, as_json: bool) -> None:
    agents = [f"{dev.url}/a2a/{namespace}/{name}" for namespace, names in dev.served.items() for name in names]
    facts = {"running": True, "url": dev.url, "agents": agents, "token": dev.user_token, "pid": dev.pid}
    print_result(as_json, facts, "\n".join([*agents, f"Token: {dev.user_token or 'the one in HIVELET_TOKEN'}"]))


def detach(as_json: bool) -> int:
    """Runs the same command again in a session of its own. The child signals that it is ready by closing its output."""
    child = subprocess.Popen(
        [sys.executable, "-P", "-m", "hivelet", *sys.argv[1:]],
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        env={**os.environ, DETACHED: "1"},
        start_new_session=True,
    )
    try:
        for line in child.stdout or ():
            note(line.decode(errors="replace").rstrip())
    except KeyboardInterrupt:
        child.terminate()
        raise
    if (dev := running_dev()) is None or dev.pid != child.pid:
        return child.wait() or Exit.FAILED
    announce(dev, as_json)
    note("Hivelet is running in the background, and reloads what you save. `hivelet dev --stop` ends it.")
    return Exit.DONE


def status(as_json: bool) -> Exit:
    if dev := running_dev():
        announce(dev, as_json)
        return Exit.DONE
    print_result(as_json, {"running": False}, "No `hivelet dev` runs here. `hivelet dev --detach` starts one.")
    return Exit.FAILED


def logs(as_json: bool) -> None:
    if not ((state := dev_state()) and (state / LOG_FILE).is_file()):
        raise HiveletError(Reason.NOT_FOUND, "No `hivelet dev` has run here. `hivelet dev --detach` starts one.")
    for line in (state / LOG_FILE).read_text("utf-8", errors="replace").splitlines():
        print_result(as_json, {"line": line}, line)


def stop(clean: bool, as_json: bool) -> None:
    state, dev = dev_state(), running_dev()
    if clean and state and state.parent != Path.cwd():
        raise HiveletError(
            Reason.INVALID_INPUT, f"That would delete {state}. If you mean it, run it in {state.parent}."
        )
    if state and dev:
        with suppress(ProcessLookupError):
            os.kill(dev.pid, signal.SIGTERM)
        deadline = time.monotonic() + _STOP_SECONDS
        while is_held(state):
            if time.monotonic() > deadline:
                raise HiveletError(
                    Reason.UNAVAILABLE, f"It has not stopped. `kill -9 {dev.pid}` ends it, and loses nothing."
                )
            time.sleep(0.05)
    elif state and is_held(state):
        raise HiveletError(Reason.UNAVAILABLE, "It is still starting. Try again in a moment.")
    message = "Stopped." if dev else "No `hivelet dev` runs here."
    if clean and state:
        from hivelet.local.platform import erase

        asyncio.run(erase(state))
        message += f" Deleted {state}, with its runs, sessions and memories."
    print_result(as_json, {"stopped": bool(dev), "cleaned": bool(clean and state)}, message)
