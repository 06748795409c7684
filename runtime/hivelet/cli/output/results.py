"""How a run ended: its result, its files, and the exit status."""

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

Contents = Callable[[str], Iterable[bytes]]


def save(folder: Path, names: Iterable[str], contents: Contents) -> None:
    try:
        folder.mkdir(parents=True, exist_ok=True)
        for name in names:
            replace_file(folder / check_path(name), contents(name))
    except OSError as error:
        where = error.filename2 or error.filename
        raise HiveletError(Reason.INVALID_INPUT, f"{where}: {error.strerror}. Check `--out`.") from None


_IF_ANY = ("choice", "notes")


def summary(story: RunDetail) -> Json:
    """The line that `--json` prints for a run."""
    tasks = [
        task.model_dump(mode="json", include={"name", "state", "agent", "model", *filter(vars(task).get, _IF_ANY)})
        for task in story.tasks
    ]
    own = story.model_dump(
        mode="json", include={"id": True, "state": True, "result": True, "error": {"reason", "message"}}
    )
    own |= story.model_dump(include={"retry_of", "retried_as"}, exclude_none=True)
    return {**own, "tasks": tasks, "usage": story.usage.model_dump()}


def notes_of(story: RunDetail) -> list[str]:
    return list(dict.fromkeys(note for task in story.tasks for note in task.notes))


def result_text(result: Json) -> str:
    return result if isinstance(result, str) else json.dumps(result, indent=2, ensure_ascii=False)


def conclude(story: RunDetail, contents: Contents, out: Path | None, display: Display, as_json: bool) -> Exit:
    display.pause(story)
    if as_json:
        print_json(summary(story))
    elif story.error:
        display.say(f"{story.error.reason}: {story.error.message}")
        if story.result is not None:
            display.say(f"The result so far: {as_text(story.result)}")
    elif story.state == "completed":
        text = result_text(story.result)
        typer.echo(printable(text) if sys.stdout.isatty() else text)
    for task in story.tasks if story.state == "completed" else ():
        if task.dead_letter and task.error:
            display.say(f"`{task.agent}` did not handle `{task.name}`. {task.error.reason}: {task.error.message}")
    for note in () if as_json else notes_of(story):
        display.say(note)
    if files := list(story.files):
        names = ", ".join(files[:5]) + (f" and {len(files) - 5} more" if len(files) > 5 else "")
        if out:
            save(out, files, contents)
        display.say(f"Saved {names} in {out}." if out else f"The run made {names}. `--out DIR` saves its files.")
    return Exit.PERSON_NEEDED if story.questions else Exit.DONE if story.state == "completed" else Exit.FAILED
