"""Makes a model call, trying its ranked models in turn.

Each attempt is authorised by the guardian, reserved in the budgets, sent to the provider and then settled.
"""

import asyncio
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial

from hivelet.base import tokens
from hivelet.base.allowance import MemoryReservation
from hivelet.errors import HiveletError, Reason
from hivelet.gateway.core.effect_context import EffectContext, EffectDenied
from hivelet.gateway.core.in_flight import InFlight
from hivelet.gateway.core.records.budgets import budget_refusal
from hivelet.gateway.core.stores.budgets import Settlement
from hivelet.gateway.core.stores.files import FileStore
from hivelet.gateway.core.telemetry.recorder import Telemetry
from hivelet.gateway.features.models.attachments import bytes_to_load, has_pictures, with_files
from hivelet.gateway.features.models.attempts import ModelAttempts, NotReserved
from hivelet.gateway.features.models.fallback import LONGEST_WAIT_SECONDS, FallbackState
from hivelet.gateway.features.models.ports import (
    CALL_SECONDS,
    Adjustments,
    AttemptResult,
    Models,
    PreparedCall,
    Prompt,
    PromptTooLong,
)
from hivelet.gateway.features.models.prompts import ResolvedPrompt, resolve_prompt
from hivelet.gateway.features.models.reinforcement import ReshapedPrompt, reinforced
from hivelet.gateway.features.models.selection import ModelSelector
from hivelet.gateway.features.models.slots import CallSlots, Key
from hivelet.gateway.features.models.spans import count_call, model_span
from hivelet.gateway.features.models.stats import model_id
from hivelet.gateway.features.models.store import ModelCallRecord, ModelStore
from hivelet.gateway.features.sessions.effects import SessionEffects
from hivelet.gateway.storage.database import LeaseLost, retry_on_outage
from hivelet.gateway.storage.pubsub import PubSub
from hivelet.guardian.facts import Facts
from hivelet.guardian.verdicts import Verdict
from hivelet.protocol.journal import Outcome
from hivelet.protocol.transcript import ModelReply
from hivelet.protocol.worker.call_parameters import CallParameters
from hivelet.protocol.worker.effects import Complete
from hivelet.resources.kinds.profile import ProfileSpec
from hivelet.resources.spec.choice import Candidate, ModelChoice

_LEAST_DEFAULT_TOKENS = 4_096
"""The lowest value to which a default `max_tokens` is reduced when the budget cannot cover more."""
_SHORTENED = "The prompt outgrew the model's context window, so notes or a summary took the place of older parts."
_RESHAPED = "The model is weak at tools or at JSON, so the request also spelled out the form of its reply."
_IN_PARTS = "A long text was read in parts, because the model handles long texts badly."


def _text(prompt: Prompt) -> str:
    """Returns all the text of a prompt's messages that the provider will read."""
    texts = [*(message.text for message in prompt.messages), *prompt.pdf_texts]
    texts += [call.arguments for message in prompt.messages for call in message.calls]
    return "\n\n".join(filter(None, [*texts, *(part.text for each in prompt.messages for part in each.reasoning)]))


@dataclass(frozen=True)
class _Pause:
    """Asks `ModelCalls.complete` to continue after this many seconds, or once a model has a free slot."""

    seconds: float
    slot: Key | None = None


def _facts(context: EffectContext, prompt: Prompt, name: str) -> Facts:
    return context.actor.facts("model", model=context.model_facts(name), text=_text(prompt))


def _with_parameters(profile: ProfileSpec, given: CallParameters | None) -> ProfileSpec:
    """Returns the profile with a call's own parameters. A call can lower the profile's limits, but not raise them."""
    if given is None:
        return profile
    own, update = profile.model.parameters, given.model_dump(exclude_none=True, exclude={"tool_choice"})
    for name, limit in (("max_tokens", own.max_tokens), ("timeout", own.timeout or CALL_SECONDS)):
        if limit and name in update:
            update[name] = min(update[name], limit)
    model = profile.model.model_copy(update={"parameters": own.model_copy(update=update)})
    return profile.model_copy(update={"model": model})


