"""Implements `hivelet events` and `hivelet schemas`."""

import json
import uuid
from collections.abc import Iterator
from pathlib import Path
from urllib.parse import quote

import typer

from hivelet.base import values
from hivelet.base.values import Json
from hivelet.base.yaml.documents import read_value
from hivelet.cli.output.text import print_json, print_result, printable
from hivelet.client.remote import Remote
from hivelet.errors import HiveletError, Reason
from hivelet.protocol.api import DeadLetter


def publish_event(remote: Remote, type: str, data: str, subject: str | None, as_json: bool) -> None:
    try:
        event = {
            "id": uuid.uuid4().hex,
            "source": "hivelet-cli",
            "type": type,
            "subject": subject,
            "data": json.loads(data),
        }
    except (ValueError, RecursionError) as error:
        raise HiveletError(Reason.INVALID_INPUT, f"The data is not JSON: {error}.") from None
    for agent, run in remote.request("POST", "", event, "/events")["runs"].items():
        print_result(as_json, {"agent": agent, "run": run}, f"{agent}: run {run}")
    typer.echo("Published.", err=True)


def _dead_letters(remote: Remote) -> Iterator[DeadLetter]:
    after = 0
    while page := [DeadLetter.model_validate(each) for each in remote.request("GET", f"/dead?after={after}")]:
        yield from page
        after = page[-1].place


def list_dead(remote: Remote, as_json: bool) -> None:
    letter = None
    for letter in _dead_letters(remote):
        head = f"{letter.id}  {letter.time.astimezone():%Y-%m-%d %H:%M:%S}  {letter.agent}  {letter.event.type}"
        line = printable(f"{head}  {letter.error.reason}: {letter.error.message}").replace("\n", " ")
        typer.echo(letter.model_dump_json(exclude={"place": True, "error": {"raised"}}) if as_json else line)
    if letter is None:
        typer.echo(f"`{remote.namespace}` has no dead letter.", err=True)


def replay_or_drop(remote: Remote, ids: list[str] | None, action: str, as_json: bool) -> None:
    # All dead letters are listed first, because one that fails again would reappear in a later page.
    for id in ids or [letter.id for letter in _dead_letters(remote)]:
        run = remote.request("POST", f"/dead/{quote(id, safe='')}/{action}")
        print_result(as_json, {"id": id, "run": run}, f"{id}: {f'run {run}' if run else 'dropped'}")


def read_schema(file: Path) -> Json:
    return values.as_json(read_value(file), str(file), Reason.INVALID_INPUT)


def register_schema(remote: Remote, type: str, schema: Json, as_json: bool) -> None:
    version = remote.request("POST", f"/{quote(type, safe='')}", schema, "/schemas")["version"]
    print_result(as_json, {"type": type, "version": version}, f"This is version {version} of `{type}`.")


def show_schema(remote: Remote, type: str, version: int | None, as_json: bool) -> None:
    path = f"/{quote(type, safe='')}{f'?version={version}' if version else ''}"
    print_json(remote.request("GET", path, area="/schemas")["schema"], indent=None if as_json else 2)
