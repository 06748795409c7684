"""Implements `hivelet runs show`."""

from collections.abc import Iterator
from contextlib import suppress
from urllib.parse import quote

import typer

from hivelet.cli.commands.runs.runs import log_chunks, task_named
from hivelet.cli.output import steps
from hivelet.cli.output.results import result_text
from hivelet.cli.output.task_tree import console, tree
from hivelet.cli.output.text import clock, cost_of, duration, note, print_json, printable, section, short, spend_text
from hivelet.client.remote import Remote
from hivelet.client.runs import get_run, path_of, resolve
from hivelet.errors import HiveletError
from hivelet.guardian.audit import AuditRecord
from hivelet.protocol.filters import shown_decision
from hivelet.protocol.history import RunDetail, StepDetail, StepRow, TaskDetail, TaskRow

_LAST_LINES, _RESULT_CHARACTERS, _LAST_CALLS = 15, 2_000, 10


def _task_detail(remote: Remote, run: RunDetail, task: TaskRow, *, whole: bool = False) -> TaskDetail:
    return TaskDetail.model_validate(remote.request("GET", f"{path_of(run.id)}/tasks/{task.id}{'?whole' * whole}"))


def _step_detail(remote: Remote, run: RunDetail, task: TaskRow, key: str) -> StepDetail:
    path = f"{path_of(run.id)}/tasks/{task.id}/steps/{quote(key, safe='', errors='replace')}"
    return StepDetail.model_validate(remote.request("GET", path))


def _decisions(records: list[AuditRecord]) -> str:
    def described(record: AuditRecord) -> str:
        (outcome, action), rules, people = shown_decision(record), ", ".join(record.rules), ", ".join(record.by)
        parts = [f"{outcome:7}", action, record.subject, rules and f"rule {rules}", people and f"by {people}"]
        return "  ".join(filter(None, parts))

    return "\n".join(map(described, records))


def _print_steps(details: Iterator[StepDetail]) -> None:
    before = None
    for step in details:
        section(f"Step {step.key}: {steps.heading(step)}", "\n".join(steps.whole(step, before)) or "(no result)")
        before = step if step.messages else before


def _is_call(step: StepRow) -> bool:
    return step.kind in ("model", "tool") or (step.arguments is not None and step.kind not in ("progress", "adopt"))


def _show_task(remote: Remote, run: RunDetail, task: TaskRow, full: bool, as_json: bool) -> None:
    detail = _task_detail(remote, run, task, whole=full or as_json)
    calls = list(filter(_is_call, detail.steps))
    shown = (_step_detail(remote, run, task, each.key) for each in (detail.steps if full else calls[-_LAST_CALLS:]))
    if as_json:
        whole = [each.model_dump(mode="json") for each in shown]
        return print_json(task.model_dump(mode="json") | detail.model_dump(mode="json") | {"calls": whole})
    facts = [task.state, f"on the agent {task.agent}", duration((task.ended or run.now) - task.created)]
    facts += [f"{task.attempts} attempts" if task.attempts > 1 else "", cost_of(task)]
    typer.echo(printable(f"Task {task.name}: {', '.join(filter(None, facts))}"))
    section("Input", detail.input)
    section(f"Model {task.model or ''}", task.choice.reason if task.choice else "")
    children = (
        f"task {each.name}: {cost_of(each)}" for each in run.tasks if each.parent == task.id and each.usage.tokens
    )
    section("Cost", "\n".join([*map(spend_text, task.spend), *children]))
    section("Notes", "\n".join(task.notes))
    section("Steps", "\n".join(map(steps.line, detail.steps)))
    _print_steps(shown)
    section("The guardian", _decisions(list(map(AuditRecord.model_validate, detail.decisions))))
    section("Result", detail.result or "")
    section("Error", f"{task.error.reason}: {task.error.message}" if task.error else "")
    if not full and (calls[_LAST_CALLS:] or detail.is_shortened or len(calls) < len(detail.steps)):
        note("\n`--step KEY` shows any step whole, and `--full` shows them all.")
    return None


