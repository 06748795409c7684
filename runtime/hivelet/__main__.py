"""Starts the `hivelet` command."""

import atexit
import gc
import os
import sys
from importlib import import_module


def main() -> None:
    # Imports create many objects but no garbage, so the collector runs less often. At exit it need not run at all.
    gc.set_threshold(10_000)
    atexit.register(gc.freeze)
    if private_ca := os.environ.pop("HIVELET_PRIVATE_CA", None):
        import_module("hivelet.base.private_ca").trust(private_ca)
    # A worker skips the argument parser, because its start-up time delays every task that needs a new zombie.
    if sys.argv[1:] == ["serve", "worker"]:
        if "HIVELET_PACKAGES" in os.environ:
            import_module("hivelet.services.packages.download").enter_packages()
        import_module("hivelet.swarm.main").serve()
    elif sys.argv[1:] == ["serve", "bridge"]:
        import_module("hivelet.services.bridge.server").serve()
    elif sys.argv[1:] == ["serve", "installer"]:
        import_module("hivelet.services.packages.server").serve()
    else:
        from hivelet.cli.app import app

        app(prog_name="hivelet")


if __name__ == "__main__":
    main()
