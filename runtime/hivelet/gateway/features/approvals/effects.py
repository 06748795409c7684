"""Handles the effect with which a task asks its caller a question."""

from hivelet.gateway.core.effect_context import EffectContext, EffectPending, deny_zombies
from hivelet.gateway.core.effects import EffectDispatcher
from hivelet.gateway.core.records.questions import Question
from hivelet.gateway.core.stores.questions import QuestionStore
from hivelet.guardian.audit import AuditRecord
from hivelet.guardian.verdicts import Verdict
from hivelet.protocol.journal import Outcome
from hivelet.protocol.worker.effects import Ask


class ApprovalEffects:
    """Handles the `Ask` effect.

    A request for approval needs no effect of its own, because `EffectContext.authorize` opens it.
    """

    def __init__(self, store: QuestionStore) -> None:
        self._store = store

    def register(self, table: EffectDispatcher) -> None:
        """Adds this feature's handlers to the table of effects."""
        table.add(Ask, self.ask)

    async def ask(self, context: EffectContext, request: Ask) -> Outcome:
        """Opens a question for the run's caller. The effect stays pending until the question is closed."""
        deny_zombies(context, request.op)
        actor = context.actor
        record = AuditRecord.of(actor.facts("run"), Verdict("ask"), request.lease.task)
        target = [*actor.origin.chain, actor.agent][0].partition("/")[0]
        question = Question.for_text_answer(record, target, request.key, request.text, request.seconds)
        await self._store.ask(context.worker, request, question)
        raise EffectPending
