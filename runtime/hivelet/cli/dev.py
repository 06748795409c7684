"""`hivelet dev`."""

import asyncio
import os
from logging.handlers import RotatingFileHandler
from pathlib import Path

import typer

from hivelet import limits
from hivelet.cli.display import Display
from hivelet.cli.signals import run_until_signal
from hivelet.cli.status import Exit
from hivelet.link.commands import DEV_FILE, STATE, Dev
from hivelet.local import hive
from hivelet.local.project import Project
from hivelet.process import audit_to


def stay_up(project: Project, port: int) -> None:
    token, state = os.environ.get("HIVELET_TOKEN"), Path(STATE)

    async def main() -> int:
        say = Display(quiet=True).say
        async with hive.start(project, say, state=state, port=port, token=token) as started:
            audit_to(RotatingFileHandler(state / "audit.jsonl", maxBytes=16 * limits.MIB, backupCount=1))
            # Admission came before there was a log to write to.
            project.check()
            served = {namespace: names for namespace, each in project.catalogs().items() if (names := each.names())}
            dev = Dev(url=started.url, token=started.tokens.owner_token, namespaces=list(served))
            (state / DEV_FILE).touch(0o600)
            (state / DEV_FILE).write_text(dev.model_dump_json())
            for namespace, names in served.items():
                for name in names:
                    typer.echo(f"{started.url}/a2a/{namespace}/{name}")
            typer.echo(f"Token: {'the one in HIVELET_TOKEN' if token else started.tokens.user_token}")
            say("Ready. Ctrl-C stops it.")
            return await asyncio.Future()

    run_until_signal(main(), Exit.DONE)
