"""Forks a process for each request, with the large libraries already imported. `forks.py` is its client.

A new interpreter spends up to five seconds on imports, which is more than most tests spend on anything else.
"""

import atexit
import gc
import json
import os
import runpy
import select
import signal
import socket
import sys
import tempfile
import threading
from contextlib import suppress
from importlib import import_module

_PRELOADED = (
    "hivelet.gateway.api.a2a.handler",
    "hivelet.gateway.features.models.litellm_client",
    "hivelet.sdk.runtime.watchdog",
    *(f"hivelet.swarm.{name}" for name in ("main", "orchestrator", "planner", "zombie", "builder.loop")),
    "kubernetes.config",
    "litellm",
    "mcp",
    "openai.resources.chat",
    "rich.live",
    "typer",
)


def _preload():
    # The gateway sets the same variables before it imports LiteLLM, which would otherwise fetch its price list.
    os.environ.update(LITELLM_LOCAL_MODEL_COST_MAP="True", LITELLM_OFFLINE_MODE="true", LITELLM_MODE="PRODUCTION")
    gc.disable()
    for name in _PRELOADED:
        import_module(name)
    import_module("hivelet.protocol.worker.link").GATEWAY_MESSAGE.rebuild()
    start_worker = import_module("tests.support.launch.forks").start_worker
    for name in ("hivelet.local.supervisor", "hivelet.swarm.builder.processes"):
        import_module(name).start_worker = start_worker
    import_module("hivelet.local.platform")
    gc.freeze()
    gc.enable()


def _become(request, streams):
    """Turns this process into the one that was asked for, and returns the module that it must run."""
    os.setsid()
    for number, stream in enumerate(streams):
        os.dup2(stream, number)
        os.close(stream)
    for stream in (sys.stdout, sys.stderr):
        stream.reconfigure(write_through=request["unbuffered"])
    os.chdir(request["folder"])
    os.environ.clear()
    os.environ.update(request["environment"])
    tempfile.tempdir = None
    sys.argv = request["argv"]
    return sys.argv[0]


def _monitor(client, pid):
    """Reports the child's id and exit status. Like `children.start`, it kills the child's group if the client goes."""

    def kill_group():
        with suppress(OSError):
            client.recv(1)
        with suppress(ProcessLookupError):
            os.killpg(pid, signal.SIGKILL)

    (killer := threading.Thread(target=kill_group)).start()
    with suppress(OSError):
        client.sendall(b"%d\n" % pid)
        client.sendall(b"%d\n" % os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]))
    killer.join()
    os._exit(0)


def serve(listener):
    """Serves until its standard input closes. In a child, it returns the module to run."""
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)
    preloaded = False
    while sys.stdin not in select.select([listener, sys.stdin], [], [])[0]:
        if not preloaded:
            _preload()
            preloaded = True
        client, _ = listener.accept()
        if os.fork():
            client.close()
            continue
        listener.close()
        signal.signal(signal.SIGCHLD, signal.SIG_DFL)
        _, streams, _, _ = socket.recv_fds(client, 1, 3)
        with client.makefile() as lines:
            request = json.loads(lines.readline())
        if pid := os.fork():
            for stream in streams:
                os.close(stream)
            _monitor(client, pid)
        client.close()
        return _become(request, streams)
    sys.exit()


def _exit_quickly(status):
    """Skips the freeing of every preloaded module, which takes longer than most commands."""
    sys.stdout.flush()
    sys.stderr.flush()
    os._exit(status)


if __name__ == "__main__":
    module = serve(socket.socket(fileno=int(sys.argv[1])))
    try:
        runpy.run_module(module, run_name="__main__")
    except SystemExit as stop:
        if isinstance(stop.code, int):
            # As an exit handler, so that Python first waits for the threads, as it always does.
            atexit.register(_exit_quickly, stop.code)
        raise
