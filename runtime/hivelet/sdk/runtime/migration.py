"""Finds out whether this version of the code fits a journal that another wrote. Until then, nothing has an effect."""

import asyncio
from collections.abc import Awaitable, Callable, Iterator

from hivelet.errors import Reason
from hivelet.protocol.journal import EffectSignature, Outcome
from hivelet.protocol.worker.link import Assignment, OutcomeReply, UnfinishedWork
from hivelet.protocol.worker.requests import Migrate
from hivelet.sdk.runtime.connection import Link, Released
from hivelet.sdk.runtime.parking import Activity

_LOOK_SECONDS, _LONGEST_SECONDS = 0.05, 60
# The old code may well not raise these.
_FAULTS = (Reason.AGENT_ERROR, Reason.INVALID_INPUT, Reason.INVALID_OUTPUT, Reason.NOT_FOUND, Reason.JOURNAL_MISMATCH)


def _enclosing(key: str) -> Iterator[str]:
    while key := key.rpartition(".")[0]:
        yield key


class Migration:
    """The code fits if it asks for all that the task had done or begun, and for nothing new before that."""

    def __init__(
        self,
        link: Link,
        assignment: Assignment,
        unfinished: UnfinishedWork,
        build: str,
        activity: Activity,
        give_up: Callable[[str], None],
    ) -> None:
        self._link, self._activity, self._give_up = link, activity, give_up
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
        self._give_up(why)
        return Released()

    def found(self, key: str, header: EffectSignature) -> None:
        """The code has asked for this, and the journal has nothing else there."""
        if self._asked.get(key, header) != header:
            raise self._refuse(f"It asks for {header.kind} `{header.name}` where a person was asked something else.")
        self._expected.discard(key)
        if not self._expected:
            self._replayed.set()

    async def admit(self, key: str, header: EffectSignature) -> None:
        """For an effect that has no answer yet. Only a step that the task was inside of starts before the move."""
        if not any(each.startswith(f"{key}.") for each in self._expected):
            await self.move()
        elif self._entered.get(key) != header:
            raise self._refuse(f"It asks for {header.kind} `{header.name}` where the task was inside another step.")

    def defer(self, write: Callable[[], Awaitable[object]]) -> None:
        self._deferred.append(write)

    async def move(self, outcome: Outcome | None = None) -> None:
        """Returns once the task is on this version. `outcome` is what the code is about to record."""
        if outcome and outcome.error and outcome.error.reason in _FAULTS and not self.is_done:
            raise self._refuse(f"It fails with {outcome.error.reason}.")
        await self._activity.hold(self._replayed)
        async with self._moving:
            if not self.is_done:
                await self._link.request(self._request, OutcomeReply)
                while self._deferred:
                    await self._deferred.pop(0)()
                self.is_done = True

    def may_end(self, outcome: Outcome) -> bool:
        return not self._expected and not (outcome.error and outcome.error.reason in _FAULTS)

    async def watch(self) -> None:
        """Gives up once the code has come to rest short of the journal's end."""
        rested = 0
        for _ in range(round(_LONGEST_SECONDS / _LOOK_SECONDS)):
            await asyncio.sleep(_LOOK_SECONDS)
            if not self._expected:
                return
            if (rested := rested + 1 if self._activity.is_quiet() else 0) == 4:
                break
        self._give_up("It does not ask for all that the journal has.")
