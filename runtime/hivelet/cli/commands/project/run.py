"""Implements `hivelet run`."""

import asyncio
import os
import sys
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import typer

from hivelet.cli.commands.project.inputs import RunInput
from hivelet.cli.exit_codes import Exit
from hivelet.cli.output.results import conclude, save
from hivelet.cli.output.task_tree import Display
from hivelet.cli.signals import run_until_signal
from hivelet.client.dev import running_dev
from hivelet.errors import HiveletError, Reason
from hivelet.gateway.core.records.runs import RunView
from hivelet.gateway.core.runs import Runs
from hivelet.local import platform
from hivelet.local.project import USER, Project
from hivelet.protocol.api import ApprovalAnswer

_REDRAW_SECONDS = 0.05
_BESIDE_DEV = (
    "This runs apart from your `hivelet dev`. "
    "To see a run in its console, use `hivelet runs start NAME` or `hivelet send`."
)


@dataclass(frozen=True)
class Options:
    out: Path | None
    yes: bool
    json: bool


def run_all(project: Project, requests: list[RunInput], options: Options) -> int:
    display = Display(quiet=options.json)
    if not options.json and running_dev():
        display.print_message(_BESIDE_DEV)
    if options.out:
        save(options.out, [], lambda _: [])

    async def main() -> int:
        statuses = []
        async with platform.start(project, display.print_message, token=os.environ.get("HIVELET_TOKEN")) as started:
            for request in requests:
                runs = await started.runs(request.namespace)
                await started.gateway.caller_tokens.keep(
                    await started.catalog(request.namespace), started.tokens.caller()
                )
                await _submit(runs, request, display)
                view = await follow(started, request.namespace, request.submission.id, display, options.yes)
                out = options.out / request.name if options.out and len(requests) > 1 else options.out
                statuses.append(await _conclude(started, request.namespace, view, out, display, options.json))
                await runs.cancel(view.id, USER.name)
        return max(statuses)

    try:
        return run_until_signal(main(), Exit.INTERRUPTED)
    finally:
        display.pause()


async def _submit(runs: Runs, request: RunInput, display: Display) -> None:
    """Submits the run. Like the operator, it keeps trying while the namespace is over its rate limit."""
    announced = False
    while True:
        try:
            return await runs.submit(request.submission)
        except HiveletError as error:
            if error.reason != Reason.RATE_LIMITED:
                raise
            if not announced:
                display.print_message(f"Waiting. {error.message}")
            announced = True
        await asyncio.sleep(1)


async def follow(started: platform.LocalPlatform, namespace: str, id: str, display: Display, yes: bool) -> RunView:
    """Shows the run's progress and puts its questions to the user, and returns its last state.

    It returns when the run and the handlers of its events have ended, or when a question comes and there is no
    terminal.
    """
    gateway, catalog = started.gateway, await started.catalog(namespace)
    approvals, history = gateway.approvals_in(catalog), gateway.history_in(catalog)
    async for events, view in gateway.runs_in(catalog).follow(id, tasks=True):
        if not display.quiet:
            display.show(await history.run(view, events))
        for question in view.questions[:1]:
            if not (yes and question.needs) and not sys.stdin.isatty():
                return view
            # The task may have ended while the person was reading.
            with suppress(HiveletError):
                if question.needs:
                    answer = "yes" if yes else await _prompt(display, question.text, "Allow it? [y/N] ")
                    given = ApprovalAnswer.written(answer) or ApprovalAnswer(yes=answer.lower() == "y")
                    await approvals.answer(question.id, USER, yes=given.yes, owner=True, reason=given.reason)
                else:
                    await approvals.reply(question, {"text": await _prompt(display, question.text, "> ")}, {})
        if view.open:
            await asyncio.sleep(_REDRAW_SECONDS)
    return view


async def _prompt(display: Display, question: str, prompt: str) -> str:
    display.pause()
    display.print_message(f"\n{question}\n")
    typer.echo(prompt, nl=False, err=True)
    # `input` cannot be used. It would block the event loop that the gateway shares, and in a thread it would outlast
    # Ctrl-C.
    typed = asyncio.Event()
    loop = asyncio.get_running_loop()
    loop.add_reader(sys.stdin, typed.set)
    try:
        await typed.wait()
    finally:
        loop.remove_reader(sys.stdin)
    return sys.stdin.readline().strip()


async def _conclude(
    started: platform.LocalPlatform, namespace: str, view: RunView, out: Path | None, display: Display, as_json: bool
) -> Exit:
    detail = await started.gateway.history_in(await started.catalog(namespace)).run(view)
    files = await (await started.runs(namespace)).files(view)
    status = conclude(detail, lambda name: [files[name]], out, display, as_json)
    for question in view.questions[:1]:
        fix = " Pass `--yes` to allow it." if question.needs else ""
        display.print_message(f"{question.text}\n\nThere is no terminal to ask at.{fix}")
    return status
