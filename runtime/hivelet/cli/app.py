"""Registers the commands. Each command imports what it needs when it runs, so that `--help` is quick."""

import typer

from hivelet.cli.commands.agents import agents
from hivelet.cli.commands.backups.flags import backup_commands
from hivelet.cli.commands.capabilities.flags import capabilities, recommend_command
from hivelet.cli.commands.evaluation.flags import eval_command
from hivelet.cli.commands.events.flags import events, schemas
from hivelet.cli.commands.guardian.flags import guardian_commands
from hivelet.cli.commands.keys.flags import keys
from hivelet.cli.commands.memory import memory
from hivelet.cli.commands.project.flags import add, project_commands
from hivelet.cli.commands.runs.flags import run_commands, runs
from hivelet.cli.commands.serve_flags import serve_command
from hivelet.cli.commands.usage import usage_command
from hivelet.cli.global_flags import global_flags

app = typer.Typer(
    help="Durable AI agents and swarms, on Kubernetes or a laptop.",
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 120},
)
app.callback()(global_flags)

# `hivelet --help` lists the commands in this order. A group without a name adds its commands at the top level.
app.add_typer(project_commands)
app.add_typer(eval_command)
app.add_typer(recommend_command)
app.add_typer(serve_command)
app.add_typer(add, name="add")
app.add_typer(run_commands)
app.add_typer(runs, name="runs")
app.add_typer(guardian_commands)
app.add_typer(usage_command)
app.add_typer(backup_commands)
app.add_typer(keys, name="keys")
app.add_typer(events, name="events")
app.add_typer(schemas, name="schemas")
app.add_typer(agents, name="agents")
app.add_typer(memory, name="memory")
app.add_typer(capabilities, name="capabilities")
