"""The flags of the commands that oversee agents, on a cluster or in a running `hivelet dev`."""

from datetime import datetime
from pathlib import Path
from typing import Annotated, Literal

import typer

from hivelet.cli.errors import plain_errors
from hivelet.cli.gateway_flags import Json, Where, remotely
from hivelet.cli.text import tell

app = typer.Typer()
policy = typer.Typer(help="Work with GuardianPolicies.", no_args_is_help=True)
app.add_typer(policy, name="policy")

Id = Annotated[str, typer.Argument(metavar="ID", help="As `hivelet approvals` shows it.")]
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


@app.command()
@remotely
def approvals(
    where: Where,
    json: Json = False,
) -> None:
    """Show what waits for a yes or an answer."""
    from hivelet.cli.oversight import list_questions

    list_questions(where.connect(), json)


@app.command("approve", help="Say yes to one question.")
@app.command("deny", help="Say no to one question.")
@remotely
def decide(
    where: Where,
    command: typer.Context,
    id: Id,
    json: Json = False,
) -> None:
    from hivelet.cli import oversight

    remote = where.connect()
    oversight.answer(remote, id, yes=command.info_name == "approve", as_json=json)


@app.command()
@remotely
def answer(
    where: Where,
    id: Id,
    text: Annotated[str, typer.Argument(metavar="TEXT")],
    json: Json = False,
) -> None:
    """Answer a question that a run put to you, its caller."""
    from hivelet.cli import oversight

    oversight.reply(where.connect(), id, text, json)


@app.command()
@remotely
def cancel(
    where: Where,
    runs: Annotated[list[str] | None, typer.Argument(metavar="RUN...", help="The ids of runs.")] = None,
    to: Annotated[
        str | None, typer.Option(metavar="NAME", help="Every run that was sent to this Agent or Swarm.")
    ] = None,
    json: Json = False,
) -> None:
    """Stop runs, with their tasks, their pods and their spending."""
    from hivelet.cli import oversight

    if not (runs or to):
        raise typer.BadParameter("Give the id of a run, or `--to NAME`.")
    oversight.cancel(where.connect(), runs or [], to, json)


@app.command()
@remotely
def audit(
    where: Where,
    run: Annotated[str | None, typer.Option(metavar="ID", help="Only this run's.")] = None,
    agent: Annotated[str | None, typer.Option(metavar="NAME", help="Only this Agent's or Swarm's.")] = None,
    action: Action | None = None,
    outcome: Literal["allow", "deny", "ask", "approve", "refuse", "expire"] | None = None,
    since: Annotated[datetime | None, typer.Option(metavar="TIME", help="Such as 2027-01-31T09:00:00, local.")] = None,
    json: Json = False,
    export: Annotated[Path | None, typer.Option(metavar="FILE", help="Save every record, with the seals.")] = None,
    verify: Annotated[bool, typer.Option("--verify", help="Check every record against the seals.")] = False,
    file: Annotated[Path | None, typer.Option("--file", metavar="FILE", help="Read an export, not the log.")] = None,
) -> None:
    """Show, export or verify the guardian's decisions."""
    from hivelet.cli import auditing

    wanted = {"run": run, "agent": agent, "action": action, "outcome": outcome}
    if (export or verify) and (since or any(wanted.values()) or (export and (verify or file))):
        raise typer.BadParameter("`--export` and `--verify` each take the whole log, and go with no filter.")
    if file and not verify:
        return auditing.show(auditing.exported(file), wanted, since, json)
    remote = where.connect()
    lines = auditing.exported(file) if file else auditing.stored(remote)
    if verify:
        raise SystemExit(
            auditing.verify(lines, remote.request("GET", "/audit/keys"), remote.namespace, live=not file, as_json=json)
        )
    if export:
        return auditing.export(auditing.sealed_only(lines), export, json)
    return auditing.show(lines, wanted, since, json)


@app.command()
@remotely
def token(
    where: Where,
    json: Json = False,
) -> None:
    """Print a bearer token for your Kubernetes user. It lasts 15 minutes."""
    token = where.connect(cluster=True).token
    tell(json, {"token": token}, token)


@policy.command("test")
def try_rules(
    paths: Annotated[list[Path], typer.Argument(metavar="PATH...", help="Manifest files, or folders of them.")],
    cases: Annotated[Path, typer.Option(metavar="FILE", help="Sample actions, each with what should come of it.")],
    json: Json = False,
) -> None:
    """Try rules on sample actions."""
    from hivelet.cli.policy_test import try_cases

    with plain_errors():
        raise SystemExit(try_cases(paths, cases, json))
