"""Handles the effect with which a task follows its child's progress and text."""

from hivelet.base.values import digest
from hivelet.gateway.core.drafts import Drafts
from hivelet.gateway.core.effect_context import EffectContext, EffectPending
from hivelet.gateway.core.effects import EffectDispatcher
from hivelet.gateway.core.records.drafts import DraftReader
from hivelet.gateway.features.delegation.store import DelegationStore
from hivelet.gateway.storage.pubsub import PubSub
from hivelet.protocol.journal import Outcome
from hivelet.protocol.worker.effects import FollowChild


class ChildFollower:
    def __init__(self, store: DelegationStore, drafts: Drafts, pubsub: PubSub) -> None:
        self._store = store
        self._drafts = drafts
        self._pubsub = pubsub

    def register(self, table: EffectDispatcher) -> None:
        table.add(FollowChild, self.follow)

    async def follow(self, context: EffectContext, request: FollowChild) -> Outcome:
        """Returns a child's new progress and text, without journaling them.

        While the child's model is writing, this waits for its next tokens. Otherwise the effect stays pending.
        """
        worker, run, child = context.worker, context.snapshot.run, digest(request.lease.task, request.of)
        reader, after, log = DraftReader(child, request.draft), request.after, None
        with (
            self._pubsub.watch(worker.tenant, f"log:{run}") as watch,
            self._drafts.following(worker.tenant, run, watch) as live,
        ):
            while True:
                entries = []
                if log is None or await watch.changed():
                    if (log := await self._store.follow(worker, request, child, after)) is None:
                        raise EffectPending
                    entries, after = log.entries, log.after
                updates = reader.read(entries, after, log.ended_drafts, live.get(child))
                if updates or log.has_ended or not log.is_drafting:
                    break
        if not context.snapshot.tainted and any(each.tainted for each in updates):
            await self._store.taint(worker, request)
        listed = [(update.kind, update.text) for update in updates]
        return Outcome(value={"updates": listed, "after": after, "draft": reader.position, "ended": log.has_ended})
