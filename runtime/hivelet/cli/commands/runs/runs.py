"""`hivelet runs`."""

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
from hivelet.cli.output.text import cost, duration, note, print_json, printable, short, table, tell
from hivelet.client.query import query_of
from hivelet.client.remote import Remote
from hivelet.client.runs import contents, listed, path_of, resolve, story_of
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
    runs = listed(remote, most, to=to, state=state)
    if not runs:
        note(f"`{remote.namespace}` has no such run that you may see.")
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


def _task(story: RunDetail, given: str) -> TaskRow:
    found = [task for task in story.tasks if task.name == given] or [
        task for task in story.tasks if len(given) > 3 and task.id.startswith(given)
    ]
    if len(found) > 1:
        ids = ", ".join(f"{short(task.id)} ({task.state})" for task in found[:20])
        raise HiveletError(Reason.INVALID_INPUT, f"Several tasks are named `{given}`. Give an id: {ids}.")
    if not found:
        fix = suggest(given, {task.name for task in story.tasks})
        raise HiveletError(Reason.NOT_FOUND, f"The run has no task `{given}`. {fix}")
    return found[0]


def _printed(remote: Remote, run: str, task: str | None, after: int = 0) -> list[LogChunk]:
    found = remote.request("GET", f"{path_of(run)}/logs{query_of(task=task, after=after)}")
    return list(map(LogChunk.model_validate, found))


def _inside(remote: Remote, story: RunDetail, task: TaskRow) -> TaskDetail:
    return TaskDetail.model_validate(remote.request("GET", f"{path_of(story.id)}/tasks/{task.id}"))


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


def _explain(remote: Remote, story: RunDetail) -> None:
    """The tasks where the failure began."""
    failed = [task for task in story.tasks if task.state in ("failed", "rejected")]
    above = {task.parent for task in failed}
    for task in [task for task in failed if task.id not in above][:_CAUSES]:
        if task.error and task.id != story.id:
            _section(f"Task {task.name} failed", f"{task.error.reason}: {task.error.message}")
        # These take the verb `read`.
        with suppress(HiveletError):
            noes = [each for each in _inside(remote, story, task).decisions if each["outcome"] != "allow"]
            _section(f"The guardian, on {task.name}", "\n".join(map(_decision, noes[-_LAST_LINES:])))
            lines = "".join(each.text for each in _printed(remote, story.id, task.id)).splitlines()
            _section(f"The last output of {task.name}", "\n".join(lines[-_LAST_LINES:]))


def _show_task(remote: Remote, story: RunDetail, task: TaskRow, as_json: bool) -> None:
    inside = _inside(remote, story, task)
    if as_json:
        print_json(task.model_dump(mode="json") | inside.model_dump(mode="json"))
        return
    facts = [task.state, f"on {task.agent}", duration((task.ended or story.now) - task.created)]
    facts += [f"{task.attempts} attempts" if task.attempts > 1 else "", cost(task.usage.tokens, task.usage.usd)]
    typer.echo(printable(f"Task {task.name}: {', '.join(filter(None, facts))}"))
    _section("Input", inside.input)
    _section(f"Model {task.model or ''}", task.choice.reason if task.choice else "")
    _section("Notes", "\n".join(task.notes))
    steps = (f"{each.state:9}  {each.kind} {each.name}  {' '.join(each.text.split())[:100]}" for each in inside.steps)
    _section("Steps", "\n".join(steps))
    _section("The guardian", "\n".join(map(_decision, inside.decisions)))
    _section("Result", inside.result or "")
    _section("Error", f"{task.error.reason}: {task.error.message}" if task.error else "")


def show_run(remote: Remote, run: str, task: str | None, as_json: bool) -> None:
    story = story_of(remote, resolve(remote, run))
    if task is not None:
        return _show_task(remote, story, _task(story, task), as_json)
    if as_json:
        return print_json(story.model_dump(mode="json", exclude={"news", "logged", "now"}))
    again = f" It retries {short(story.retry_of)}." if story.retry_of else ""
    again += f" It was retried as {short(story.retried_as)}." if story.retried_as else ""
    typer.echo(printable(f"Run {story.id}: {story.state}\nSent by {story.caller} at {_clock(story.created)}.{again}"))
    _section("Request", story.title)
    _section("Route", f"{story.route.to or story.route.by}: {story.route.why}" if story.route else "")
    typer.echo()
    console(stderr=False).print(tree(story))
    for question in story.questions:
        _section(f"Question {question.id}, for {'; and '.join(question.waits_for)}", question.text)
    _section("Held up", f"{story.holdup.reason}: {story.holdup.message}" if story.holdup else "")
    result = "" if story.result is None else result_text(story.result)
    _section(
        "Result", result[:_RESULT_CHARACTERS] + ("... (`--json` has all of it)" if result[_RESULT_CHARACTERS:] else "")
    )
    _section("Files", ", ".join(list(story.files)[:20]))
    if story.error:
        _section("Error", f"{story.error.reason}: {story.error.message}")
        _explain(remote, story)
        if story.retried_as:
            note(f"\nFor its retry: hivelet runs show {short(story.retried_as)}{remote.flags}")
        else:
            note(f"\nOnce that is mended: hivelet runs retry {short(story.id)}{remote.flags}")
    return None


def show_logs(remote: Remote, run: str, task: str | None, follow: bool, as_json: bool) -> None:
    story = story_of(remote, resolve(remote, run))
    only, after, unfinished = task and _task(story, task).id, 0, None
    while True:
        found = _printed(remote, story.id, only, after)
        story, was_open = story_of(remote, story.id) if follow else story, story.open
        names = {each.id: each.name for each in story.tasks}
        for part in found:
            name, after = names.get(part.task, short(part.task)), part.place
            if as_json:
                line = {"time": part.place / 1e6, "task": part.task, "name": name, "attempt": part.attempt}
                print_json({**line, "text": part.text})
                continue
            # A long line comes in parts.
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
    story = story_of(remote, resolve(remote, run))
    for name in set(names) - story.files.keys():
        raise HiveletError(Reason.NOT_FOUND, f"The run has no file `{name}`. {suggest(name, story.files)}")
    if out:
        save(out, names or story.files, partial(contents, remote, story))
    for name in names or story.files:
        size = story.files[name]
        tell(as_json, {"name": name, "size": size}, f"{size:>12,}  {out / name if out else name}")
    if not story.files:
        note("The run has no files." if story.ended else "The run has not ended, so it has no files yet.")
