"""`hivelet dev`."""

import asyncio
import os
from pathlib import Path

import typer

from hivelet.cli.display import Display
from hivelet.cli.signals import run_until_signal
from hivelet.cli.status import Exit
from hivelet.local import hive
from hivelet.local.project import Project


def stay_up(project: Project, port: int) -> None:
    token = os.environ.get("HIVELET_TOKEN")

    async def main() -> int:
        say = Display(quiet=True).say
        async with hive.start(project, say, state=Path(".hivelet"), port=port, token=token) as started:
            for catalog in project.catalogs().values():
                for name in catalog.names():
                    typer.echo(f"{started.url}/a2a/{catalog.namespace}/{name}")
            typer.echo(f"Token: {'the one in HIVELET_TOKEN' if token else started.tokens.user_token}")
            say("Ready. Ctrl-C stops it.")
            return await asyncio.Future()

    run_until_signal(main(), Exit.DONE)
