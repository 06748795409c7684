"""Implements `hivelet approvals`, `approve`, `deny`, `answer` and `cancel`."""

import textwrap

import typer

from hivelet.cli.output.text import print_result, printable
from hivelet.client.remote import Remote
from hivelet.client.runs import resolve
from hivelet.errors import HiveletError, Reason
from hivelet.protocol.api import ApprovalAnswer, CancelRequest, OpenQuestion, TextAnswer
from hivelet.protocol.history import FINAL_STATES


def list_questions(remote: Remote, as_json: bool) -> None:
    questions = [OpenQuestion.model_validate(each) for each in remote.request("GET", "/questions")]
    for question in questions:
        head = f"{question.id}  run {question.run}, by {question.caller}"
        waits = f"Waits for {'; and '.join(question.waits_for)}, until {question.expires:%Y-%m-%d %H:%M} UTC."
        body = textwrap.indent(f"{printable(question.text)}\n{printable(waits)}", "  ")
        typer.echo(question.model_dump_json() if as_json else f"{printable(head)}\n{body}\n")
    if not questions:
        typer.echo(f"Nothing in `{remote.namespace}` that you may see waits for approval or an answer.", err=True)


def _path(id: str) -> str:
    if not (id.isascii() and id.isalnum()):
        raise HiveletError(Reason.INVALID_INPUT, "Give a question's id, as `hivelet approvals` shows it.")
    return f"/questions/{id}"


def answer_question(remote: Remote, id: str, text: str, as_json: bool) -> None:
    remote.request("POST", f"{_path(id)}/reply", TextAnswer(text=text).model_dump())
    print_result(as_json, {"id": id}, "Answered.")


def approve_or_deny(remote: Remote, id: str, *, yes: bool, as_json: bool, reason: str = "") -> None:
    waits = remote.request(
        "POST", _path(id), ApprovalAnswer(yes=yes, reason=reason.encode(errors="replace").decode()).model_dump()
    )
    done = "Approved." if yes else "Denied."
    message = f"Your approval is recorded. The request still waits for {'; and '.join(waits)}." if waits else done
    print_result(as_json, {"id": id, "yes": yes, "waits_for": waits}, message)


def cancel_runs(remote: Remote, runs: list[str], to: str | None, as_json: bool) -> None:
    states = remote.request(
        "POST", "/cancel", CancelRequest(runs=[resolve(remote, run) for run in runs], to=to).model_dump()
    )
    for id, state in states.items():
        message = state if state in FINAL_STATES else "still stopping. It is canceled once its code has stopped."
        print_result(as_json, {"id": id, "state": state}, f"{id}: {message}")
    if not states:
        typer.echo(f"No unfinished run was sent to `{to}`. `spec.suspend` also stops its work for others.", err=True)
