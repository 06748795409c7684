"""Moves a starting worker into the environment that has its packages.

It uses the standard library alone, because the worker may get other versions of the libraries that Hivelet imports.
"""

import http.client
import os
import shutil
import signal
import ssl
import subprocess
import sys
import time
from pathlib import Path
from typing import NoReturn
from urllib.parse import urlsplit

PACKAGES_VARIABLE = "HIVELET_PACKAGES"
"""The variable that holds an environment's folder in local mode, and in a cluster the id of the set to download."""
PACKAGES_PATH = "/packages"
FOLDER = Path("/tmp/packages")
"""The environment's place in every pod. Its scripts name that path, so it is the same where they are installed."""
_SILENCE_SECONDS = 60


def _fetch(id: str, method: str) -> str | None:
    """Makes one attempt, and returns why it failed, if it did."""
    url, ca = urlsplit(os.environ["HIVELET_GATEWAY_URL"]), os.environ.get("HIVELET_GATEWAY_CA")
    trust = ssl.create_default_context(cadata=ca)
    gateway = http.client.HTTPSConnection(url.netloc, context=trust, timeout=_SILENCE_SECONDS)
    token = Path(os.environ["HIVELET_TOKEN_FILE"]).read_text().strip()
    try:
        gateway.request(method, f"{PACKAGES_PATH}/{id}", headers={"Authorization": f"Bearer {token}"})
        if (reply := gateway.getresponse()).status != 200:
            return f"the gateway answers with status {reply.status}"
        if method == "GET":
            shutil.rmtree(draft := FOLDER.with_suffix(".draft"), ignore_errors=True)
            draft.mkdir()
            with subprocess.Popen(["tar", "-xz", "-C", str(draft)], stdin=subprocess.PIPE) as tar:
                assert tar.stdin
                shutil.copyfileobj(reply, tar.stdin, 1024 * 1024)
            if tar.returncode:
                return "the archive does not unpack"
            draft.rename(FOLDER)
    except (OSError, http.client.HTTPException) as error:
        return f"the download failed ({error!r})"
    finally:
        gateway.close()
    return None


def _wait_for(id: str, method: str) -> None:
    # As a pod's process 1, it would otherwise ignore the signal.
    signal.signal(signal.SIGTERM, lambda *_: sys.exit())
    said = None
    while why := _fetch(id, method):
        if said != (said := why):
            print(f"Waiting for the packages, because {why}.", file=sys.stderr, flush=True)
        time.sleep(1)


def enter_packages() -> None:
    """Replaces this process with a worker that has the packages. A builder in a cluster only waits until they exist."""
    wanted = os.environ.pop(PACKAGES_VARIABLE)
    if "HIVELET_BUILDER" in os.environ:
        _wait_for(wanted, "HEAD")
        return
    if not os.path.isabs(wanted) and not FOLDER.exists():
        _wait_for(wanted, "GET")
    _exec(Path(wanted) if os.path.isabs(wanted) else FOLDER)


def _exec(folder: Path) -> NoReturn:
    os.environ["PATH"] = os.pathsep.join([str(folder / "bin"), os.environ.get("PATH", os.defpath)])
    os.execv(python := str(folder / "bin/python"), [python, "-u", "-P", "-m", "hivelet", "serve", "worker"])
