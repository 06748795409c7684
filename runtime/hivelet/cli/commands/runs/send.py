"""Implements `hivelet send` and `hivelet chat`."""

import re
import sys
import time
import uuid
from base64 import b64encode
from collections import deque
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path
from urllib.parse import quote

import typer

from hivelet import limits
from hivelet.base.values import Json, as_json
from hivelet.base.yaml.documents import parse_documents, read_value
from hivelet.cli.exit_codes import Exit
from hivelet.cli.input_files import input_files, unreadable
from hivelet.cli.output.results import conclude, notes_of, result_text, summary
from hivelet.cli.output.task_tree import Display
from hivelet.cli.output.text import cost_of, note, print_json, printable, short
from hivelet.client import runs
from hivelet.client.remote import Remote, read
from hivelet.errors import HiveletError, Reason, suggest
from hivelet.protocol.api import Member, OpenQuestion, Overview, TextAnswer
from hivelet.protocol.history import RetryReply, RunDetail

_RESEND_AFTER_SECONDS = (0.2, 1, 2, 4)


def input_of(text: str | None, given: str | None) -> dict[str, Json]:
    """Returns a run's input from its text and from `given`, which is a JSON object or a file that holds one."""
    found: Json = {}
    if given is not None:
        inline = given.lstrip().startswith("{")
        found = (
            parse_documents(Path("--input"), given.encode(errors="replace"))[0].data
            if inline
            else read_value(Path(given))
        )
    if not isinstance(found, dict):
        raise HiveletError(Reason.INVALID_INPUT, '`--input` must be an object, such as {"city": "Oslo"}.')
    return dict(as_json(found | ({} if text is None else {"text": text}), "The input", Reason.INVALID_INPUT))


def member(remote: Remote, name: str | None) -> Member:
    """Returns the Agent or Swarm to call. The default is the only Swarm, or else the only Agent."""
    members = {each.name: each for each in Overview.model_validate(remote.request("GET", "")).members if each.callable}
    if not members:
        message = f"`{remote.namespace}` has no Agent or Swarm that you may call. Check `--namespace`, and your roles."
        raise HiveletError(Reason.NOT_FOUND, message)
    if name is not None and name not in members:
        raise HiveletError(Reason.NOT_FOUND, f"There is no Agent or Swarm `{name}` for you. {suggest(name, members)}")
    fitting = [name] if name else [each.name for each in members.values() if each.kind == "Swarm"] or list(members)
    if len(fitting) > 1:
        raise HiveletError(Reason.INVALID_INPUT, f"Say whom to ask: {', '.join(fitting)}.")
    return members[fitting[0]]


def _resending(remote: Remote, path: str, body: Json) -> Json:
    """Posts an idempotent request, and repeats it during an outage.

    If the user retried, that would be a new request.
    """
    for pause in _RESEND_AFTER_SECONDS:
        try:
            return remote.request("POST", path, body)
        except HiveletError as error:
            if error.reason != Reason.UNAVAILABLE:
                raise
        time.sleep(pause)
    try:
        return remote.request("POST", path, body)
    except HiveletError as error:
        if error.reason == Reason.UNAVAILABLE:
            note(f"The run may have started. See `hivelet runs list{remote.flags}` before you send it again.")
        raise


def start(remote: Remote, to: str, input: dict[str, Json], paths: list[Path], context: str, task: str | None) -> str:
    """Starts a run and returns its id."""
    return str(_resending(remote, "/runs", new_run(remote, to, input, paths, context, task)))


def start_declared(remote: Remote, name: str) -> str:
    """Starts a Run from the manifests of `hivelet dev`, and returns its id."""
    if not re.fullmatch(r"[a-z0-9][-.a-z0-9]*", name):
        raise HiveletError(Reason.INVALID_INPUT, "Give the `metadata.name` of a Run, and not the name of its file.")
    return str(_resending(remote, f"/declared/{name}", {"id": uuid.uuid4().hex}))


def new_run(remote: Remote, to: str, input: Json, paths: list[Path], context: str, task: str | None) -> Json:
    """Returns the body of a request that starts a run. Files that do not fit into it are uploaded first."""
    files, uploads, room = dict[str, bytes](), dict[str, str](), limits.FILE_BYTES
    try:
        for name, file in input_files(paths).items():
            if (size := file.stat().st_size) <= room:
                files[name], room = file.read_bytes(), room - size
                continue
            with file.open("rb") as stream:
                path, headers = f"/files/{remote.namespace}/{quote(to)}", {"Content-Length": str(size)}
                uploads[name] = read(remote.call("POST", path, stream, stream=False, **headers))["url"].rpartition("/")[
                    2
                ]
    except OSError as error:
        raise unreadable(error) from None
    given = {"id": uuid.uuid4().hex, "to": to, "input": input, "task": task, "context": context, "uploads": uploads}
    encoded = {name: b64encode(content).decode() for name, content in files.items()}
    return {**given, "files": encoded}


