"""Node.js from conda-forge, and the packages of a lock file."""

import os
import shutil
import subprocess

from filelock import AsyncFileLock

from tests.support.servers.programs import from_conda_forge


async def installed_node(source, folder):
    """Copies a Node.js project into `folder`, installs its locked packages unless they are there, and returns Node."""
    programs, lock, installed = await from_conda_forge("nodejs"), source / "package-lock.json", folder / "installed"
    async with AsyncFileLock(f"{folder}.lock"):
        shutil.copytree(source, folder, ignore=shutil.ignore_patterns("*.py*", "*.yaml"), dirs_exist_ok=True)
        if not (installed.exists() and installed.read_bytes() == lock.read_bytes()):
            environment = {**os.environ, "PATH": f"{programs}{os.pathsep}{os.environ['PATH']}"}
            command = ["npm", "ci", "--ignore-scripts", "--no-audit", "--no-fund"]
            subprocess.run(command, cwd=folder, env=environment, check=True)
            installed.write_bytes(lock.read_bytes())
    return programs / "node"
