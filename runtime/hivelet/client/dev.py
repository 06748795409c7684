"""Finds the `hivelet dev` that runs in this folder or above it."""

from pathlib import Path

from filelock import FileLock, Timeout

from hivelet.protocol.api import DEV_FILE, STATE, DevServer


def is_held(state: Path) -> bool:
    """Returns whether a `hivelet dev` is running with this state folder. It holds the folder's lock until it exits."""
    try:
        FileLock(state / "lock").acquire(blocking=False).lock.release()
    except Timeout:
        return True
    return False


def dev_state() -> Path | None:
    """Returns the nearest state folder of `hivelet dev`, searching upwards. One that is in use is preferred."""
    found = [state for folder in (Path.cwd(), *Path.cwd().parents) if ((state := folder / STATE) / "prefix").is_file()]
    return next(filter(is_held, found), found[0] if found else None)


def running_dev() -> DevServer | None:
    if (state := dev_state()) and (state / DEV_FILE).is_file() and is_held(state):
        return DevServer.model_validate_json((state / DEV_FILE).read_bytes())
    return None
