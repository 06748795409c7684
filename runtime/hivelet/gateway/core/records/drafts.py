"""Describes a model's text while it is being written, and how much of it a follower has."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace

from hivelet.gateway.core.records.runs import LogEntry
from hivelet.protocol.updates import DraftPosition


@dataclass
class LiveDraft:
    """Holds the text of one attempt at a model call. It is in memory only, until the attempt ends."""

    owner: str
    """The task under whose id it is shown."""
    number: int
    """Counts the owner's attempts, so a higher number replaces a lower one."""
    after: int
    """The length of the run's log when the attempt began."""
    tainted: bool
    text: str = ""


class DraftReader:
    """Turns one task's drafts into `draft` and `token` entries that a follower has not had yet.

    A draft comes piece by piece while it is live, and once more as a whole from the run's log.
    """

    def __init__(self, owner: str, position: DraftPosition = (0, 0)) -> None:
        self._owner = owner
        self.position = position

    def _news(self, entry: LogEntry) -> Iterator[LogEntry]:
        number, length = self.position
        if entry.draft > number:
            number, length = entry.draft, 0
        if entry.draft == number and len(entry.text) > length:
            self.position = (number, len(entry.text))
            yield replace(entry, kind="token" if length else "draft", text=entry.text[length:])

    def read(self, entries: Iterable[LogEntry], logged: int, ended: int, live: LiveDraft | None) -> list[LogEntry]:
        """Returns the news in a log that has been read up to the length `logged`, and in the live draft.

        `ended` is how many of the owner's drafts had ended by then.
        """
        found: list[LogEntry] = []
        for entry in entries:
            found += self._news(entry) if entry.draft and entry.task == self._owner else [entry]
        # A draft must not overtake what was logged before it began.
        if live and live.after <= logged and live.number > ended:
            found += self._news(LogEntry(logged, self._owner, "draft", live.text, live.tainted, live.number))
        return found
