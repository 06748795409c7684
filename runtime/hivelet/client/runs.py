"""Finds runs at a gateway, and follows their progress."""

import time
from collections.abc import Iterator
from urllib.parse import quote

from hivelet.client.query import query_of
from hivelet.client.remote import Remote
from hivelet.errors import HiveletError, Reason
from hivelet.protocol.history import RunDetail, RunPage, RunRow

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


def get_run(remote: Remote, id: str, after: int | None = None) -> RunDetail:
    """Returns a run's details. With `after`, the gateway waits until the run's log has grown past that length."""
    return RunDetail.model_validate(remote.request("GET", path_of(id) + query_of(after=after)))


def follow_run(remote: Remote, id: str) -> Iterator[RunDetail]:
    """Yields the run's details now and after each change, until all its tasks have ended.

    It keeps trying while a gateway restarts.
    """
    after, failures = 0, 0
    while True:
        begun = time.monotonic()
        try:
            detail, failures = get_run(remote, id, after), 0
        except HiveletError as error:
            if error.reason != Reason.UNAVAILABLE or (failures := failures + 1) == _OUTAGE_TRIES:
                raise
            time.sleep(1)
            continue
        yield detail
        if not detail.open:
            return
        after = detail.logged
        # A run with many tasks is polled less often.
        time.sleep(max(0, begun + 0.03 + len(detail.tasks) / 1_000 - time.monotonic()))


def contents(remote: Remote, detail: RunDetail, name: str) -> Iterator[bytes]:
    """Streams the content of one of the run's files."""
    return remote.chunks(f"/{detail.to}/{detail.id}/{quote(name)}", "/files")
