"""Finds runs at a gateway, and follows their progress."""

import time
from collections.abc import Iterator
from urllib.parse import quote

from hivelet.client.query import query_of
from hivelet.client.remote import Remote
from hivelet.errors import HiveletError, Reason
from hivelet.protocol.history import RunDetail, RunPage, RunRow, RunText

_FULL_ID_LENGTH = 32
_OUTAGE_TRIES = 30


def fetch_runs(remote: Remote, most: int, **wanted: str | None) -> list[RunRow]:
    """Returns up to `most` of the newest runs that match the filters."""
    found: list[RunRow] = []
    before = None
    while len(found) < most:
        query = query_of(**wanted, limit=most - len(found), before=before)
        page = RunPage.model_validate(remote.request("GET", f"/runs{query}"))
        found += page.runs
        if (before := page.next) is None:
            break
    return found


def resolve(remote: Remote, given: str) -> str:
    """Returns the full id of a run, given `last` or a prefix of its id."""
    if len(given) >= _FULL_ID_LENGTH:
        return given
    found = fetch_runs(remote, 1) if given == "last" else fetch_runs(remote, 2, id=given) if given else []
    if len(found) != 1:
        problem = "Several runs start with" if found else f"`{remote.namespace}` has no run"
        raise HiveletError(Reason.NOT_FOUND, f"{problem} `{given}`. See `hivelet runs list{remote.flags}`.")
    return found[0].id


def path_of(id: str) -> str:
    return f"/runs/{quote(id, safe='', errors='replace')}"


def get_run(remote: Remote, id: str) -> RunDetail:
    return RunDetail.model_validate(remote.request("GET", path_of(id)))


def _next_change(remote: Remote, id: str, known: RunDetail | None, streams: bool) -> RunDetail:
    """Returns a run's details once they differ from `known`, or after a few seconds."""
    number, length = (known.draft if known else (0, 0)) if streams else (None, None)
    query = query_of(after=known.logged if known else 0, draft=number, draft_length=length)
    reply = remote.request("GET", path_of(id) + query)
    if known and "id" not in reply:
        return known.model_copy(update=dict(RunText.model_validate(reply)))
    return RunDetail.model_validate(reply)


def follow_run(remote: Remote, id: str, *, streams: bool = False) -> Iterator[RunDetail]:
    """Yields the run's details now and after each change, until all its tasks have ended.

    With `streams`, their news have the model's text while it is being written.
    It keeps trying while a gateway restarts.
    """
    detail, failures = None, 0
    while True:
        begun = time.monotonic()
        try:
            detail, failures = _next_change(remote, id, detail, streams), 0
        except HiveletError as error:
            if error.reason != Reason.UNAVAILABLE or (failures := failures + 1) == _OUTAGE_TRIES:
                raise
            time.sleep(1)
            continue
        yield detail
        if not detail.open:
            return
        # A run with many tasks is polled less often.
        time.sleep(max(0, begun + 0.03 + len(detail.tasks) / 1_000 - time.monotonic()))


def contents(remote: Remote, detail: RunDetail, name: str) -> Iterator[bytes]:
    """Streams the content of one of the run's files."""
    return remote.chunks(f"/{detail.to}/{detail.id}/{quote(name)}", "/files")
