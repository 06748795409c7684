"""Implements `hivelet runs list`, `logs` and `files`."""

import textwrap
import time
from collections.abc import Mapping
from functools import partial
from pathlib import Path

import typer

from hivelet.cli.output.results import save
from hivelet.cli.output.text import (
    clock,
    cost_of,
    duration,
    note,
    print_json,
    print_result,
    printable,
    short,
    table,
)
from hivelet.client.query import query_of
from hivelet.client.remote import Remote
from hivelet.client.runs import contents, fetch_runs, get_run, path_of, resolve
from hivelet.errors import HiveletError, Reason, suggest
from hivelet.protocol.history import LogChunk, RunDetail, RunRow, TaskRow


def _state(run: RunRow) -> str:
    return f"{run.state} {'' if run.state == 'canceled' else run.reason or ''}".strip() + (
        f", retried as {short(run.retried_as)}" if run.retried_as else ""
    )


def list_runs(remote: Remote, wanted: Mapping[str, str], most: int, as_json: bool) -> None:
    runs = fetch_runs(remote, most, **wanted)
    if not runs:
        note(f"The namespace `{remote.namespace}` has no matching runs, or you may not see them.")
    elif as_json:
        for run in runs:
            print_json(run.model_dump(mode="json"))
    else:
        rows = [
            [
                *(short(run.id), clock(run.created), run.to, _state(run)),
                *(
                    duration((run.ended or time.time()) - run.created),
                    cost_of(run),
                    run.title[:50],
                ),
            ]
            for run in runs
        ]
        table(["RUN", "STARTED", "TO", "STATE", "TOOK", "COST", "REQUEST"], rows)


def task_named(detail: RunDetail, given: str) -> TaskRow:
    found = [task for task in detail.tasks if task.name == given] or [
        task for task in detail.tasks if len(given) > 3 and task.id.startswith(given)
    ]
    if len(found) > 1:
        ids = ", ".join(f"{short(task.id)} ({task.state})" for task in found[:20])
        raise HiveletError(Reason.INVALID_INPUT, f"Several tasks are named `{given}`. Give an id: {ids}.")
    if not found:
        fix = suggest(given, {task.name for task in detail.tasks})
        raise HiveletError(Reason.NOT_FOUND, f"The run has no task `{given}`. {fix}")
    return found[0]


def log_chunks(remote: Remote, run: str, task: str | None, after: int = 0) -> list[LogChunk]:
    found = remote.request("GET", f"{path_of(run)}/logs{query_of(task=task, after=after)}")
    return list(map(LogChunk.model_validate, found))


def show_logs(remote: Remote, run: str, task: str | None, follow: bool, as_json: bool) -> None:
    detail = get_run(remote, resolve(remote, run))
    only, after, unfinished = task and task_named(detail, task).id, 0, None
    while True:
        found = log_chunks(remote, detail.id, only, after)
        detail, was_open = get_run(remote, detail.id) if follow else detail, detail.open
        names = {each.id: each.name for each in detail.tasks}
        for part in found:
            name, after = names.get(part.task, short(part.task)), part.place
            if as_json:
                line = {"time": part.place / 1e6, "task": part.task, "name": name, "attempt": part.attempt}
                print_json({**line, "text": part.text})
                continue
            # A long line arrives in several chunks, and only the first gets the task's name.
            text = printable(part.text) if only else textwrap.indent(printable(part.text), f"[{name}] ", lambda _: True)
            text = text.removeprefix(f"[{name}] ") if unfinished == part.task else f"\n{text}" if unfinished else text
            typer.echo(text, nl=False)
            unfinished = None if text.endswith("\n") else part.task
        if not found and not (follow and was_open):
            break
        time.sleep(0 if found else 0.5)
    if not after:
        note("Nothing was printed.")
    elif unfinished:
        typer.echo()


def show_files(remote: Remote, run: str, names: list[str], out: Path | None, as_json: bool) -> None:
    detail = get_run(remote, resolve(remote, run))
    for name in set(names) - detail.files.keys():
        raise HiveletError(Reason.NOT_FOUND, f"The run has no file `{name}`. {suggest(name, detail.files)}")
    if out:
        save(out, names or detail.files, partial(contents, remote, detail))
    for name in names or detail.files:
        size = detail.files[name]
        print_result(as_json, {"name": name, "size": size}, f"{size:>12,}  {out / name if out else name}")
    if not detail.files:
        note("The run has no files." if detail.ended else "The run has not ended, so it has no files yet.")
