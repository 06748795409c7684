"""Defines the flags of `hivelet send`, `chat`, `console` and `runs`."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from hivelet.cli import filters
from hivelet.cli.connection import Json, connect, remotely
from hivelet.cli.output.text import print_result
from hivelet.client.options import ConnectionOptions

if TYPE_CHECKING:
    from hivelet.client.remote import Remote

run_commands = typer.Typer()
runs = typer.Typer(help="See what runs did, why, and at what cost.", no_args_is_help=True)

Run = Annotated[str, typer.Argument(metavar="RUN", help="A run's id, the start of an id, or `last`.")]
Task = Annotated[str | None, typer.Argument(metavar="[TASK]", help="One task's name or id.")]
Files = Annotated[list[Path] | None, typer.Option("--file", metavar="F", help="A file or folder for inputs/.")]
Out = Annotated[Path | None, typer.Option(metavar="DIR", help="Where to save the files that come back.")]
Session = Annotated[str | None, typer.Option(metavar="NAME", help="Runs with the same name form one conversation.")]
Wait = Annotated[bool, typer.Option(help="--wait follows the run to its end. --no-wait only prints its id.")]


def _started(remote: "Remote", id: str, wait: bool, out: Path | None, json: bool) -> None:
    from hivelet.cli.commands.runs.send import follow_to_end

    if not wait:
        return print_result(json, {"id": id}, id)
    raise SystemExit(follow_to_end(remote, id, out, json, answers=sys.stdin.isatty(), waits=sys.stdin.isatty()))


@run_commands.command()
@remotely
def send(
    connection: ConnectionOptions,
    name: Annotated[str, typer.Argument(metavar="NAME", help="An Agent or Swarm.")],
    text: Annotated[str | None, typer.Argument(metavar="[TEXT]", help="What to do.")] = None,
    input: Annotated[
        str | None,
        typer.Option(metavar="JSON", help="A JSON object, a JSON or YAML file with one, or - for standard input."),
    ] = None,
    task: Annotated[str | None, typer.Option(metavar="NAME", help="One of the agent's named tasks.")] = None,
    file: Files = None,
    out: Out = None,
    session: Session = None,
    wait: Wait = True,
    json: Json = False,
) -> None:
    """Start one run, and print its result."""
    from hivelet.cli.commands.runs.send import input_of, member, start
    from hivelet.cli.output import results

    given, remote = input_of(text, input), connect(connection)
    if out:
        results.save(out, [], lambda _: [])
    id = start(remote, member(remote, name).name, given, file or [], session or "", task)
    _started(remote, id, wait, out, json)


@run_commands.command()
@remotely
def chat(
    connection: ConnectionOptions,
    name: Annotated[
        str | None, typer.Argument(metavar="[NAME]", help="The default is the only Swarm or Agent.")
    ] = None,
    file: Files = None,
    session: Session = None,
    json: Json = False,
) -> None:
    """Talk to an Agent or a Swarm. Each line is a turn."""
    from hivelet.cli.commands.runs.send import chat_with

    raise SystemExit(chat_with(connect(connection), name, session, file or [], json))


@run_commands.command()
@remotely
def console(
    connection: ConnectionOptions,
    port: Annotated[int, typer.Option(min=0, max=65535, metavar="N", help="For a cluster: the port on 127.0.0.1.")] = 0,
    open: Annotated[bool, typer.Option(help="Open a browser, or just print the address.")] = True,
    json: Json = False,
) -> None:
    """Open the web console, signed in as you."""
    from hivelet.cli.commands.runs.console import browse

    browse(connect(connection), port, open, json)


@runs.command("list")
@remotely
def list_(
    connection: ConnectionOptions,
    to: Annotated[str | None, typer.Option(metavar="NAME", help="Only those sent to this Agent or Swarm.")] = None,
    state: Literal["submitted", "working", "input-required", "completed", "failed", "rejected", "canceled"]
    | None = None,
    agent: Annotated[str | None, typer.Option(metavar="NAME", help="Only those in which this one took part.")] = None,
    caller: filters.Caller = None,
    search: filters.Search = None,
    since: filters.Since = None,
    until: filters.Until = None,
    limit: Annotated[int, typer.Option(min=1, metavar="N", help="How many to show.")] = 20,
    json: Json = False,
) -> None:
    """Show the newest runs, or search them."""
    from hivelet.cli.commands.runs.runs import list_runs

    wanted = filters.given(to=to, state=state, agent=agent, caller=caller, q=search, since=since, until=until)
    list_runs(connect(connection), wanted, limit, json)


@runs.command()
@remotely
def start(
    connection: ConnectionOptions,
    name: Annotated[str, typer.Argument(metavar="NAME", help="The name of a Run in the manifests.")],
    out: Out = None,
    wait: Wait = True,
    json: Json = False,
) -> None:
    """Start a Run from the manifests on the running `hivelet dev`."""
    from hivelet.cli.commands.runs.send import start_declared
    from hivelet.cli.output import results

    remote = connect(connection)
    if out:
        results.save(out, [], lambda _: [])
    _started(remote, start_declared(remote, name), wait, out, json)


@runs.command()
@remotely
def show(
    connection: ConnectionOptions,
    run: Run = "last",
    task: Task = None,
    step: Annotated[str | None, typer.Option(metavar="KEY", help="Show only this step of the task, whole.")] = None,
    full: Annotated[
        bool, typer.Option("--full", help="Show every model call and tool call, with nothing shortened.")
    ] = False,
    json: Json = False,
) -> None:
    """Show a run, what it cost and why it failed, or one task with its prompts and tool calls."""
    from hivelet.cli.commands.runs.show import show_run

    show_run(connect(connection), run, task, step, full, json)


@runs.command()
@remotely
def watch(connection: ConnectionOptions, run: Run = "last", out: Out = None, json: Json = False) -> None:
    """Follow a run to its end."""
    from hivelet.cli.commands.runs.send import follow_to_end
    from hivelet.client.runs import resolve

    remote = connect(connection)
    raise SystemExit(follow_to_end(remote, resolve(remote, run), out, json, answers=False, waits=True))


@runs.command()
@remotely
def logs(
    connection: ConnectionOptions,
    run: Run = "last",
    task: Task = None,
    follow: Annotated[bool, typer.Option("--follow", "-f", help="Keep printing until the run ends.")] = False,
    json: Json = False,
) -> None:
    """Show what a run's tasks printed, also once their pods are gone."""
    from hivelet.cli.commands.runs.runs import show_logs

    show_logs(connect(connection), run, task, follow, json)


