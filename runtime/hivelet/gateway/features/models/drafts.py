"""Streams a model's text into the run's log, and reads it back for the clients that follow the task."""

import asyncio
from contextlib import suppress
from dataclasses import replace

from hivelet.base.pacing import paced
from hivelet.base.values import digest
from hivelet.errors import HiveletError, Reason
from hivelet.gateway.core.effect_context import EffectContext
from hivelet.gateway.core.records.runs import LogEntry
from hivelet.gateway.features.models.ports import AttemptResult, PreparedCall
from hivelet.gateway.features.models.store import ModelStore
from hivelet.gateway.storage.database import OUTAGES

_TOKEN_SECONDS = 0.03
"""The interval within which tokens are combined into one write."""


class Drafts:
    """Writes a model's text to the run's log while the model generates it.

    A `draft` entry starts a reply or starts it again, a `token` entry extends it, and a `drafted` entry marks it as
    final.
    """

    def __init__(self, store: ModelStore) -> None:
        self._store = store
        self._streaming: set[tuple[str, str]] = set()

    async def attempt(self, context: EffectContext, call: PreparedCall) -> AttemptResult:
        """Makes one attempt at a call, and streams its text if the task has a stream.

        Of a task's concurrent calls only the first streams, because their tokens would otherwise be mixed.
        """
        if (
            not context.snapshot.stream_owner
            or (stream_owner := (context.worker.tenant, context.snapshot.stream_owner)) in self._streaming
        ):
            return await call.attempt(None)
        self._streaming.add(stream_owner)
        try:
            return await self._stream(context, call)
        finally:
            self._streaming.remove(stream_owner)

    async def close(self, context: EffectContext, result: AttemptResult) -> None:
        """Marks the streamed text as final.

        Call it only after the reply is in the journal, because until then the call may be made again.
        """
        if result.draft:
            await self._emit(context, "drafted", digest(result.draft))

    async def _emit(self, context: EffectContext, kind: str, text: str) -> bool:
        """Writes one entry to the run's log, and returns False if Redis is unavailable.

        A lost write loses no data, because the journal gets the whole reply.
        """
        assert context.snapshot.stream_owner
        with suppress(*OUTAGES):
            await self._store.emit_text(
                context.worker.tenant, context.effect.lease.task, context.snapshot.stream_owner, kind, text
            )
            return True
        return False

    async def _stream(self, context: EffectContext, call: PreparedCall) -> AttemptResult:
        pieces: list[str] = []
        changed = asyncio.Event()

        def on_text(piece: str) -> None:
            pieces.append(piece)
            changed.set()

        pending = asyncio.create_task(paced(call.attempt(on_text)))
        pending.add_done_callback(lambda _: changed.set())
        emitted, is_whole = 0, False
        try:
            while emitted < len(pieces) or not pending.done():
                await changed.wait()
                changed.clear()
                if emitted < len(pieces):
                    # After a write that may have been lost, the draft starts again with all the text so far.
                    text, emitted = "".join(pieces[emitted if is_whole else 0 :]), len(pieces)
                    is_whole = await self._emit(context, "token" if is_whole else "draft", text)
                    await asyncio.wait([pending], timeout=_TOKEN_SECONDS)
            if pieces and not is_whole:
                await self._emit(context, "draft", "".join(pieces))
            return replace(pending.result(), draft="".join(pieces))
        finally:
            pending.cancel()


class AppendOnlyStream:
    """Turns a task's updates into text for a client that cannot take back what it has received."""

    def __init__(self) -> None:
        self._sent = ""
        """The text of the newest reply that the client has received."""
        self._draft = ""
        """The current draft. After a restart of the reply, it is shorter than `_sent` until it catches up."""
        self._is_closed = False

    def _broken(self) -> HiveletError:
        message = "The model's reply broke off, and its next attempt has different text. Discard the text so far."
        return HiveletError(Reason.MODEL_ERROR, message)

    def add(self, update: LogEntry) -> str:
        """Returns the text to send for an update.

        Raises an error if text that was already sent turns out not to be part of the answer.
        """
        gap = ""
        if update.kind == "drafted":
            if update.text != digest(self._sent):
                raise self._broken()
            self._is_closed = True
            return ""
        if update.kind == "draft":
            if self._is_closed:
                gap, self._sent, self._is_closed = "\n\n", "", False
            self._draft = update.text
        elif update.kind == "token":
            self._draft += update.text
        if self._sent.startswith(self._draft):
            return gap
        if not self._draft.startswith(self._sent):
            raise self._broken()
        new, self._sent = self._draft[len(self._sent) :], self._draft
        return gap + new

    def remainder(self, result: str) -> str:
        """Returns the part of the task's result that has not been sent yet."""
        if result.startswith(self._sent):
            return result[len(self._sent) :]
        if not self._is_closed:
            raise self._broken()
        return f"\n\n{result}"
