"""Reads the earlier turns of a conversation or a thread, and saves the current turn while it is in progress."""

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
    """Returns a reference to the stored turns of a thread or, without a thread, of the run's conversation."""
    found = (await journal.remote(ReadThread, "session" if thread is None else "thread", thread, thread=thread)).value
    if isinstance(found, list):
        # A journal of format 1 holds the messages themselves.
        return list(map(Message.from_chat, found))
    if isinstance(found, dict):
        return [History(thread=thread, **found)]
    return [History(thread=thread, turns=found)] if found else []


class Turn:
    """Collects the messages of a turn in progress.

    They are saved before each new effect, so that they are kept however the task ends.
    """

    def __init__(self, journal: Journal, thread: str | None) -> None:
        self._journal, self._thread = journal, thread
        self._key = branches.CURRENT.get().coming_key
        self._messages: list[Message] = []
        self._saved = 0

    def add(self, message: Message) -> None:
        self._messages.append(message)

    def add_files(self, request: Message) -> None:
        """Adds the request's files to a conversation's turn, which has stored only the request's text."""
        if self._thread is None and request.attachments:
            self.add(request.with_parts([*request.attachments]))

    def add_reply(self, message: Message) -> None:
        """Adds the model's final reply to the turn, if it is needed.

        A conversation stores the run's result as its reply, so it needs this message only if the message has reasoning.
        """
        if self._thread is not None or message.reasoning:
            self.add(message)

    async def save(self, error: HiveletError | None = None) -> None:
        """Sends the messages that are not yet saved to the gateway, with the error that ended the turn, if any."""
        count, failure = len(self._messages), describe(error) if error else None
        if count > self._saved or failure:
            unsaved = self._messages[self._saved :]
            await self._journal.save(self._key, self._thread, self._saved, unsaved, failure)
            self._saved = max(self._saved, count)

    async def end(self, error: HiveletError | None = None) -> None:
        """Appends a successful turn to its thread. For any other turn, saves the remaining messages."""
        if self._thread is not None and not error:
            identity = (self._thread, [each.digest for each in self._messages])
            # Once part of this turn is saved, the turn of an earlier try cannot be reused in its place.
            await self._journal.remote(AppendThread, "thread", identity, not self._saved, turn=self._key)
        elif not self._journal.recorded():
            await self.save(error if self._thread is not None else None)


@asynccontextmanager
async def saving(journal: Journal, thread: str | None, first: Iterable[Message]) -> AsyncIterator[Turn]:
    """Yields a turn that starts with the messages in `first`, and is saved before each new effect and at the end."""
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
