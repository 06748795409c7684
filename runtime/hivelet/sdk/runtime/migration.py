"""Checks whether this version of the code can replay a journal that another version wrote.

Until the check has passed, the task performs no new effect.
"""

import asyncio
from collections.abc import Awaitable, Callable, Iterator

from hivelet.errors import Reason
from hivelet.protocol.journal import EffectSignature, Outcome
from hivelet.protocol.worker.link import Assignment, OutcomeReply, UnfinishedWork
from hivelet.protocol.worker.requests import Migrate
from hivelet.sdk.runtime.connection import Link, Released
from hivelet.sdk.runtime.parking import Activity

_POLL_SECONDS, _LONGEST_SECONDS = 0.05, 60
# These failures count against the new code, because the old code might not have raised them.
_CODE_FAILURES = (
    Reason.AGENT_ERROR,
    Reason.INVALID_INPUT,
    Reason.INVALID_OUTPUT,
    Reason.NOT_FOUND,
    Reason.JOURNAL_MISMATCH,
)


def _enclosing(key: str) -> Iterator[str]:
    while key := key.rpartition(".")[0]:
        yield key


class Migration:
    """Moves a task to this version of the code, if the code is compatible with the task's journal.

    The code is compatible if it requests every effect that the task had finished or started, and nothing new before
    that.
    """

    def __init__(
        self,
        link: Link,
        assignment: Assignment,
        unfinished: UnfinishedWork,
        build: str,
        activity: Activity,
        on_mismatch: Callable[[str], None],
    ) -> None:
        self._link, self._activity, self._on_mismatch = link, activity, on_mismatch
        self._request = Migrate(lease=assignment.lease, build=build)
        self._entered = unfinished.entered
        journal = assignment.journal
        finished = {key for key, entry in journal.items() if entry.outcome}
        self._asked = {key: header for key, header in unfinished.asked.items() if key not in journal}
        self._expected = {key for key in (*journal, *self._asked) if finished.isdisjoint(_enclosing(key))}
        self._deferred: list[Callable[[], Awaitable[object]]] = []
        self._replayed, self._moving = asyncio.Event(), asyncio.Lock()
        self.is_done = False
        if not self._expected:
            self._replayed.set()

    def _refuse(self, why: str) -> Released:
        self._on_mismatch(why)
        return Released()

    def note_requested(self, key: str, header: EffectSignature) -> None:
        """Notes that the code has requested this effect, which does not conflict with any journal entry."""
        if self._asked.get(key, header) != header:
            raise self._refuse(f"It asks for {header.kind} `{header.name}` where a person was asked something else.")
        self._expected.discard(key)
        if not self._expected:
            self._replayed.set()

    async def admit(self, key: str, header: EffectSignature) -> None:
        """Delays an effect that has no outcome yet until the task has migrated.

        Only a step that the task was already inside may start before that.
        """
        if not any(each.startswith(f"{key}.") for each in self._expected):
            await self.migrate()
        elif self._entered.get(key) != header:
            raise self._refuse(f"It asks for {header.kind} `{header.name}` where the task was inside another step.")

    def defer(self, write: Callable[[], Awaitable[object]]) -> None:
        """Postpones a write to the gateway until the task has migrated."""
        self._deferred.append(write)

    async def migrate(self, outcome: Outcome | None = None) -> None:
        """Waits until the replay is complete, and then moves the task to this version.

        `outcome` is the outcome that the code is about to record.
        """
        if outcome and outcome.error and outcome.error.reason in _CODE_FAILURES and not self.is_done:
            raise self._refuse(f"It fails with {outcome.error.reason}.")
        await self._activity.hold(self._replayed)
        async with self._moving:
            if not self.is_done:
                await self._link.request(self._request, OutcomeReply)
                while self._deferred:
                    await self._deferred.pop(0)()
                self.is_done = True

    def may_end(self, outcome: Outcome) -> bool:
        """Returns whether the task may finish on this version with this outcome."""
        return not self._expected and not (outcome.error and outcome.error.reason in _CODE_FAILURES)

    async def watch(self) -> None:
        """Keeps the task on its old version if the code goes idle, or runs out of time, before the journal's end."""
        quiet_polls = 0
        for _ in range(round(_LONGEST_SECONDS / _POLL_SECONDS)):
            await asyncio.sleep(_POLL_SECONDS)
            if not self._expected:
                return
            if (quiet_polls := quiet_polls + 1 if self._activity.is_quiet() else 0) == 4:
                break
        self._on_mismatch("It does not ask for all that the journal has.")
