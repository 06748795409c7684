import atexit
import gc
import sys


def main() -> None:
    # Imports make a great many objects and no garbage. Nor need the exit look for any.
    gc.set_threshold(10_000)
    atexit.register(gc.freeze)
    # A worker's start-up time is a zombie's latency, so it skips the argument parser.
    if sys.argv[1:] == ["serve", "worker"]:
        from hivelet.swarm.main import serve

        serve()
    else:
        from hivelet.cli.app import app

        app(prog_name="hivelet")


if __name__ == "__main__":
    main()
