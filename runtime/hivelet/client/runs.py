"""Finding a run at a gateway, and keeping up with it."""

import time
from collections.abc import Iterator
from urllib.parse import quote, urlencode

from hivelet.client.remote import Remote
from hivelet.errors import HiveletError, Reason
from hivelet.protocol.history import RunDetail, RunPage, RunRow

_WHOLE_ID = 32
_OUTAGE_TRIES = 30


def listed(remote: Remote, most: int, **wanted: str | None) -> list[RunRow]:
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
    """From `last`, or from the start of an id."""
    if len(given) >= _WHOLE_ID:
        return given
    found = listed(remote, 1) if given == "last" else listed(remote, 2, id=given) if given else []
    if len(found) != 1:
        said = "Several runs start with" if found else f"`{remote.namespace}` has no run"
        raise HiveletError(Reason.NOT_FOUND, f"{said} `{given}`. See `hivelet runs list{remote.flags}`.")
    return found[0].id


def path_of(id: str) -> str:
    return f"/runs/{quote(id, safe='', errors='replace')}"


def story_of(remote: Remote, id: str, after: int | None = None) -> RunDetail:
    return RunDetail.model_validate(remote.request("GET", path_of(id) + query_of(after=after)))


def stories(remote: Remote, id: str) -> Iterator[RunDetail]:
    """The run now and whenever it has changed, until all of it has ended. It sits out a gateway's restart."""
    after, failures = 0, 0
    while True:
        begun = time.monotonic()
        try:
            story, failures = story_of(remote, id, after), 0
        except HiveletError as error:
            if error.reason != Reason.UNAVAILABLE or (failures := failures + 1) == _OUTAGE_TRIES:
                raise
            time.sleep(1)
            continue
        yield story
        if not story.open:
            return
        after = story.logged
        # A large run is asked for less often.
        time.sleep(max(0, begun + 0.03 + len(story.tasks) / 1_000 - time.monotonic()))


def contents(remote: Remote, story: RunDetail, name: str) -> Iterator[bytes]:
    return remote.chunks(f"/{story.to}/{story.id}/{quote(name)}", "/files")


def query_of(**given: object) -> str:
    return "?" + urlencode({name: value for name, value in given.items() if value is not None}, errors="replace")
