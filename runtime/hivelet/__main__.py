"""Starts the `hivelet` command."""

import atexit
import gc
import sys


def main() -> None:
    # Imports create many objects but no garbage, so the collector runs less often. At exit it need not run at all.
    gc.set_threshold(10_000)
    atexit.register(gc.freeze)
    # A worker skips the argument parser, because its start-up time delays every task that needs a new zombie.
    if sys.argv[1:] == ["serve", "worker"]:
        from hivelet.swarm.main import serve

        serve()
    else:
        from hivelet.cli.app import app

        app(prog_name="hivelet")


if __name__ == "__main__":
    main()
