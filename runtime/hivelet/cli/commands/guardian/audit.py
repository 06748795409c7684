"""Implements `hivelet audit`."""

import json
from collections.abc import Iterable, Iterator, Mapping
from datetime import datetime
from pathlib import Path
from typing import Any

import typer

from hivelet.cli.exit_codes import Exit
from hivelet.cli.output.text import note, print_json, print_result, printable
from hivelet.client.query import query_of
from hivelet.client.remote import Remote
from hivelet.errors import HiveletError, Reason
from hivelet.guardian.audit import AuditRecord, Seal, seal_problem
from hivelet.protocol.api import AuditPage
from hivelet.protocol.credentials.signing import KeyPurpose, verified
from hivelet.protocol.filters import AuditFilter, shown_decision

_SEAL = '{"seal": "'


def stored(remote: Remote) -> Iterator[str]:
    """Yields the lines of the audit log that the gateway has."""
    after: int | None = 0
    while after is not None:
        page = AuditPage.model_validate(remote.request("GET", f"/audit?after={after}"))
        yield from page.lines
        after = page.next


def found(remote: Remote, wanted: Mapping[str, str]) -> Iterator[str]:
    """Yields the records that the gateway finds for a filter, the oldest first."""
    lines, before = list[str](), None
    while True:
        page = AuditPage.model_validate(remote.request("GET", f"/audit/newest{query_of(**wanted, before=before)}"))
        lines += page.lines
        if (before := page.next) is None:
            break
    yield from reversed(lines)


def exported(file: Path) -> list[str]:
    """Returns the lines of an exported audit log."""
    try:
        text = (content := file.read_bytes()).decode(json.detect_encoding(content))
        return [line.strip() for line in text.split("\n") if line.strip()]
    except (OSError, UnicodeError) as error:
        cause = error.strerror if isinstance(error, OSError) else "It is not text"
        raise HiveletError(Reason.INVALID_INPUT, f"{file}: {cause}. Check `--file`.") from None


def export(lines: Iterable[str], file: Path, as_json: bool) -> None:
    content = "".join(f"{line}\n" for line in lines)
    try:
        file.write_text(content, "utf-8")
    except OSError as error:
        raise HiveletError(Reason.INVALID_INPUT, f"{file}: {error.strerror}. Check `--export`.") from None
    note(f"Wrote {file}. `hivelet audit --verify --file {file}` checks it.")
    if as_json:
        print_json({"file": str(file)})


def show(lines: Iterable[str], given: Mapping[str, str], as_json: bool) -> None:
    wanted = AuditFilter.model_validate(given)
    for number, line in enumerate(lines, 1):
        if line.startswith(_SEAL):
            continue
        try:
            record = AuditRecord.model_validate_json(line)
            time = datetime.fromisoformat(record.time)
        except ValueError:
            raise HiveletError(Reason.INVALID_INPUT, f"Line {number} is not an audit record.") from None
        if wanted.matches(record):
            typer.echo(line if as_json else _format_record(record, time))


def _format_record(record: AuditRecord, time: datetime) -> str:
    local = time.astimezone().replace(tzinfo=None).isoformat(timespec="seconds")
    outcome, action = shown_decision(record)
    parts = [local, f"{outcome:7}", record.caller, record.agent, action, record.subject]
    parts += [",".join(record.rules), f"risk {record.risk:g}" if record.risk else ""]
    parts += [f"by {', '.join(record.by)}" if record.by else "", record.run and f"run {record.run}"]
    return printable("  ".join(filter(None, parts))).replace("\n", "\\n")


def _seal(line: str, keys: Mapping[str, Any]) -> Seal | None:
    token = line.removeprefix(_SEAL).removesuffix('"}')
    claims = verified(token, KeyPurpose.SEAL, keys, options={"verify_iat": False})
    return Seal.model_validate(claims) if claims else None


def verify(lines: Iterable[str], keys: Mapping[str, Any], namespace: str, *, live: bool, as_json: bool = False) -> Exit:
    """Checks the records against their seals, and prints the result.

    In a `live` log, the newest records may not be sealed yet.
    """
    seals: list[Seal] = []
    pending: list[str] = []
    problem = None
    for number, line in enumerate(lines, 1):
        if not line.startswith(_SEAL):
            pending.append(line)
        elif '"namespace": ' in line:
            problem = "This is a log, which holds more than is sealed. Verify a file from `hivelet audit --export`."
        elif not (seal := _seal(line, keys)):
            problem = f"The seal on line {number} was not signed by this gateway."
        elif seal.namespace != namespace:
            problem = f"These are the records of `{seal.namespace}`, and not of `{namespace}`."
        else:
            problem = seal_problem(seal, seals[-1] if seals else None, pending)
            seals, pending = [*seals[:1], seal], []
        if problem:
            break
    if not problem and ((pending and not (live and seals)) or not (seals or live)):
        problem = f"No seal covers the last {len(pending)} records." if pending else "The file has no records."
    if problem:
        typer.echo(f"Not verified. {problem}", err=True)
        if as_json:
            print_json({"verified": False, "message": problem})
        return Exit.FAILED
    whole = f"Records {seals[0].first} to {seals[-1].last} are whole. Their hash is {seals[-1].hash}." if seals else ""
    message = (whole or "There are no records.") + (
        f" {len(pending)} newer ones are not sealed yet." if pending else ""
    )
    print_result(as_json, {"verified": True, "message": message}, message)
    return Exit.DONE


def sealed_only(lines: Iterable[str]) -> Iterator[str]:
    """Leaves out the records after the last seal, so that the whole export can be verified."""
    pending: list[str] = []
    for line in lines:
        pending.append(line)
        if line.startswith(_SEAL):
            yield from pending
            pending = []
