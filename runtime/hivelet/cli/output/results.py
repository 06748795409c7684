"""Reports how a run ended: prints its result, saves its files, and chooses the exit status."""

import json
import sys
from collections.abc import Callable, Iterable
from pathlib import Path

import typer

from hivelet.base.saving import replace_file
from hivelet.base.values import Json, as_text
from hivelet.cli.exit_codes import Exit
from hivelet.cli.output.task_tree import Display
from hivelet.cli.output.text import print_json, printable
from hivelet.errors import HiveletError, Reason
from hivelet.protocol.files import check_path
from hivelet.protocol.history import RunDetail
from hivelet.resources.spec.plan import NOT_DONE

Contents = Callable[[str], Iterable[bytes]]


def save(folder: Path, names: Iterable[str], contents: Contents) -> None:
    try:
        folder.mkdir(parents=True, exist_ok=True)
        for name in names:
            replace_file(folder / check_path(name), contents(name))
    except OSError as error:
        path = error.filename2 or error.filename
        raise HiveletError(Reason.INVALID_INPUT, f"{path}: {error.strerror}. Check `--out`.") from None


_OPTIONAL_FIELDS = ("choice", "notes")


def summary(detail: RunDetail) -> Json:
    """Returns the object that `--json` prints for a run."""
    tasks = [
        task.model_dump(
            mode="json", include={"name", "state", "agent", "model", *filter(vars(task).get, _OPTIONAL_FIELDS)}
        )
        for task in detail.tasks
    ]
    own = detail.model_dump(
        mode="json", include={"id": True, "state": True, "result": True, "error": {"reason", "message"}}
    )
    own |= detail.model_dump(include={"retry_of", "retried_as"}, exclude_none=True)
    if detail.decided:
        own["decided"] = [each.model_dump(mode="json", include={"outcome", "by", "reason"}) for each in detail.decided]
    return {**own, "tasks": tasks, "usage": detail.usage.model_dump()}


def notes_of(detail: RunDetail) -> list[str]:
    """Returns the run's notes, without those on a swarm's gaps if its answer lists them itself."""
    lists_gaps = isinstance(detail.result, str) and f"\n{NOT_DONE}\n" in detail.result
    notes = dict.fromkeys(note for task in detail.tasks for note in task.notes)
    denials = (
        each for each in detail.decided if each.reason and not (detail.error and each.reason in detail.error.message)
    )
    notes |= dict.fromkeys(f"{each.by} denied a request: {each.reason}" for each in denials)
    return [note for note in notes if not (lists_gaps and note.startswith(NOT_DONE))]


def result_text(result: Json) -> str:
    return result if isinstance(result, str) else json.dumps(result, indent=2, ensure_ascii=False)


def conclude(detail: RunDetail, contents: Contents, out: Path | None, display: Display, as_json: bool) -> Exit:
    """Prints a run's outcome, saves its files in `out` if that is given, and returns the exit status."""
    display.pause(detail)
    if as_json:
        print_json(summary(detail))
    elif detail.error:
        display.print_message(f"{detail.error.reason}: {detail.error.message}")
        if detail.result is not None:
            display.print_message(f"The result so far: {as_text(detail.result)}")
    elif detail.state == "completed":
        text = result_text(detail.result)
        typer.echo(printable(text) if sys.stdout.isatty() else text)
    for task in detail.tasks if detail.state == "completed" else ():
        if task.dead_letter and task.error:
            display.print_message(
                f"`{task.agent}` did not handle `{task.name}`. {task.error.reason}: {task.error.message}"
            )
    for note in () if as_json else notes_of(detail):
        display.print_message(note)
    if files := list(detail.files):
        names = ", ".join(files[:5]) + (f" and {len(files) - 5} more" if len(files) > 5 else "")
        if out:
            save(out, files, contents)
        display.print_message(
            f"Saved {names} in {out}." if out else f"The run made {names}. `--out DIR` saves its files."
        )
    return Exit.PERSON_NEEDED if detail.questions else Exit.DONE if detail.state == "completed" else Exit.FAILED
