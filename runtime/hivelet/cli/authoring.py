"""`hivelet init` and `hivelet validate`."""

import shlex
from importlib.resources import files
from pathlib import Path

import typer

from hivelet.errors import HiveletError, Reason
from hivelet.local.project import Project
from hivelet.resources.documents import BadManifests
from hivelet.resources.manifests import load


def write_scaffold(folder: Path) -> None:
    target = folder / "swarm.yaml"
    try:
        folder.mkdir(parents=True, exist_ok=True)
        with target.open("xb") as stream:
            stream.write((files(__package__) / "scaffold" / target.name).read_bytes())
    except OSError as error:
        raise HiveletError(
            Reason.INVALID_INPUT, f"{error.filename}: {error.strerror}. Choose another folder."
        ) from None
    typer.echo(f"Wrote {target}. Try it:\n\n  hivelet run {shlex.quote(str(folder))}")


def validate_paths(paths: list[Path]) -> None:
    manifests = load(paths)
    wrong, absent = Project(manifests).problems()
    if wrong:
        raise BadManifests(*wrong)
    # A cluster admits these too, since what they refer to may be there already.
    for problem in absent:
        typer.echo(f"{problem} (A warning: the cluster may have it.)", err=True)
    for resource in manifests.resources:
        typer.echo(f"{resource.kind} {resource.namespace}/{resource.name} is valid.")