def retry_run(remote: Remote, run: str, confirmed: list[str], as_json: bool) -> str:
    """Retries a run, and returns the id of its only retry. The user is asked about each risk not in `confirmed`."""
    while True:
        reply = RetryReply.model_validate(_resending(remote, f"{runs.path_of(run)}/retry", {"confirmed": confirmed}))
        if reply.id:
            if not reply.is_new:
                again = f"hivelet runs retry {short(reply.id)}{remote.flags}"
                note(f"This run was already retried as {short(reply.id)}. If that retry fails, use `{again}`.")
            return reply.id
        confirmed = [*confirmed, *(risk.id for risk in reply.unconfirmed)]
        if sys.stdin.isatty() and not as_json:
            if all(typer.confirm(f"{printable(risk.text)} Go on?", err=True) for risk in reply.unconfirmed):
                continue
        elif as_json:
            print_json({"retry_of": run, "unconfirmed": [risk.model_dump() for risk in reply.unconfirmed]})
        else:
            for risk in reply.unconfirmed:
                note(f"{risk.id}  {risk.text}")
            flags = "".join(f" --confirm {id}" for id in confirmed)
            note(f"Once you have checked: hivelet runs retry {short(run)}{flags}{remote.flags}")
        raise SystemExit(Exit.PERSON_NEEDED)


def _how_to_answer(remote: Remote, question: OpenQuestion) -> str:
    command, who = (
        f"answer {question.id} TEXT" if question.words else f"approve {question.id}",
        "; and ".join(question.waits_for),
    )
    ways = "".join(f"\n  hivelet {each}{remote.flags}" for each in ("console", command))
    return f"{question.text}\n\nIt waits for {who}. Use either:{ways}"


def _read_line(prompt: str) -> str | None:
    try:
        return input(prompt if sys.stdin.isatty() and sys.stdout.isatty() else "").encode(errors="replace").decode()
    except EOFError:
        return None


def follow_interactively(
    remote: Remote, id: str, display: Display, *, answers: bool, waits: bool, streams: bool = False
) -> Iterator[RunDetail]:
    """Shows and yields the run's details as they change, and tells the user about its questions.

    With `answers`, the user is prompted for text answers. With `waits`, it keeps following while someone else must
    answer.
    """
    seen: set[str] = set()
    try:
        for detail in runs.follow_run(remote, id, streams=streams):
            display.show(detail)
            yield detail
            for question in (each for each in detail.questions if each.id not in seen):
                seen.add(question.id)
                display.pause()
                if question.words and answers:
                    display.print_message(question.text)
                    if (answer := _read_line("> ")) is not None:
                        # Someone may have answered it elsewhere meanwhile.
                        with suppress(HiveletError):
                            remote.request(
                                "POST", f"/questions/{question.id}/reply", TextAnswer(text=answer).model_dump()
                            )
                            continue
                display.print_message(_how_to_answer(remote, question))
                if not waits:
                    return
    except KeyboardInterrupt:
        display.pause()
        note(f"\nThe run goes on. `hivelet cancel {short(id)}{remote.flags}` stops it.")
        raise
    finally:
        display.pause()


def _hint(remote: Remote, detail: RunDetail) -> None:
    if detail.error:
        note(f"For more: hivelet runs show {short(detail.id)}{remote.flags}")


def follow_to_end(remote: Remote, id: str, out: Path | None, as_json: bool, *, answers: bool, waits: bool) -> Exit:
    """Follows a run to its end, prints its result, and returns the exit status."""
    display = Display(quiet=as_json)
    (detail,) = deque(follow_interactively(remote, id, display, answers=answers, waits=waits), maxlen=1)
    status = conclude(detail, partial(runs.contents, remote, detail), out, display, as_json)
    _hint(remote, detail)
    return status


def _turn(remote: Remote, id: str, as_json: bool) -> Exit:
    draft, is_open = "", False
    for detail in follow_interactively(
        remote, id, Display(quiet=True), answers=True, waits=sys.stdin.isatty(), streams=not as_json
    ):
        for event in [] if as_json else detail.news:
            if event.kind == "progress":
                note(f"{chr(10) if draft else ''}... {event.text}")
            elif event.kind == "drafted":
                is_open = False
            elif event.kind in ("draft", "token") and event.task == id:
                if is_open and event.kind == "draft":
                    note("\n... The reply broke off, and begins again.")
                is_open = True
                typer.echo(("\n" if draft and event.kind == "draft" else "") + printable(event.text), nl=False)
                draft = event.text if event.kind == "draft" else draft + event.text
    if draft:
        typer.echo()
    if as_json:
        print_json(summary(detail))
    elif detail.error:
        note(f"{detail.error.reason}: {detail.error.message}")
    elif detail.state == "completed" and detail.result not in (None, draft):
        typer.echo(printable(result_text(detail.result)))
    for text in () if as_json else notes_of(detail):
        note(text)
    _hint(remote, detail)
    if detail.files:
        note(f"Files: {', '.join(detail.files)}. Save them: hivelet runs files {short(id)} --out DIR{remote.flags}")
    if spent := cost_of(detail):
        note(f"({spent})")
    return Exit.PERSON_NEEDED if detail.questions else Exit.FAILED if detail.error else Exit.DONE


def chat_with(remote: Remote, name: str | None, session: str | None, paths: list[Path], as_json: bool) -> Exit:
    to, session, status = member(remote, name), session or uuid.uuid4().hex[:12], Exit.DONE
    if interactive := sys.stdin.isatty():
        with suppress(ImportError):
            import readline  # noqa: F401  It gives `input` line editing and history.
        suggestions = "".join(f"\n  {each}" for each in to.suggestions)
        note(f"This is {to.name}. {to.description}".strip() + (suggestions and f" Try:{suggestions}"))
        note(f"Press Ctrl-D to leave. `--session {session}` continues this conversation later.")
    while status != Exit.PERSON_NEEDED and (text := _read_line("> ")) is not None:
        if text.strip():
            id = start(remote, to.name, {"text": text}, paths, session, None)
            status, paths = max(status, _turn(remote, id, as_json)), []
    return Exit.DONE if interactive else status