@runs.command()
@remotely
def files(
    connection: ConnectionOptions,
    run: Run = "last",
    names: Annotated[list[str] | None, typer.Argument(metavar="[FILE...]", help="The default is all.")] = None,
    out: Out = None,
    json: Json = False,
) -> None:
    """List or save a run's files."""
    from hivelet.cli.commands.runs.runs import show_files

    show_files(connect(connection), run, names or [], out, json)


@runs.command()
@remotely
def save(
    connection: ConnectionOptions,
    cases: Annotated[Path, typer.Option(metavar="FILE", help="The YAML or JSON Lines file to add the case to.")],
    run: Run = "last",
    name: Annotated[
        str | None, typer.Option(metavar="TEXT", help="The case's name. The default is the request.")
    ] = None,
    json: Json = False,
) -> None:
    """Save a run as a case for `hivelet eval`, with its files and a recording of its tool calls."""
    from hivelet.cli.commands.runs.saving import save_run

    save_run(connect(connection), run, cases, name, json)


@runs.command()
@remotely
def retry(
    connection: ConnectionOptions,
    run: Run,
    confirm: Annotated[
        list[str] | None,
        typer.Option(metavar="ID", help="Accept a risk that the retry names, such as a repeated call."),
    ] = None,
    out: Out = None,
    wait: Wait = True,
    json: Json = False,
) -> None:
    """Start a failed or canceled run again. What it had finished is not done twice."""
    from hivelet.cli.commands.runs.send import retry_run
    from hivelet.client.runs import resolve

    remote = connect(connection)
    _started(remote, retry_run(remote, resolve(remote, run), confirm or [], json), wait, out, json)
