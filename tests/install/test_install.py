"""Installs as a user would, outside the checkout. The git URL installs what is committed."""

import sys
from pathlib import Path

import pytest

from tests.support.cli import hivelet
from tests.support.manifests import ROOT

TOOLS = Path(sys.executable).parent


async def succeed(program, *args, cwd):
    done = await hivelet(*args, program=str(program), cwd=cwd)
    assert done.status == 0, done.err
    return done.out


@pytest.mark.timeout(900)
@pytest.mark.parametrize("source", ["wheel", "git"])
async def test_init_and_run(tmp_path, source):
    home = tmp_path / "my projects"
    home.mkdir()
    if source == "wheel":
        await succeed(TOOLS / "hatchling", "build", "--target", "wheel", "--directory", home, cwd=ROOT)
        (package,) = home.glob("*.whl")
    else:
        await succeed("git", "clone", "--quiet", ROOT, "hivelet source", cwd=home)
        package = f"git+{(home / 'hivelet source').as_uri()}"
    await succeed(sys.executable, "-m", "venv", "--without-pip", "my venv", cwd=home)
    await succeed(TOOLS / "uv", "pip", "install", "--python", "my venv/bin/python", package, cwd=home)
    await succeed(home / "my venv/bin/hivelet", "init", "my swarm", cwd=home)
    assert await succeed(home / "my venv/bin/hivelet", "run", "my swarm", cwd=home) == "11 words in 2 lines.\n"
