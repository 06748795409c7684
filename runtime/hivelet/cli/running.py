"""`hivelet run`."""

import asyncio
import json
import sys
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import typer

from hivelet.cli.display import Display
from hivelet.cli.inputs import Request
from hivelet.cli.signals import run_until_signal
from hivelet.cli.status import Exit
from hivelet.cli.text import printable
from hivelet.engine.approvals import Approvals
from hivelet.engine.reports import report
from hivelet.engine.runs import Runs, RunView, State
from hivelet.errors import HiveletError, Reason
from hivelet.local import hive
from hivelet.local.project import OWNER, USER, Project
from hivelet.values import Json, as_text

_REDRAW_SECONDS = 0.05


@dataclass(frozen=True)
class Options:
    out: Path | None
    yes: bool
    json: bool


def run_all(project: Project, requests: list[Request], options: Options) -> int:
    display = Display(quiet=options.json)
    if options.out:
        _save(options.out, {})

    async def main() -> int:
        statuses = []
        async with hive.start(project, display.say) as started:
            for request in requests:
                runs = await started.runs(request.namespace)
                approvals = Approvals(started.engine, await started.engine.catalog(request.namespace))
                await _submit(runs, request, display)
                view = await follow(runs, approvals, request.submission.id, display, options.yes)
                out = options.out / request.name if options.out and len(requests) > 1 else options.out
                statuses.append(_conclude(view, await runs.files(view), out, display, options.json))
                await runs.cancel(view.id, USER.name)
        return max(statuses)

    try:
        return run_until_signal(main(), Exit.INTERRUPTED)
    finally:
        display.pause()


async def _submit(runs: Runs, request: Request, display: Display) -> None:
    """Like the operator, it waits out the namespace's rate."""
    told = False
    while True:
        try:
            return await runs.submit(request.submission)
        except HiveletError as error:
            if error.reason != Reason.RATE_LIMITED:
                raise
            if not told:
                display.say(f"Waiting. {error.message}")
            told = True
        await asyncio.sleep(1)


async def follow(runs: Runs, approvals: Approvals, id: str, display: Display, yes: bool) -> RunView:
    """Until the run ends, with the handlers of its events, or asks what nobody is there to answer."""
    async for events, view in runs.follow(id, tasks=True):
        display.show(events, view)
        for question in view.questions[:1]:
            if not (yes and question.needs) and not sys.stdin.isatty():
                return view
            # The task may have ended while the person was reading.
            with suppress(HiveletError):
                if question.needs:
                    said = "yes" if yes else await _prompt(display, question.text, "Allow it? [y/N] ")
                    await approvals.answer(question.id, OWNER, yes=said.lower() in ("y", "yes"), owner=True)
                else:
                    await approvals.reply(question, {"text": await _prompt(display, question.text, "> ")}, {})
        if view.open:
            await asyncio.sleep(_REDRAW_SECONDS)
    return view


async def _prompt(display: Display, question: str, prompt: str) -> str:
    display.pause()
    display.say(f"\n{question}\n")
    typer.echo(prompt, nl=False, err=True)
    # Not `input`: the gateway shares this event loop, and a thread in `input` would outlast Ctrl-C.
    typed = asyncio.Event()
    loop = asyncio.get_running_loop()
    loop.add_reader(sys.stdin, typed.set)
    try:
        await typed.wait()
    finally:
        loop.remove_reader(sys.stdin)
    return sys.stdin.readline().strip()


def _save(folder: Path, files: dict[str, bytes]) -> None:
    try:
        folder.mkdir(parents=True, exist_ok=True)
        for name, content in files.items():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_bytes(content)
    except OSError as error:
        raise HiveletError(Reason.INVALID_INPUT, f"{error.filename}: {error.strerror}. Check `--out`.") from None


def _conclude(view: RunView, files: dict[str, bytes], out: Path | None, display: Display, as_json: bool) -> Exit:
    display.pause(view)
    summary = report(view)
    if as_json:
        private: Json = {"files": True, "questions": True, "progress": True, "holdup": True, "error": {"raised"}}
        typer.echo(json.dumps(summary.model_dump(mode="json", exclude=private)))
    elif summary.error:
        display.say(f"{summary.error.reason}: {summary.error.message}")
        if summary.result is not None:
            display.say(f"The result so far: {as_text(summary.result)}")
    elif view.state is State.COMPLETED:
        result = summary.result
        text = result if isinstance(result, str) else json.dumps(result, indent=2, ensure_ascii=False)
        typer.echo(printable(text) if sys.stdout.isatty() else text)
    for task in view.tasks if view.state is State.COMPLETED else ():
        if task.dead_letter:
            display.say(f"`{task.seat}` did not handle `{task.name}`. {task.dead_letter}")
    if files:
        names = ", ".join(list(files)[:5]) + (f" and {len(files) - 5} more" if len(files) > 5 else "")
        if out:
            _save(out, files)
        display.say(f"Saved {names} in {out}." if out else f"The run made {names}. `--out DIR` saves its files.")
    for question in view.questions[:1]:
        fix = " Pass `--yes` to allow it." if question.needs else ""
        display.say(f"{question.text}\n\nThere is no terminal to ask at.{fix}")
        return Exit.PERSON_NEEDED
    return Exit.DONE if view.state is State.COMPLETED else Exit.FAILED
