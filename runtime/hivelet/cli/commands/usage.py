"""Implements `hivelet usage`."""

from datetime import datetime
from typing import TYPE_CHECKING, Annotated

import typer

from hivelet.cli.connection import Json, connect, remotely
from hivelet.cli.output.text import note, places_for, print_json, table
from hivelet.client.options import ConnectionOptions
from hivelet.client.query import query_of

if TYPE_CHECKING:
    from hivelet.protocol.usage import Spend, UsageReport

usage_command = typer.Typer()


def _dollars(usd: float) -> str:
    return f"${usd:,.{places_for(usd)}f}"


def _print_table(report: "UsageReport", by: list[str], place: str) -> None:
    period, total = f"in {place} from {report.since} to {max(report.since, report.until)} (UTC)", report.total
    places = places_for(*(each.spend.usd for each in report.groups))

    def figures(spend: "Spend") -> list[str]:
        return [f"{spend.calls:,}", f"{spend.tokens:,}", f"${spend.usd:,.{places}f}"]

    if report.groups:
        rows = [[*(name or "-" for name in each.group.values()), *figures(each.spend)] for each in report.groups]
        rows.append(["Total", *[""] * (len(by) - 1), *figures(total)])
        table([*map(str.upper, by), "CALLS", "TOKENS", "COST"], rows)
    note(f"This is the spend {period}." if report.groups else f"Nothing was spent {period}.")
    if total.unconfirmed_calls:
        most = f"{total.unconfirmed_tokens:,} tokens and {_dollars(total.unconfirmed_usd)}"
        calls = "1 more call" if total.unconfirmed_calls == 1 else f"{total.unconfirmed_calls:,} more calls"
        note(f"For {calls}, the provider reported no use. The caps count the most that was possible: {most}.")
    for cap in report.caps:
        used, limit = (_dollars(each) if "usd" in cap.name else f"{each:,.0f}" for each in (cap.used, cap.limit))
        note(f"`{cap.namespace}` has used {used} of its `{cap.name}`, which is {limit}.")


@usage_command.command()
@remotely
def usage(
    connection: ConnectionOptions,
    by: Annotated[
        str,
        typer.Option(
            metavar="NAMES", help="What to group by: any of agent, model, user, caller, day, month, namespace."
        ),
    ] = "agent,model",
    since: Annotated[
        datetime | None,
        typer.Option(formats=["%Y-%m-%d"], metavar="DATE", help="The first day. The default is the 1st of this month."),
    ] = None,
    until: Annotated[
        datetime | None, typer.Option(formats=["%Y-%m-%d"], metavar="DATE", help="The last day. The default is today.")
    ] = None,
    all_namespaces: Annotated[
        bool, typer.Option("--all-namespaces", "-A", help="Show each namespace, including deleted ones.")
    ] = False,
    json: Json = False,
) -> None:
    """Show what model calls have cost, and how much of each cap is used."""
    from hivelet.client.remote import read
    from hivelet.errors import suggest
    from hivelet.protocol.usage import DIMENSIONS, USAGE_PATH, UsageReport

    names = list(dict.fromkeys([*["namespace"] * all_namespaces, *(each.strip() for each in by.split(","))]))
    for name in (name for name in names if name not in DIMENSIONS):
        raise typer.BadParameter(f"Spend cannot be grouped by `{name}`. {suggest(name, DIMENSIONS)}", param_hint="--by")
    if since and until and until < since:
        raise typer.BadParameter("It is before `--since`.", param_hint="--until")
    first = since or (until and until.replace(day=1))
    remote = connect(connection)
    path = USAGE_PATH + query_of(by=",".join(names), since=first and first.date(), until=until and until.date())
    report = UsageReport.model_validate(
        read(remote.call("GET", path)) if all_namespaces else remote.request("GET", path)
    )
    if json:
        for each in report.groups:
            print_json({str(name): value for name, value in (*each.group.items(), *each.spend)})
    else:
        _print_table(report, names, "all namespaces" if all_namespaces else f"`{remote.namespace}`")
    if report.own_only:
        note("Only your own runs are counted. The role `hivelet-usage-reader` shows the whole namespace.")
