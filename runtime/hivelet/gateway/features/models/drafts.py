"""A model's text on its way to whoever follows the task: into the run's log, and out of it again."""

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
"""Tokens that come within this time share one write."""


class Drafts:
    def __init__(self, store: ModelStore) -> None:
        self._store = store
        self._streaming: set[tuple[str, str]] = set()

    async def attempt(self, context: EffectContext, call: PreparedCall) -> AttemptResult:
        """Of a task's calls that run side by side, only the first streams, or their tokens would be mixed."""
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

    async def close(self, context: EffectContext, tried: AttemptResult) -> None:
        """Only once the reply is in the journal. Until then, the call may be made again."""
        if tried.draft:
            await self._emit(context, "drafted", digest(tried.draft))

    async def _emit(self, context: EffectContext, kind: str, text: str) -> bool:
        """The journal gets the whole reply, so a write that is lost loses nothing."""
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

        def hear(piece: str) -> None:
            pieces.append(piece)
            changed.set()

        making = asyncio.create_task(paced(call.attempt(hear)))
        making.add_done_callback(lambda _: changed.set())
        told, is_whole = 0, False
        try:
            while told < len(pieces) or not making.done():
                await changed.wait()
                changed.clear()
                if told < len(pieces):
                    # After a write that may have been lost, the draft begins again with all that there is.
                    text, told = "".join(pieces[told if is_whole else 0 :]), len(pieces)
                    is_whole = await self._emit(context, "token" if is_whole else "draft", text)
                    await asyncio.wait([making], timeout=_TOKEN_SECONDS)
            if pieces and not is_whole:
                await self._emit(context, "draft", "".join(pieces))
            return replace(making.result(), draft="".join(pieces))
        finally:
            making.cancel()


class AppendOnly:
    """Turns a task's updates into text for a reader who can take nothing back."""

    def __init__(self) -> None:
        self._sent = ""
        """Of the newest reply."""
        self._draft = ""
        """After a new start, this is shorter than what was sent until it has caught up."""
        self._is_closed = False

    def _broken(self) -> HiveletError:
        message = "The model's reply broke off, and its next try reads otherwise. Discard the text so far."
        return HiveletError(Reason.MODEL_ERROR, message)

    def add(self, update: LogEntry) -> str:
        """Gives what to send. Raises if what was sent has turned out to be no part of the answer."""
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

    def rest(self, result: str) -> str:
        """What is left to send of the task's result."""
        if result.startswith(self._sent):
            return result[len(self._sent) :]
        if not self._is_closed:
            raise self._broken()
        return f"\n\n{result}"
