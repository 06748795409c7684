"""The command line in this process, and a `hivelet dev` for it to talk to."""

import json
import subprocess
from contextlib import contextmanager

from typer.testing import CliRunner

from hivelet.cli.app import app
from tests.support.cli import HIVELET, Done


def cli(*args, stdin=None, status=0):
    result = CliRunner().invoke(app, list(map(str, args)), stdin, catch_exceptions=False)
    assert result.exit_code == status, result.output
    return Done(result.exit_code, result.stdout, result.stderr)


def lines(*args, **options):
    return list(map(json.loads, cli(*args, "--json", **options).out.splitlines()))


@contextmanager
def detached(folder, *args):
    def dev(*flags):
        return subprocess.run(
            [HIVELET, "dev", *flags], cwd=folder, capture_output=True, text=True, stdin=subprocess.DEVNULL
        )

    done = dev("--detach", "--port", "0", "--json", *args)
    try:
        assert done.returncode == 0, done.stderr
        yield json.loads(done.stdout)
    finally:
        dev("--stop")
