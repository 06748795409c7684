"""Implements `hivelet runs`."""

import textwrap
import time
from contextlib import suppress
from datetime import datetime
from functools import partial
from pathlib import Path

import typer

from hivelet.base.values import Json
from hivelet.cli.output.results import result_text, save
from hivelet.cli.output.task_tree import console, tree
from hivelet.cli.output.text import cost, duration, note, print_json, print_result, printable, short, table
from hivelet.client.query import query_of
from hivelet.client.remote import Remote
from hivelet.client.runs import contents, fetch_runs, get_run, path_of, resolve
from hivelet.errors import HiveletError, Reason, suggest
from hivelet.protocol.history import LogChunk, RunDetail, RunRow, TaskDetail, TaskRow

_CAUSES, _LAST_LINES, _RESULT_CHARACTERS = 3, 15, 2_000


def _clock(seconds: float) -> str:
    return f"{datetime.fromtimestamp(seconds):%Y-%m-%d %H:%M:%S}"


def _section(title: str, text: str) -> None:
    if text.strip():
        typer.echo(printable(f"\n{title}\n{textwrap.indent(printable(text).rstrip(), '  ')}"))


def _state(run: RunRow) -> str:
    return f"{run.state} {run.reason or ''}" + (f", retried as {short(run.retried_as)}" if run.retried_as else "")


def list_runs(remote: Remote, to: str | None, state: str | None, most: int, as_json: bool) -> None:
    runs = fetch_runs(remote, most, to=to, state=state)
    if not runs:
        note(f"The namespace `{remote.namespace}` has no matching runs, or you may not see them.")
    elif as_json:
        for run in runs:
            print_json(run.model_dump(mode="json"))
    else:
        rows = [
            [
                *(short(run.id), _clock(run.created), run.to, _state(run)),
                *(
                    duration((run.ended or time.time()) - run.created),
                    cost(run.usage.tokens, run.usage.usd),
                    run.title[:50],
                ),
            ]
            for run in runs
        ]
        table(["RUN", "STARTED", "TO", "STATE", "TOOK", "COST", "REQUEST"], rows)


def _task(detail: RunDetail, given: str) -> TaskRow:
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


def _log_chunks(remote: Remote, run: str, task: str | None, after: int = 0) -> list[LogChunk]:
    found = remote.request("GET", f"{path_of(run)}/logs{query_of(task=task, after=after)}")
    return list(map(LogChunk.model_validate, found))


def _task_detail(remote: Remote, detail: RunDetail, task: TaskRow) -> TaskDetail:
    return TaskDetail.model_validate(remote.request("GET", f"{path_of(detail.id)}/tasks/{task.id}"))


def _decision(record: Json) -> str:
    rules, people = ", ".join(record["rules"]), ", ".join(record["by"])
    parts = [
        f"{record['outcome']:7}",
        record["action"],
        record["subject"],
        rules and f"rule {rules}",
        people and f"by {people}",
    ]
    return "  ".join(filter(None, parts))


def _explain(remote: Remote, detail: RunDetail) -> None:
    """Prints the errors, decisions and last output of the tasks in which the failure began."""
    failed = [task for task in detail.tasks if task.state in ("failed", "rejected")]
    above = {task.parent for task in failed}
    for task in [task for task in failed if task.id not in above][:_CAUSES]:
        if task.error and task.id != detail.id:
            _section(f"Task {task.name} failed", f"{task.error.reason}: {task.error.message}")
        # These details need the RBAC verb `read`, which the user may lack.
        with suppress(HiveletError):
            not_allowed = [each for each in _task_detail(remote, detail, task).decisions if each["outcome"] != "allow"]
            _section(f"The guardian, on {task.name}", "\n".join(map(_decision, not_allowed[-_LAST_LINES:])))
            lines = "".join(each.text for each in _log_chunks(remote, detail.id, task.id)).splitlines()
            _section(f"The last output of {task.name}", "\n".join(lines[-_LAST_LINES:]))


def _show_task(remote: Remote, detail: RunDetail, task: TaskRow, as_json: bool) -> None:
    task_detail = _task_detail(remote, detail, task)
    if as_json:
        print_json(task.model_dump(mode="json") | task_detail.model_dump(mode="json"))
        return
    facts = [task.state, f"on the agent {task.agent}", duration((task.ended or detail.now) - task.created)]
    facts += [f"{task.attempts} attempts" if task.attempts > 1 else "", cost(task.usage.tokens, task.usage.usd)]
    typer.echo(printable(f"Task {task.name}: {', '.join(filter(None, facts))}"))
    _section("Input", task_detail.input)
    _section(f"Model {task.model or ''}", task.choice.reason if task.choice else "")
    _section("Notes", "\n".join(task.notes))
    steps = (
        f"{each.state:9}  {each.kind} {each.name}  {' '.join(each.text.split())[:100]}" for each in task_detail.steps
    )
    _section("Steps", "\n".join(steps))
    _section("The guardian", "\n".join(map(_decision, task_detail.decisions)))
    _section("Result", task_detail.result or "")
    _section("Error", f"{task.error.reason}: {task.error.message}" if task.error else "")


def show_run(remote: Remote, run: str, task: str | None, as_json: bool) -> None:
    detail = get_run(remote, resolve(remote, run))
    if task is not None:
        return _show_task(remote, detail, _task(detail, task), as_json)
    if as_json:
        return print_json(detail.model_dump(mode="json", exclude={"news", "logged", "now"}))
    again = f" It retries {short(detail.retry_of)}." if detail.retry_of else ""
    again += f" It was retried as {short(detail.retried_as)}." if detail.retried_as else ""
    typer.echo(
        printable(f"Run {detail.id}: {detail.state}\nSent by {detail.caller} at {_clock(detail.created)}.{again}")
    )
    _section("Request", detail.title)
    _section("Route", f"{detail.route.to or detail.route.by}: {detail.route.why}" if detail.route else "")
    typer.echo()
    console(stderr=False).print(tree(detail))
    for question in detail.questions:
        _section(f"Question {question.id}, for {'; and '.join(question.waits_for)}", question.text)
    _section("Blocked", f"{detail.holdup.reason}: {detail.holdup.message}" if detail.holdup else "")
    result = "" if detail.result is None else result_text(detail.result)
    _section(
        "Result", result[:_RESULT_CHARACTERS] + ("... (`--json` has all of it)" if result[_RESULT_CHARACTERS:] else "")
    )
    versions = (
        f"{each.agent}: code {each.code}, instructions {each.instructions or 'none'}" for each in detail.versions
    )
    _section("Versions", "\n".join(versions))
    _section("Files", ", ".join(list(detail.files)[:20]))
    if detail.error:
        _section("Error", f"{detail.error.reason}: {detail.error.message}")
        _explain(remote, detail)
        if detail.retried_as:
            note(f"\nFor its retry: hivelet runs show {short(detail.retried_as)}{remote.flags}")
        else:
            note(f"\nOnce that is fixed: hivelet runs retry {short(detail.id)}{remote.flags}")
    return None


def show_logs(remote: Remote, run: str, task: str | None, follow: bool, as_json: bool) -> None:
    detail = get_run(remote, resolve(remote, run))
    only, after, unfinished = task and _task(detail, task).id, 0, None
    while True:
        found = _log_chunks(remote, detail.id, only, after)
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
