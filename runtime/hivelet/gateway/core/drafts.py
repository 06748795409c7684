"""Carries a model's text to whoever follows its run, without storing it.

A follower on the same gateway reads the text from memory. The first piece of a draft is also published, and a gateway
that has a follower answers by asking for the rest. It asks again if it finds a gap, so a lost message loses no text.
"""

import asyncio
import json
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import partial

from hivelet.gateway.core.records.drafts import LiveDraft
from hivelet.gateway.core.stores.drafts import DraftChannels
from hivelet.gateway.storage.database import OUTAGES, REFUSALS
from hivelet.gateway.storage.pubsub import PubSub, Watch
from hivelet.gateway.storage.subscription import Subscription

_BATCH_SECONDS = 0.1
"""The time within which the tokens of a run are passed on together."""
_BATCHES_A_SECOND = 600
"""With more streams than this allows, the batches get longer, so that the cost of passing them on stops growing."""
_LINGER_SECONDS = 5
"""How long a run's drafts are still received after its last follower, which may be one request of a series."""


class RunDrafts:
    """Holds the live drafts of one run by their owners, and wakes its followers when one grows."""

    def __init__(self, batch_seconds: Callable[[], float]) -> None:
        self.live: dict[str, LiveDraft] = {}
        self.followers: set[asyncio.Event] = set()
        self.users = 0
        self.is_subscribed = self.has_asked = False
        self.expiry: asyncio.TimerHandle | None = None
        self._batch_seconds = batch_seconds
        self._is_batching = self._has_grown = False

    def add(self, draft: LiveDraft, piece: str) -> None:
        draft.text += piece
        self._has_grown = True
        if not self._is_batching or len(piece) == len(draft.text):
            self._wake()

    def _wake(self) -> None:
        self._has_grown = False
        for follower in self.followers:
            follower.set()
        if not self._is_batching:
            self._is_batching = True
            asyncio.get_running_loop().call_later(self._batch_seconds(), self._end_batch)

    def _end_batch(self) -> None:
        self._is_batching = False
        if self._has_grown:
            self._wake()


class Drafts:
    """Holds the live drafts of every run that this gateway writes or follows."""

    def __init__(self, channels: DraftChannels, subscription: Subscription, pubsub: PubSub) -> None:
        self._channels, self._subscription, self._pubsub = channels, subscription, pubsub
        self._runs: dict[tuple[str, str], RunDrafts] = {}
        self._asking: set[asyncio.Task[None]] = set()
        self._streams = 0

    def _batch_seconds(self) -> float:
        return max(_BATCH_SECONDS, self._streams / _BATCHES_A_SECOND)

    @contextmanager
    def _using(self, tenant: str, run: str) -> Iterator[RunDrafts]:
        drafts = self._runs.get((tenant, run)) or self._runs.setdefault((tenant, run), RunDrafts(self._batch_seconds))
        drafts.users += 1
        if drafts.expiry:
            drafts.expiry.cancel()
        try:
            yield drafts
        finally:
            drafts.users -= 1
            if not drafts.users:
                drafts.expiry = asyncio.get_running_loop().call_later(_LINGER_SECONDS, self._forget, tenant, run)

    def _forget(self, tenant: str, run: str) -> None:
        if self._runs.pop((tenant, run)).is_subscribed:
            self._subscription.remove(self._channels.of(tenant, run))

    @contextmanager
    def following(self, tenant: str, run: str, watch: Watch) -> Iterator[dict[str, LiveDraft]]:
        """Yields a run's live drafts by their owners, and sets the watch's event whenever one grows."""
        with self._using(tenant, run) as drafts:
            if not drafts.is_subscribed:
                drafts.is_subscribed = True
                self._subscription.add(self._channels.of(tenant, run), partial(self._receive, tenant, run, drafts))
            drafts.followers.add(watch.event)
            try:
                yield drafts.live
            finally:
                drafts.followers.discard(watch.event)

    def _receive(self, tenant: str, run: str, drafts: RunDrafts, message: bytes | None) -> None:
        if message is None:
            return self._ask(tenant, run)
        sender, is_shared, offset, *fields = json.loads(message)
        piece = LiveDraft(*fields)
        known = drafts.live.get(piece.owner)
        if sender == self._subscription.own_channel or (known and known.number > piece.number):
            return None
        if not (known and known.number == piece.number):
            known = drafts.live[piece.owner] = replace(piece, text="")
        if has_gap := offset > len(known.text):
            drafts.has_asked, has_gap = True, not drafts.has_asked
        elif new := piece.text[len(known.text) - offset :]:
            known.text, drafts.has_asked = known.text + new, False
            for follower in drafts.followers:
                follower.set()
        return self._ask(tenant, run) if has_gap or not is_shared else None

    def _ask(self, tenant: str, run: str) -> None:
        async def ask() -> None:
            with suppress(*OUTAGES, *REFUSALS):
                await self._channels.ask(tenant, run)

        self._asking.add(asking := asyncio.create_task(ask()))
        asking.add_done_callback(self._asking.discard)

    @contextmanager
    def writing(self, tenant: str, run: str, draft: LiveDraft) -> Iterator[Callable[[str], None]]:
        """Makes a draft live, and yields the function that adds text to it."""
        with self._using(tenant, run) as drafts:
            drafts.live[draft.owner] = draft
            self._streams += 1
            publishing = asyncio.create_task(self._publish(tenant, run, drafts, draft))
            try:
                yield partial(drafts.add, draft)
            finally:
                self._streams -= 1
                publishing.cancel()

    async def _publish(self, tenant: str, run: str, drafts: RunDrafts, draft: LiveDraft) -> None:
        sent, is_shared = 0, False
        with self._pubsub.watch(tenant, self._channels.topic_of(run)) as asked:
            drafts.followers.add(asked.event)
            try:
                while True:
                    if await asked.changed(None):
                        sent, is_shared = 0, True
                        drafts.followers.add(asked.event)
                    if text := draft.text[sent:]:
                        piece = [draft.owner, draft.number, draft.after, draft.tainted, text]
                        message = json.dumps([self._subscription.own_channel, is_shared, sent, *piece])
                        sent += len(text)
                        if not is_shared:
                            drafts.followers.discard(asked.event)
                        with suppress(*OUTAGES, *REFUSALS):
                            await self._channels.publish(tenant, run, message)
            finally:
                drafts.followers.discard(asked.event)
