"""Defines the flags of the commands that oversee agents, in a cluster or in a running `hivelet dev`."""

from pathlib import Path
from typing import Annotated, Literal

import typer

from hivelet.cli import filters
from hivelet.cli.connection import Json, connect, remotely, through_kubernetes
from hivelet.cli.errors import plain_errors
from hivelet.cli.output.text import print_result
from hivelet.client.options import ConnectionOptions

guardian_commands = typer.Typer()
policy = typer.Typer(help="Work with GuardianPolicies.", no_args_is_help=True)
guardian_commands.add_typer(policy, name="policy")

Id = Annotated[str, typer.Argument(metavar="ID", help="The id that `hivelet approvals` shows.")]
Action = Literal[
    "admit",
    "run",
    "plan",
    "spawn",
    "call",
    "model",
    "tool",
    "publish",
    "approve",
    "cancel",
    "forget",
    "archive",
    "backup",
    "restore",
    "purge",
]


@guardian_commands.command()
@remotely
def approvals(
    connection: ConnectionOptions,
    json: Json = False,
) -> None:
    """Show the requests that wait for approval or an answer."""
    from hivelet.cli.commands.guardian.approvals import list_questions

    list_questions(connect(connection), json)


@guardian_commands.command()
@remotely
def approve(connection: ConnectionOptions, id: Id, json: Json = False) -> None:
    """Approve one request."""
    from hivelet.cli.commands.guardian.approvals import approve_or_deny

    approve_or_deny(connect(connection), id, yes=True, as_json=json)


@guardian_commands.command()
@remotely
def deny(
    connection: ConnectionOptions,
    id: Id,
    reason: Annotated[str, typer.Option(metavar="TEXT", help="Why. The run's caller and its model hear this.")] = "",
    json: Json = False,
) -> None:
    """Deny one request."""
    from hivelet.cli.commands.guardian.approvals import approve_or_deny

    approve_or_deny(connect(connection), id, yes=False, reason=reason, as_json=json)


@guardian_commands.command()
@remotely
def answer(
    connection: ConnectionOptions,
    id: Id,
    text: Annotated[str, typer.Argument(metavar="TEXT")],
    json: Json = False,
) -> None:
    """Answer a question that one of your runs has asked."""
    from hivelet.cli.commands.guardian.approvals import answer_question

    answer_question(connect(connection), id, text, json)


@guardian_commands.command()
@remotely
def cancel(
    connection: ConnectionOptions,
    runs: Annotated[list[str] | None, typer.Argument(metavar="RUN...", help="The ids of runs.")] = None,
    to: Annotated[
        str | None, typer.Option(metavar="NAME", help="Every run that was sent to this Agent or Swarm.")
    ] = None,
    json: Json = False,
) -> None:
    """Stop runs, with their tasks, their pods and their spending."""
    from hivelet.cli.commands.guardian.approvals import cancel_runs

    if not (runs or to):
        raise typer.BadParameter("Give the id of a run, or `--to NAME`.")
    cancel_runs(connect(connection), runs or [], to, json)


@guardian_commands.command("audit")
@remotely
def audit_log(
    connection: ConnectionOptions,
    run: Annotated[str | None, typer.Option(metavar="ID", help="Only the records of this run.")] = None,
    agent: Annotated[str | None, typer.Option(metavar="NAME", help="Only the records of this Agent or Swarm.")] = None,
    action: Action | None = None,
    outcome: Annotated[
        Literal["allow", "deny", "ask", "approve", "refuse", "expire", "cancel"] | None,
        typer.Option(help="`deny` also has what a person denied, which is `refuse`, and what expired."),
    ] = None,
    caller: filters.Caller = None,
    search: filters.Search = None,
    since: filters.Since = None,
    until: filters.Until = None,
    json: Json = False,
    export: Annotated[Path | None, typer.Option(metavar="FILE", help="Save every record, with the seals.")] = None,
    verify: Annotated[bool, typer.Option("--verify", help="Check every record against the seals.")] = False,
    file: Annotated[Path | None, typer.Option("--file", metavar="FILE", help="Read an export, not the log.")] = None,
) -> None:
    """Show, export or verify the guardian's decisions."""
    from hivelet.cli.commands.guardian import audit

    given = filters.given(
        run=run, agent=agent, action=action, outcome=outcome, caller=caller, q=search, since=since, until=until
    )
    if (export or verify) and (given or (export and (verify or file))):
        raise typer.BadParameter("`--export` and `--verify` each take the whole log, and go with no filter.")
    if file and not verify:
        return audit.show(audit.exported(file), given, json)
    remote = connect(connection)
    lines = audit.exported(file) if file else audit.found(remote, given) if given else audit.stored(remote)
    if verify:
        raise SystemExit(
            audit.verify(lines, remote.request("GET", "/audit/keys"), remote.namespace, live=not file, as_json=json)
        )
    if export:
        return audit.export(audit.sealed_only(lines), export, json)
    return audit.show(lines, given, json)


@guardian_commands.command()
@through_kubernetes
def token(
    connection: ConnectionOptions,
    json: Json = False,
) -> None:
    """Print a bearer token for your Kubernetes user. It lasts 15 minutes."""
    token = connect(connection, cluster=True).token
    print_result(json, {"token": token}, token)


@policy.command("test")
def try_rules(
    paths: Annotated[list[Path], typer.Argument(metavar="PATH...", help="Manifest files, or folders of them.")],
    cases: Annotated[Path, typer.Option(metavar="FILE", help="Sample actions, each with its expected outcome.")],
    json: Json = False,
) -> None:
    """Try rules on sample actions."""
    from hivelet.cli.commands.guardian.policy_test import try_cases

    with plain_errors():
        raise SystemExit(try_cases(paths, cases, json))
