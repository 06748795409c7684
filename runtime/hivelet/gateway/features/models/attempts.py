"""Makes one authorised attempt at a model call: it reserves the budget, calls the provider, and streams the text."""

import asyncio
import time
import uuid
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from functools import partial

from hivelet.gateway.core.drafts import Drafts
from hivelet.gateway.core.effect_context import EffectContext
from hivelet.gateway.core.in_flight import AT_PROVIDER, InFlight
from hivelet.gateway.core.records.budgets import Shortfall
from hivelet.gateway.core.records.drafts import LiveDraft
from hivelet.gateway.core.records.traces import AttemptEnd
from hivelet.gateway.core.stores.budgets import BudgetStore, Reserved, Settlement
from hivelet.gateway.features.models.chat.tracing import PromptTracer
from hivelet.gateway.features.models.ports import AttemptResult, PreparedCall, Prompt
from hivelet.gateway.features.models.prompts import ResolvedPrompt
from hivelet.gateway.storage.database import LeaseLost, retry_on_outage
from hivelet.guardian.audit import AuditRecord

_SETTLING_SECONDS = 45
_SLOW_SECONDS = 0.05
"""How long a call is at its provider before the worker is told that the task only waits."""


@dataclass
class NotReserved(Exception):
    """Signals that no call was made. With a lease and no shortfall, other calls in flight hold the budget."""

    shortfall: Shortfall | None
    has_lease: bool = True
    """If not, a later attempt at the task may still have joined the call, and must look its effect up again."""


class ModelAttempts:
    def __init__(self, budgets: BudgetStore, drafts: Drafts, in_flight: InFlight) -> None:
        self._budgets = budgets
        self._drafts = drafts
        self._in_flight = in_flight
        self._tracer = PromptTracer()
        self._streaming: set[tuple[str, str]] = set()

    @contextmanager
    def _draft_owner(self, context: EffectContext, streams: bool) -> Iterator[str | None]:
        """Of a task's concurrent calls only the first streams, because their tokens would otherwise be mixed."""
        owner = context.snapshot.stream_owner
        if not (streams and owner) or (key := (context.worker.tenant, owner)) in self._streaming:
            yield None
            return
        self._streaming.add(key)
        try:
            yield owner
        finally:
            self._streaming.remove(key)

    async def make(
        self,
        context: EffectContext,
        resolved: ResolvedPrompt,
        prompt: Prompt,
        model: str,
        call: PreparedCall,
        audit: AuditRecord,
        notes: Sequence[str],
        *,
        streams: bool,
    ) -> tuple[AttemptResult, Settlement]:
        """Returns the attempt's result with its settlement, which the caller must store. If it raises, it settles."""
        worker, request, id = context.worker, resolved.request, uuid.uuid4().hex
        traced = await self._tracer.attempt(context, resolved, prompt, model, notes)
        with ExitStack() as stack:
            owner = stack.enter_context(self._draft_owner(context, streams))
            halted = stack.enter_context(self._in_flight.watch(worker.tenant, request.lease.task))
            terms = (call.most, context.spender(model), context.policy.limits, call.seconds + _SETTLING_SECONDS)
            try:
                reserved = await self._budgets.reserve((worker, request), id, *terms, audit, traced, owner)
            except LeaseLost:
                raise NotReserved(None, has_lease=False) from None
            if not isinstance(reserved, Reserved):
                raise NotReserved(reserved)
            self._tracer.stored(context, traced)
            del traced
            draft = on_text = None
            if owner and reserved.draft:
                draft = LiveDraft(owner, *reserved.draft, context.actor.run.tainted)
                on_text = stack.enter_context(self._drafts.writing(worker.tenant, context.snapshot.run, draft))
            if on_sent := AT_PROVIDER.get(None):
                stack.callback(asyncio.get_running_loop().call_later(_SLOW_SECONDS, on_sent).cancel)
            begun = time.monotonic()
            try:
                result = await self._in_flight.unless_ended(
                    worker.tenant, request.lease.task, call.attempt(on_text), halted
                )
            except BaseException:
                await self.settle(worker.tenant, Settlement(id, None, None, draft))
                raise
        ending = AttemptEnd(written=result.written, error=result.outcome.error)
        return replace(result, seconds=time.monotonic() - begun), Settlement(id, result.used, ending, draft)

    async def settle(self, tenant: str, settlement: Settlement | None) -> None:
        if settlement:
            await retry_on_outage(partial(self._budgets.settle, tenant, settlement))