def _usage(result: AttemptResult) -> tuple[int, int] | None:
    written = result.written or 0
    return (result.used.tokens - written, written) if result.used else None


def _cheaper(adjustments: Adjustments, prompt: Prompt, call: PreparedCall, may_shrink: bool) -> Adjustments | None:
    """Returns the next way to fit a call into a budget that has refused it, or None if there is none left."""
    if not adjustments.counts_words:
        return replace(adjustments, counts_words=True)
    if may_shrink and call.max_tokens > _LEAST_DEFAULT_TOKENS:
        return replace(adjustments, max_tokens=max(call.max_tokens // 2, _LEAST_DEFAULT_TOKENS))
    return replace(adjustments, pdfs_as_text=True, max_tokens=None) if prompt.pdf_texts else None


class ModelCalls:
    """Handles the `Complete` effect, which is one model call."""

    def __init__(
        self,
        models: Models,
        store: ModelStore,
        selector: ModelSelector,
        sessions: SessionEffects,
        files: FileStore,
        attempts: ModelAttempts,
        in_flight: InFlight,
        pubsub: PubSub,
        telemetry: Telemetry,
    ) -> None:
        self._models = models
        self._store = store
        self._selector = selector
        self._sessions = sessions
        self._files = files
        self._attempts = attempts
        self._in_flight = in_flight
        self._pubsub = pubsub
        self._slots = CallSlots()
        self._telemetry = telemetry

    async def complete(self, context: EffectContext, request: Complete) -> Outcome:
        """Tries the ranked models in turn until one answers, and journals its reply."""
        key, fallback = (context.worker.tenant, request.lease.task, request.key), FallbackState()
        with self._pubsub.watch(context.worker.tenant, "settled") as watch:
            while True:
                result = await self._in_flight.join(key, partial(self._advance, context, request, fallback))
                if isinstance(result, Outcome):
                    return result
                if result is None:
                    await watch.changed()
                else:
                    await (self._slots.wait(result.slot) if result.slot else asyncio.sleep(result.seconds))
                if isinstance(fresh := await context.refreshed(), Outcome):
                    return fresh
                context = fresh

    async def _prompt_for(
        self, context: EffectContext, resolved: ResolvedPrompt, name: str, adjustments: Adjustments
    ) -> tuple[Prompt, list[str]]:
        """Returns the prompt for a model, and notes on the files that it goes without.

        The content of denied turns is left out if it would get the call denied. Otherwise, text that a rule denied in
        one turn would get every later turn denied too.
        """

        async def build(withhold: bool) -> tuple[Prompt, list[str]]:
            prompt, worker = resolved.prompt(withhold=withhold), context.worker
            if not any(message.attachments for message in prompt.messages):
                return prompt, []
            inputs = await self._models.inputs(context.catalog.profiles[name])
            read = partial(self._files.contents, worker.tenant, context.snapshot.run)
            return await with_files(prompt, name, adjustments.narrowed(inputs), read)

        found = await build(False)
        if resolved.has_denied_turn and await context.would_deny(_facts(context, found[0], name)):
            return await build(True)
        return found

    async def _is_approved(
        self, context: EffectContext, resolved: ResolvedPrompt, name: str, adjustments: Adjustments
    ) -> bool:
        with suppress(HiveletError):
            prompt, _ = await self._prompt_for(context, resolved, name, adjustments)
            return await context.is_approved(_facts(context, prompt, name))
        return False

    async def _candidates(self, context: EffectContext, request: Complete) -> dict[str, Candidate]:
        actor, catalog = context.actor, context.catalog
        for name in [each.profile for each in request.models] or [""]:
            context.check_model(name or None)
        if available := {each.profile: each for each in request.models if each.profile in catalog.profiles}:
            return available
        named = ModelChoice.model_construct(profile=request.models[0].profile) if request.models else actor.grant.model
        choice = await self._selector.choice_for(context, named, context.worker.pool.role, actor.grant.models)
        return {each.profile: each for each in choice.ranking}

    async def _advance(
        self, context: EffectContext, request: Complete, fallback: FallbackState
    ) -> Outcome | _Pause | None:
        """Makes one attempt with the next model in line.

        Returns the journaled outcome, or a pause before the next attempt. Returns None if other calls in flight hold
        the budget that this one needs.
        """
        resolved = await resolve_prompt(context, request, self._sessions)
        context, prompt = context.with_taint(True) if resolved.tainted else context, resolved.prompt()
        # The files stay in memory until the provider has answered, so a namespace's calls with large ones take turns.
        memory = MemoryReservation(context.worker.namespace, "prompts")
        try:
            if size := bytes_to_load(prompt):
                await memory.take(size)
            return await self._try_next(context, resolved, fallback, has_pictures(prompt))
        finally:
            memory.resize(0)

    async def _try_next(
        self, context: EffectContext, resolved: ResolvedPrompt, fallback: FallbackState, needs_sight: bool
    ) -> Outcome | _Pause | None:
        tenant, request = context.worker.tenant, resolved.request
        candidates = await self._candidates(context, request)
        ranked, ids = list(candidates), {name: model_id(context.catalog, name) for name in candidates}
        sight_reason = None
        if len(ranked) > 1 and needs_sight:
            seeing = await self._selector.best_at_seeing(context, ranked)
            sight_reason = f"`{seeing[0]}` came first, because it can see." if seeing[0] != ranked[0] else None
            ranked = list(dict.fromkeys([*seeing, *ranked]))
        cooldowns = dict(zip(ranked, await self._store.cooldowns(tenant, list(ids.values())), strict=True))
        order = list(fallback.order(ranked, cooldowns))
        if not order:
            return await self._record_reply(context, request, fallback.failure())
        approved = [
            (name, wait)
            for name, wait in (order if context.snapshot.approval else [])
            if await self._is_approved(context, resolved, name, fallback.adjustments[name])
        ]
        name, wait = (approved or order)[0]
        if wait > LONGEST_WAIT_SECONDS:
            return await self._record_reply(context, request, fallback.failure((name, wait)))
        if wait > 0:
            return _Pause(wait)
        try:
            prompt, file_notes = await self._prompt_for(context, resolved, name, fallback.adjustments[name])
        except HiveletError as error:
            fallback.failed(name, AttemptResult(Outcome.failed(error.reason, error.message), None))
            return (
                await self._record_reply(context, request, fallback.failure())
                if fallback.is_over(ranked)
                else _Pause(0)
            )
        if self._slots.is_full(slot := (tenant, name), context.catalog.profiles[name]):
            return _Pause(0, slot)
        try:
            reshaped = reinforced(prompt, candidates[name].gaps.given())
            # Asking for approval restarts the attempts, so a second request could lead back to the first, forever.
            may_ask = bool(approved) or not (context.snapshot.approval and fallback.has_failed)
            with self._slots.taken(slot):
                attempt = await self._attempt(
                    context, resolved, name, prompt, reshaped, fallback, file_notes, may_ask=may_ask
                )
        except PromptTooLong as long:
            if prompt.pdf_texts:
                fallback.adjustments[name] = replace(fallback.adjustments[name], pdfs_as_text=True)
                return _Pause(0)
            overflow = await asyncio.to_thread(resolved.with_turns, long.overflow)
            shortened = ModelCallRecord(name, ids[name], None, None, [_IN_PARTS if overflow.span else _SHORTENED])
            return await self._record_reply(context, request, Outcome(value=overflow.model_dump()), shortened)
        except EffectDenied as refused:
            first = fallback.refused(name, refused.verdict)
            if fallback.is_over(ranked) and not fallback.has_failed:
                raise EffectDenied(first, refused.record) from None
            with suppress(LeaseLost):
                await context.record_decision(refused.record)
            return _Pause(0)
        if not isinstance(attempt, tuple):
            return attempt
        result, notes, settlement = attempt

        def errors() -> dict[str, str]:
            return {ids[each]: error for each, error in fallback.general_errors.items() if each in ids}

        if result.outcome.error:
            await self._attempts.settle(tenant, settlement)
            if cooldown := fallback.failed(name, result):
                await retry_on_outage(partial(self._store.start_cooldown, tenant, ids[name], cooldown))
            # A model's refusal is final, because asking the next model would be a way around it.
            model_refused = result.outcome.error.reason == Reason.MODEL_REFUSED
            if model_refused or fallback.is_over(ranked):
                failure = result.outcome if model_refused else fallback.failure()
                return await self._record_reply(
                    context, request, failure, ModelCallRecord(name, ids[name], None, None, errors=errors())
                )
            return _Pause(0)
        raw_reply = ModelReply.stored(result.outcome.value)
        measured = {"seconds": round(result.seconds, 3), "usage": request.parameters and _usage(result)}
        reply = raw_reply.model_copy(update={"message": reshaped.restore(raw_reply.message), **measured})
        sums = {
            "calls": 1,
            "ms": round(result.seconds * 1000),
            "usd": (result.used and result.used.nanos) or 0,
            "written": result.written or tokens.estimate(raw_reply.message.text),
        }
        fallback_reason = " ".join(filter(None, [sight_reason, fallback.fallback_reason(ranked, name)])) or None
        outcome = Outcome(value=reply.model_dump(mode="json"))
        call_record = ModelCallRecord(name, ids[name], sums, fallback_reason, [*resolved.gaps, *file_notes, *notes])
        call_record = replace(call_record, unavailable=fallback.unavailable(ranked, name), errors=errors())
        return await self._record_reply(context, request, outcome, call_record, settlement)

    async def _record_reply(
        self,
        context: EffectContext,
        request: Complete,
        outcome: Outcome,
        call_record: ModelCallRecord | None = None,
        settlement: Settlement | None = None,
    ) -> Outcome:
        write = partial(self._store.record_reply, context.worker, request, outcome, call_record, settlement)
        return await retry_on_outage(partial(write, taints=context.actor.run.tainted))

    async def _attempt(
        self,
        context: EffectContext,
        resolved: ResolvedPrompt,
        name: str,
        original: Prompt,
        reshaped: ReshapedPrompt,
        fallback: FallbackState,
        file_notes: Sequence[str],
        *,
        may_ask: bool,
    ) -> tuple[AttemptResult, Sequence[str], Settlement | None] | _Pause | None:
        """Authorises, reserves and makes one attempt.

        Returns its result, the notes for the task's record, and what the caller must settle. The guardian checks the
        `original` prompt, and the provider gets the `reshaped` one. A pause or None means the same as for `_advance`.
        """
        worker, request, sent = context.worker, resolved.request, reshaped.prompt
        profile = _with_parameters(context.catalog.profiles[name], request.parameters)
        record = await context.authorize(facts := _facts(context, original, name), may_ask=may_ask)
        try:
            call = await self._models.prepare(
                worker.namespace, name, profile, sent, fallback.adjustments[name], context.catalog.shared.get(name)
            )
        except HiveletError as error:
            if error.reason == Reason.DENIED:
                context.check(facts, Verdict.deny(error.message, rule="address"))
            return AttemptResult(Outcome.failed(error.reason, error.message), None), (), None
        notes = [*file_notes, *call.notes, *([_RESHAPED] if sent is not original else [])]
        try:
            made = await self._attempts.make(
                context, resolved, original, name, call, record, notes, streams=sent.stream
            )
        except NotReserved as refusal:
            if (shortfall := refusal.shortfall) is None:
                return None if refusal.has_lease else _Pause(0)
            cheaper = _cheaper(fallback.adjustments[name], sent, call, profile.model.parameters.max_tokens is None)
            if not cheaper or shortfall.cause == "unpriced":
                context.check(facts, budget_refusal(shortfall, call.most, name, context.policy.limit_sources))
            fallback.adjustments[name] = cheaper or fallback.adjustments[name]
            return _Pause(0)
        result, settlement = made
        count_call(worker.namespace, name, result)
        if self._telemetry.traces:
            span = model_span(sent, profile.model, call.max_tokens, result)
            self._telemetry.send_effect_span(span, context.snapshot.run, request, result.seconds)
        return result, call.notes, settlement
