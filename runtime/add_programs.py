"""For the image: installs Node.js and git, which published tool servers need, on a base that may have no apt.

It also installs `strip`, which only the build uses.
"""

import asyncio
import os
import re
import shutil
import subprocess
from pathlib import Path

import rattler

PREFIX, TOOLS = Path("/opt/programs"), Path("/build/tools")
PROGRAMS = ("node", "npm", "npx", "git")
# The rest of `bin` is on no PATH. Git needs Perl only for commands such as `send-email`.
KEPT_COMMANDS = (*PROGRAMS, "corepack", "git-receive-pack", "git-upload-archive", "git-upload-pack")
KEPT_SHARED = ("git-core", "licenses")
UNUSED = (
    *("include", "man", "sbin", "conda-meta", "lib/*.a", "lib/cmake", "lib/icu", "lib/perl5", "lib/pkgconfig"),
    *("lib/terminfo", "lib/node_modules/npm/docs", "lib/node_modules/npm/man", "libexec/git-core/scalar"),
    *(f"libexec/git-core/git-{name}" for name in "citool cvs* daemon gui* http-backend imap-send p4 shell svn".split()),
)


def remove(path: Path) -> None:
    if path.is_dir() and not path.is_symlink():
        shutil.rmtree(path)
    else:
        path.unlink()


def needed_libraries() -> set[Path]:
    """Returns the shared libraries that the remaining programs load."""
    programs = [each for folder in ("bin", "libexec/git-core") for each in (PREFIX / folder).iterdir()]
    listing = subprocess.run(["ldd", *programs], capture_output=True, text=True, check=False).stdout
    return {Path(each).resolve() for each in re.findall(r"=> (/\S+)", listing)}


def trim() -> None:
    unused = [each for pattern in UNUSED for each in PREFIX.glob(pattern)]
    unused += [each for each in (PREFIX / "bin").iterdir() if each.name not in KEPT_COMMANDS]
    unused += [each for each in (PREFIX / "share").iterdir() if each.name not in KEPT_SHARED]
    for each in unused:
        remove(each)
    needed = needed_libraries()
    for library in [each for each in PREFIX.glob("lib/*.so*") if each.resolve() not in needed]:
        library.unlink()
    (twin := PREFIX / "libexec/git-core/git").unlink()
    twin.symlink_to("../../bin/git")


async def install(prefix: Path, *wanted: str) -> None:
    records = await rattler.solve(["conda-forge"], wanted, virtual_packages=rattler.VirtualPackage.detect())
    await rattler.install(records, prefix, show_progress=False)


async def main() -> None:
    await install(PREFIX, "nodejs=22", "git")
    await install(TOOLS, "binutils")
    trim()
    for name in PROGRAMS:
        Path("/opt/hivelet/bin", name).symlink_to(PREFIX / "bin" / name)


asyncio.run(main())
# Rattler's threads can crash an interpreter that is shutting down: https://github.com/PyO3/pyo3-async-runtimes/issues/40
os._exit(0)
