"""Handles the effects that choose a model, call it, and rate its reply."""

from hivelet.gateway.core.effect_context import EffectContext
from hivelet.gateway.core.effects import EffectDispatcher
from hivelet.gateway.features.models.calls import ModelCalls
from hivelet.gateway.features.models.prompts import SentMessages
from hivelet.gateway.features.models.selection import ModelSelector
from hivelet.gateway.features.models.store import ModelStore
from hivelet.protocol.journal import Outcome
from hivelet.protocol.worker.effects import ChooseModel, Complete, RateReply


class ModelEffects:
    """Registers the model effects. `selection.py` chooses the models, and `calls.py` calls them."""

    def __init__(self, store: ModelStore, selector: ModelSelector, calls: ModelCalls) -> None:
        self._store = store
        self._selector = selector
        self._calls = calls

    def register(self, table: EffectDispatcher) -> None:
        """Adds this feature's handlers to the table of effects."""
        table.add(ChooseModel, self._selector.choose)
        table.add(Complete, self._calls.complete, prepare=SentMessages().resolve)
        table.add(RateReply, self.rate_reply)

    async def rate_reply(self, context: EffectContext, request: RateReply) -> Outcome:
        """Counts whether a reply passed the code's checks, which changes that model's scores."""
        return await self._store.rate_reply(context.worker, request)
