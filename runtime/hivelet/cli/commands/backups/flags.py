"""Defines the flags of `hivelet backup`, `restore` and `archives`."""

from pathlib import Path
from typing import Annotated

import typer

from hivelet.cli.connection import Json, through_kubernetes
from hivelet.client.options import ConnectionOptions

backup_commands = typer.Typer()
archives = typer.Typer(help="Work with the state that deleted namespaces have left.", no_args_is_help=True)
backup_commands.add_typer(archives, name="archives")

File = Annotated[Path, typer.Argument(metavar="FILE")]
ArchiveName = Annotated[
    str, typer.Argument(metavar="ARCHIVE", help="The archive's id, or the name of the deleted namespace.")
]


@backup_commands.command()
@through_kubernetes
def backup(connection: ConnectionOptions, file: File, json: Json = False) -> None:
    """Back up every namespace, or only the one in --namespace. FILE will contain secrets."""
    from hivelet.cli.commands.backups.backup import back_up

    back_up(connection, file, json)


@backup_commands.command()
@through_kubernetes
def restore(
    connection: ConnectionOptions,
    file: File,
    replace: Annotated[
        bool, typer.Option("--replace", help="Replace newer state too. That state becomes an archive.")
    ] = False,
    timeout: Annotated[
        int, typer.Option(min=0, metavar="SECONDS", help="How long to wait for Ready. 0 does not wait.")
    ] = 180,
    json: Json = False,
) -> None:
    """Restore a backup, or only the namespace in --namespace."""
    from hivelet.cli.commands.backups.restore import restore_file

    raise SystemExit(restore_file(connection, file, replace, timeout, json))


@archives.command("list")
@through_kubernetes
def list_archives(connection: ConnectionOptions, json: Json = False) -> None:
    """Show each archive, and until when it is kept."""
    from hivelet.cli.commands.backups.archives import show

    show(connection, json)


@archives.command("restore")
@through_kubernetes
def restore_archive(
    connection: ConnectionOptions,
    archive: ArchiveName,
    replace: Annotated[
        bool, typer.Option("--replace", help="Replace the namespace's current state, which becomes an archive.")
    ] = False,
    json: Json = False,
) -> None:
    """Restore an archive into the current namespace of the same name."""
    from hivelet.cli.commands.backups.archives import restore_from_archive

    restore_from_archive(connection, archive, replace, json)


@archives.command("purge")
@through_kubernetes
def purge_archive(connection: ConnectionOptions, archive: ArchiveName, json: Json = False) -> None:
    """Delete an archive permanently, with its audit log and its files."""
    from hivelet.cli.commands.backups.archives import purge

    purge(connection, archive, json)
