"""Reads the earlier turns of a conversation or a thread, and saves the present one while it happens."""

from collections.abc import AsyncIterator, Iterable
from contextlib import asynccontextmanager, suppress

from hivelet.errors import HiveletError
from hivelet.protocol.transcript import History, Message
from hivelet.protocol.worker.effects import AppendThread, ReadThread
from hivelet.sdk.runtime import branches
from hivelet.sdk.runtime.failures import describe
from hivelet.sdk.runtime.journal import BEFORE_EFFECT, Journal

Past = list[Message | History]


async def earlier(journal: Journal, thread: str | None = None) -> Past:
    """Refers to the turns so far: of a thread, or else of the run's conversation."""
    found = (await journal.remote(ReadThread, "session" if thread is None else "thread", thread, thread=thread)).value
    if isinstance(found, list):
        # A journal of format 1 holds the messages themselves.
        return list(map(Message.from_chat, found))
    return [History(thread=thread, turns=found)] if found else []


class Turn:
    """The messages of a turn in progress. They are saved before each new effect, so they outlast any ending."""

    def __init__(self, journal: Journal, thread: str | None) -> None:
        self._journal, self._thread = journal, thread
        self._key = branches.CURRENT.get().coming_key
        self._messages: list[Message] = []
        self._saved = 0

    def add(self, message: Message) -> None:
        self._messages.append(message)

    def add_reply(self, message: Message) -> None:
        """A conversation stores the run's result as its reply, and needs the message only for its reasoning."""
        if self._thread is not None or message.reasoning:
            self.add(message)

    async def save(self, error: HiveletError | None = None) -> None:
        count, failure = len(self._messages), describe(error) if error else None
        if count > self._saved or failure:
            unsaved = self._messages[self._saved :]
            await self._journal.save(self._key, self._thread, self._saved, unsaved, failure)
            self._saved = max(self._saved, count)

    async def end(self, error: HiveletError | None = None) -> None:
        if self._thread is not None and not error:
            identity = (self._thread, [each.digest for each in self._messages])
            # Once some of this turn is saved, an earlier try's turn cannot stand in for it.
            await self._journal.remote(AppendThread, "thread", identity, not self._saved, turn=self._key)
        elif not self._journal.recorded():
            await self.save(error if self._thread is not None else None)


@asynccontextmanager
async def saving(journal: Journal, thread: str | None, first: Iterable[Message]) -> AsyncIterator[Turn]:
    turn = Turn(journal, thread)
    for message in first:
        turn.add(message)
    outer = BEFORE_EFFECT.set(turn.save)
    try:
        yield turn
    except HiveletError as error:
        with suppress(HiveletError):
            await turn.end(error)
        raise
    else:
        await turn.end()
    finally:
        BEFORE_EFFECT.reset(outer)
