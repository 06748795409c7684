"""Lets a replay wait for many children with one request, so that a wake costs only what has changed."""

import asyncio

from hivelet.errors import HiveletError
from hivelet.protocol.worker.link import Answered, Assignment, OutcomeReply, Waiting
from hivelet.protocol.worker.requests import WatchAnswers
from hivelet.sdk.runtime.connection import Link, OnWaiting

_FEW = 4
_KINDS = ("call", "wait")
"""The effects that the gateway answers by itself once they have begun."""


class PendingAnswers:
    """Watches the effects that earlier attempts have begun, and that have no answer yet."""

    def __init__(self, link: Link, assignment: Assignment) -> None:
        self._link, self._lease = link, assignment.lease
        keys = [key for key, entry in assignment.journal.items() if not entry.outcome and entry.header.kind in _KINDS]
        self._answered = {key: asyncio.Event() for key in keys} if len(keys) > _FEW else {}

    def __bool__(self) -> bool:
        return bool(self._answered)

    async def until_answered(self, key: str, waiting: OnWaiting) -> None:
        """Returns when the effect at a key is worth sending to the gateway. For most keys, that is at once."""
        if (answered := self._answered.get(key)) and not answered.is_set():
            waiting(Waiting(id=0))
            await answered.wait()

    def _note(self, notice: Waiting | Answered) -> None:
        for key in notice.keys if isinstance(notice, Answered) else ():
            self._answered[key].set()

    async def watch(self) -> None:
        try:
            await self._link.request(
                WatchAnswers(lease=self._lease, keys=list(self._answered)), OutcomeReply, self._note
            )
        except HiveletError:
            # Each effect then waits by itself.
            for answered in self._answered.values():
                answered.set()