def _explain(remote: Remote, run: RunDetail) -> None:
    """Prints the error, the failed step, the decisions and the last output of the task in which the failure began."""
    task = next(each for each in run.tasks if each.id == (run.cause or run.id))
    if task.error and task.id != run.id:
        section(f"Task {task.name} failed", f"{task.error.reason}: {task.error.message}")
    # These details need the RBAC verb `read`, which the user may lack.
    with suppress(HiveletError):
        detail = _task_detail(remote, run, task)
        section("The step that failed", "".join(steps.line(each) for each in detail.steps if each.key == detail.cause))
        not_allowed = [AuditRecord.model_validate(each) for each in detail.decisions if each["outcome"] != "allow"]
        section(f"The guardian, on {task.name}", _decisions(not_allowed[-_LAST_LINES:]))
        lines = "".join(each.text for each in log_chunks(remote, run.id, task.id)).splitlines()
        section(f"The last output of {task.name}", "\n".join(lines[-_LAST_LINES:]))


def _show_overview(remote: Remote, run: RunDetail, full: bool) -> None:
    again = f" It retries {short(run.retry_of)}." if run.retry_of else ""
    again += f" It was retried as {short(run.retried_as)}." if run.retried_as else ""
    typer.echo(printable(f"Run {run.id}: {run.state}\nSent by {run.caller} at {clock(run.created)}.{again}"))
    section("Request", run.title)
    section("Route", f"{run.route.to or run.route.by}: {run.route.why}" if run.route else "")
    typer.echo()
    console(stderr=False).print(tree(run))
    settling = ["A model call is not counted yet."] if run.settling else []
    total = [f"Total: {cost_of(run)}"] if run.spend[1:] else []
    section("Cost", "\n".join([*map(spend_text, run.spend), *total, *settling]))
    for each in run.decided:
        by, reason = each.by and f" by {each.by}", each.reason and f": {each.reason}"
        section(f"{each.outcome.title()}{by} at {clock(each.time.timestamp())}{reason}", each.text)
    for question in run.questions:
        section(f"Question {question.id}, for {'; and '.join(question.waits_for)}", question.text)
    section("Blocked", f"{run.holdup.reason}: {run.holdup.message}" if run.holdup else "")
    result = "" if run.result is None else result_text(run.result)
    if result[_RESULT_CHARACTERS:] and not full:
        result = f"{result[:_RESULT_CHARACTERS]}... (`--full` shows all of it)"
    section("Result", result)
    ids = {task.agent: f"version {task.version}, " for task in run.tasks if task.version}
    versions = (
        f"{each.agent}: {ids.get(each.agent, '')}code {each.code}, instructions {each.instructions or 'none'}"
        for each in run.versions
    )
    section("Versions", "\n".join(versions))
    section("Files", ", ".join(list(run.files)[: None if full else 20]))
    if run.error:
        section("Error", f"{run.error.reason}: {run.error.message}")
        _explain(remote, run)
    if not full and (run.tool_calls or any(task.model and task.readable for task in run.tasks)):
        note(f"\nFor its prompts and tool calls: hivelet runs show {short(run.id)} --full{remote.flags}")
    if run.error and run.retried_as:
        note(f"\nFor its retry: hivelet runs show {short(run.retried_as)}{remote.flags}")
    elif run.error:
        when = "To go on with it" if run.state == "canceled" else "Once that is fixed"
        note(f"\n{when}: hivelet runs retry {short(run.id)}{remote.flags}")


def show_run(remote: Remote, given: str, task: str | None, step: str | None, full: bool, as_json: bool) -> None:
    run = get_run(remote, resolve(remote, given))
    if step is not None:
        found = _step_detail(remote, run, task_named(run, task) if task else run.tasks[0], step)
        return print_json(found.model_dump(mode="json")) if as_json else _print_steps(iter([found]))
    if task is not None:
        return _show_task(remote, run, task_named(run, task), full, as_json)
    if as_json:
        print_json(run.model_dump(mode="json", exclude={"news", "logged", "now", "draft"}))
    else:
        _show_overview(remote, run, full)
    # If no task may be read, the gateway's refusal says what that takes.
    for each in ([each for each in run.tasks if each.readable] or run.tasks[:1]) if full else ():
        if not as_json:
            typer.echo()
        _show_task(remote, run, each, full, as_json)
    return None
