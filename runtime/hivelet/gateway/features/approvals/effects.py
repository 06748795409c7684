"""The effect with which a task asks its caller a question."""

from hivelet.gateway.core.effect_context import EffectContext, EffectPending, deny_zombies
from hivelet.gateway.core.effects import EffectDispatcher
from hivelet.gateway.core.records.questions import Question
from hivelet.gateway.core.stores.questions import QuestionStore
from hivelet.guardian.audit import AuditRecord
from hivelet.guardian.verdicts import Verdict
from hivelet.protocol.journal import Outcome
from hivelet.protocol.worker.effects import Ask


class ApprovalEffects:
    """Requests for approval need no effect of their own: `EffectContext.authorize` opens them."""

    def __init__(self, store: QuestionStore) -> None:
        self._store = store

    def register(self, table: EffectDispatcher) -> None:
        """Adds this feature's handlers to the table of effects."""
        table.add(Ask, self.ask)

    async def ask(self, context: EffectContext, request: Ask) -> Outcome:
        deny_zombies(context, request.op)
        actor = context.actor
        asked = AuditRecord.of(actor.facts("run"), Verdict("ask"), request.lease.task)
        target = [*actor.origin.chain, actor.agent][0].partition("/")[0]
        question = Question.in_words(asked, target, request.key, request.text, request.seconds)
        await self._store.ask(context.worker, request, question)
        raise EffectPending
