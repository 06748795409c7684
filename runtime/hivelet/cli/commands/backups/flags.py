"""The flags of an administrator's commands: backups, restores and archives."""

from pathlib import Path
from typing import Annotated

import typer

from hivelet.cli.connection import Json, remotely
from hivelet.client.options import ConnectionOptions

backup_commands = typer.Typer()
archives = typer.Typer(help="Work with the state that deleted namespaces have left.", no_args_is_help=True)
backup_commands.add_typer(archives, name="archives")

File = Annotated[Path, typer.Argument(metavar="FILE")]
Which = Annotated[str, typer.Argument(metavar="ARCHIVE", help="Its id, or the name of the deleted namespace.")]


@backup_commands.command()
@remotely
def backup(where: ConnectionOptions, file: File, json: Json = False) -> None:
    """Save all that a restore needs: of every namespace, or of the one in --namespace. FILE holds secrets."""
    from hivelet.cli.commands.backups.backup import back_up

    back_up(where, file, json)


@backup_commands.command()
@remotely
def restore(
    where: ConnectionOptions,
    file: File,
    replace: Annotated[
        bool, typer.Option("--replace", help="Also where there is newer state, which becomes an archive.")
    ] = False,
    timeout: Annotated[int, typer.Option(min=0, metavar="SECONDS", help="To wait until all is ready. 0: not.")] = 180,
    json: Json = False,
) -> None:
    """Bring back every namespace of a backup, or the one in --namespace."""
    from hivelet.cli.commands.backups.restore import restore_file

    raise SystemExit(restore_file(where, file, replace, timeout, json))


@archives.command("list")
@remotely
def list_archives(where: ConnectionOptions, json: Json = False) -> None:
    """Show each archive, and until when it is kept."""
    from hivelet.cli.commands.backups.archives import show

    show(where, json)


@archives.command("restore")
@remotely
def restore_archive(
    where: ConnectionOptions,
    archive: Which,
    replace: Annotated[
        bool, typer.Option("--replace", help="Also if the namespace has state, which becomes an archive in turn.")
    ] = False,
    json: Json = False,
) -> None:
    """Give an archive to the namespace that has its name now."""
    from hivelet.cli.commands.backups.archives import give_back

    give_back(where, archive, replace, json)


@archives.command("purge")
@remotely
def purge_archive(where: ConnectionOptions, archive: Which, json: Json = False) -> None:
    """Delete an archive for good, with its audit log and its files."""
    from hivelet.cli.commands.backups.archives import purge

    purge(where, archive, json)
