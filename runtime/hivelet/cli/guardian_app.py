"""The flags of the commands that oversee agents, on a cluster or in a running `hivelet dev`."""

from datetime import datetime
from pathlib import Path
from typing import Annotated, Literal

import typer

from hivelet.cli.errors import plain_errors
from hivelet.cli.gateway_flags import PLATFORM, Context, Json, Kubeconfig, Namespace, Platform, connect

app = typer.Typer()
policy = typer.Typer(help="Work with GuardianPolicies.", no_args_is_help=True)
app.add_typer(policy, name="policy")

Id = Annotated[str, typer.Argument(metavar="ID", help="As `hivelet approvals` shows it.")]


@app.command()
def approvals(
    json: Json = False,
    namespace: Namespace = None,
    context: Context = None,
    kubeconfig: Kubeconfig = None,
    platform_namespace: Platform = PLATFORM,
) -> None:
    """Show what waits for a yes or an answer."""
    from hivelet.cli.oversight import list_questions

    with plain_errors():
        list_questions(connect(namespace, context, kubeconfig, platform_namespace), json)


@app.command("approve", help="Say yes to one question.")
@app.command("deny", help="Say no to one question.")
def decide(
    command: typer.Context,
    id: Id,
    namespace: Namespace = None,
    context: Context = None,
    kubeconfig: Kubeconfig = None,
    platform_namespace: Platform = PLATFORM,
) -> None:
    from hivelet.cli import oversight

    with plain_errors():
        remote = connect(namespace, context, kubeconfig, platform_namespace)
        oversight.answer(remote, id, yes=command.info_name == "approve")


@app.command()
def answer(
    id: Id,
    text: Annotated[str, typer.Argument(metavar="TEXT")],
    namespace: Namespace = None,
    context: Context = None,
    kubeconfig: Kubeconfig = None,
    platform_namespace: Platform = PLATFORM,
) -> None:
    """Answer a question that a run put to you, its caller."""
    from hivelet.cli import oversight

    with plain_errors():
        oversight.reply(connect(namespace, context, kubeconfig, platform_namespace), id, text)


@app.command()
def cancel(
    runs: Annotated[list[str] | None, typer.Argument(metavar="RUN...", help="The ids of runs.")] = None,
    to: Annotated[
        str | None, typer.Option(metavar="NAME", help="Every run that was sent to this Agent or Swarm.")
    ] = None,
    namespace: Namespace = None,
    context: Context = None,
    kubeconfig: Kubeconfig = None,
    platform_namespace: Platform = PLATFORM,
) -> None:
    """Stop runs, with their tasks, their pods and their spending."""
    from hivelet.cli import oversight

    if not (runs or to):
        raise typer.BadParameter("Give the id of a run, or `--to NAME`.")
    with plain_errors():
        oversight.cancel(connect(namespace, context, kubeconfig, platform_namespace), runs or [], to)


@app.command()
def audit(
    run: Annotated[str | None, typer.Option(metavar="ID", help="Only this run's.")] = None,
    agent: Annotated[str | None, typer.Option(metavar="NAME", help="Only this Agent's or Swarm's.")] = None,
    action: Literal["admit", "run", "plan", "spawn", "call", "model", "tool", "publish", "approve", "cancel"]
    | None = None,
    outcome: Literal["allow", "deny", "ask", "approve", "refuse", "expire"] | None = None,
    since: Annotated[datetime | None, typer.Option(metavar="TIME", help="Such as 2027-01-31T09:00:00, local.")] = None,
    json: Json = False,
    export: Annotated[Path | None, typer.Option(metavar="FILE", help="Save every record, with the seals.")] = None,
    verify: Annotated[bool, typer.Option("--verify", help="Check every record against the seals.")] = False,
    file: Annotated[Path | None, typer.Option("--file", metavar="FILE", help="Read an export, not the log.")] = None,
    namespace: Namespace = None,
    context: Context = None,
    kubeconfig: Kubeconfig = None,
    platform_namespace: Platform = PLATFORM,
) -> None:
    """Show, export or verify the guardian's decisions."""
    from hivelet.cli import auditing

    wanted = {"run": run, "agent": agent, "action": action, "outcome": outcome}
    if (export or verify) and (since or json or any(wanted.values()) or (export and (verify or file))):
        raise typer.BadParameter("`--export` and `--verify` each take the whole log, and go with no filter.")
    with plain_errors():
        if file and not verify:
            return auditing.show(auditing.exported(file), wanted, since, json)
        remote = connect(namespace, context, kubeconfig, platform_namespace)
        lines = auditing.exported(file) if file else auditing.stored(remote)
        if verify:
            raise SystemExit(
                auditing.verify(lines, remote.request("GET", "/audit/keys"), remote.namespace, live=not file)
            )
        if export:
            return auditing.export(auditing.sealed_only(lines), export)
        return auditing.show(lines, wanted, since, json)


@app.command()
def token(context: Context = None, kubeconfig: Kubeconfig = None, platform_namespace: Platform = PLATFORM) -> None:
    """Print a bearer token for your Kubernetes user. It lasts 15 minutes."""
    with plain_errors():
        typer.echo(connect(None, context, kubeconfig, platform_namespace, cluster=True).token)


@policy.command()
def test(
    paths: Annotated[list[Path], typer.Argument(metavar="PATH...", help="Manifest files, or folders of them.")],
    cases: Annotated[Path, typer.Option(metavar="FILE", help="Sample actions, each with what should come of it.")],
) -> None:
    """Try rules on sample actions."""
    from hivelet.cli.policy_test import try_cases

    with plain_errors():
        raise SystemExit(try_cases(paths, cases))
