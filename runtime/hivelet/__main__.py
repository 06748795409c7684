import sys


def main() -> None:
    # A worker's start-up time is a zombie's latency, so it skips the argument parser.
    if sys.argv[1:] == ["serve", "worker"]:
        from hivelet.swarm.roles import serve

        serve()
    else:
        from hivelet.cli.app import app

        app(prog_name="hivelet")


if __name__ == "__main__":
    main()
