"""A Postgres with its default settings, under which every commit waits for an fsync."""

import asyncio
import os
import shutil
import signal
import subprocess
import tempfile
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path
from typing import Any

import rattler

from tests.support.servers.programs import free_port


@asynccontextmanager
async def postgres() -> AsyncIterator[str]:
    """Yields its URL. Postgres refuses to run as root, so it is installed where the user `nobody` can reach it."""
    with tempfile.TemporaryDirectory() as folder:
        programs, data, port = Path(folder, "server", "bin"), Path(folder, "data"), free_port()
        system = rattler.VirtualPackage.detect()
        records = await rattler.solve(["conda-forge"], ["postgresql"], virtual_packages=system)
        await rattler.install(records, programs.parent, show_progress=False)
        options: dict[str, Any] = {"cwd": folder, "stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
        if os.geteuid() == 0:
            shutil.chown(folder, options.setdefault("user", "nobody"))
        subprocess.run([programs / "initdb", "--username", "bench", "--auth", "trust", data], check=True, **options)
        server = subprocess.Popen([programs / "postgres", "-D", data, "-k", folder, "-p", str(port)], **options)
        try:
            while subprocess.run([programs / "pg_isready", "-h", "127.0.0.1", "-p", str(port)], **options).returncode:
                assert server.poll() is None, "Postgres did not start."
                await asyncio.sleep(0.1)
            yield f"postgresql://bench@127.0.0.1:{port}/postgres"
        finally:
            server.send_signal(signal.SIGINT)
            server.wait()
