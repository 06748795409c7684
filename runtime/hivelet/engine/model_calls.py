"""A model call: its models take turns, and each attempt is cleared, reserved, made and settled."""

import asyncio
import time
import uuid
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial

from hivelet import tokens
from hivelet.engine.choosing import choice_for
from hivelet.engine.drafts import Drafts
from hivelet.engine.fallback import LONGEST_WAIT_SECONDS, Course
from hivelet.engine.gate import Gate, Refused
from hivelet.engine.outside import InFlight, Models, Prompt, Tried, patiently, unless_ended
from hivelet.engine.prompts import Gathered, gather
from hivelet.engine.reinforcement import reinforced
from hivelet.engine.standings import model_id
from hivelet.errors import HiveletError, Reason
from hivelet.guardian.facts import Facts
from hivelet.guardian.verdicts import Verdict
from hivelet.link.messages import Complete
from hivelet.link.records import Outcome
from hivelet.link.transcript import ModelReply
from hivelet.resources.choice import Candidate, ModelChoice
from hivelet.store.budgets import Amount, Shortfall
from hivelet.store.connection import LeaseLost
from hivelet.store.tasks import Replied

_SETTLING_SECONDS = 45
_LEAST_DEFAULT_TOKENS = 4_096
"""A default `max_tokens` shrinks to this, where the budget has no more."""


def budget_refusal(short: Shortfall, most: Amount, model: str) -> Verdict:
    field = f"`budget.{short.what}`" if short.seat else f"`limits.{short.what}PerDay`"
    owner = f"`{short.seat.partition('/')[0]}`" if short.seat else "the namespace's GuardianPolicy"
    if short.cause == "unpriced":
        message = (
            f"The model `{model}` has no known price, and {owner} has {field}. "
            "Give its CapabilityProfile a `cost`, with zeros if it is free."
        )
        return Verdict.deny(message, Reason.PRICE_UNKNOWN, "budget")
    needed, left = (f"${most.usd:.6f}", f"${short.left:.6f}") if short.what == "usd" else (most.tokens, int(short.left))
    message = (
        f"The call may use {needed}{'' if short.what == 'usd' else ' tokens'}, and {left} is left. "
        f"Raise {field} of {owner}, or lower the model's `max_tokens`."
    )
    return Verdict.deny(message, Reason.BUDGET_EXCEEDED, "budget")


def _text(prompt: Prompt) -> str:
    """All that the provider will read."""
    texts = [message.text for message in prompt.messages]
    texts += [call.arguments for message in prompt.messages for call in message.calls]
    return "\n\n".join(filter(None, [*texts, *(part.text for each in prompt.messages for part in each.reasoning)]))


@dataclass(frozen=True)
class _Pause:
    seconds: float


def _facts(gate: Gate, prompt: Prompt, name: str) -> Facts:
    return gate.actor.facts("model", model=gate.model_facts(name), text=_text(prompt))


async def _prompt_for(gate: Gate, gathered: Gathered, name: str) -> Prompt:
    """What a rule denied in one turn would have every later turn denied. The model then goes on without it."""
    prompt = gathered.prompt()
    if gathered.has_denied_turn and await gate.would_deny(_facts(gate, prompt, name)):
        return gathered.prompt(withhold=True)
    return prompt


class ModelCalls:
    def __init__(self, models: Models, in_flight: InFlight) -> None:
        self._models = models
        self._in_flight = in_flight
        self._drafts = Drafts()

    async def complete(self, gate: Gate, request: Complete, afresh: Callable[[], Awaitable[Gate | Outcome]]) -> Outcome:
        """`afresh` gives a new gate, or the answer if another gateway has recorded one."""
        key, course = (gate.worker.tenant, request.lease.task, request.key), Course()
        with gate.engine.signals.watch(gate.worker.tenant, "settled") as watch:
            while True:
                result = await self._in_flight.join(key, partial(self._advance, gate, request, course))
                if isinstance(result, Outcome):
                    return result
                await (asyncio.sleep(result.seconds) if result else watch.changed())
                if isinstance(fresh := await afresh(), Outcome):
                    return fresh
                gate = fresh

    async def _candidates(self, gate: Gate, request: Complete) -> dict[str, Candidate]:
        actor, catalog = gate.actor, gate.catalog
        for name in [each.profile for each in request.models] or [""]:
            gate.refuse_model(name or None)
        if left := {each.profile: each for each in request.models if each.profile in catalog.profiles}:
            return left
        named = ModelChoice.model_construct(profile=request.models[0].profile) if request.models else actor.grant.model
        choice = await choice_for(gate, self._models, named, gate.worker.seat.role, actor.grant.models)
        return {each.profile: each for each in choice.ranking}

    async def _advance(self, gate: Gate, request: Complete, course: Course) -> Outcome | _Pause | None:
        """Tries the model whose turn it is. None: the budget is held by others."""
        engine, tenant, gathered = gate.engine, gate.worker.tenant, await gather(gate, request)
        gate = gate.with_taint(True) if gathered.tainted else gate
        candidates = await self._candidates(gate, request)
        ranked, ids = list(candidates), {name: model_id(gate.catalog, name) for name in candidates}
        rests = dict(zip(ranked, await engine.standings.rests(tenant, list(ids.values())), strict=True))
        order = list(course.order(ranked, rests))
        if not order:
            return await self._conclude(gate, request, course.failure())
        approved = [
            (name, wait)
            for name, wait in (order if gate.position.yes else [])
            if await gate.has_yes(_facts(gate, await _prompt_for(gate, gathered, name), name))
        ]
        name, wait = (approved or order)[0]
        if wait > LONGEST_WAIT_SECONDS:
            return await self._conclude(gate, request, course.failure((name, wait)))
        if wait > 0:
            return _Pause(wait)
        prompt = await _prompt_for(gate, gathered, name)
        shaped = await reinforced(prompt, candidates[name].gaps.given())
        try:
            # A question starts the tries afresh, so a second one could lead back to the first for ever.
            may_ask = bool(approved) or not (gate.position.yes and course.has_failed)
            attempt = await self._attempt(gate, request, name, prompt, shaped.prompt, course, may_ask=may_ask)
        except Refused as refused:
            first = course.refused(name, refused.verdict)
            if course.is_over(ranked) and not course.has_failed:
                raise Refused(first, refused.record) from None
            with suppress(LeaseLost):
                await engine.tasks.permit(gate.worker, request, refused.record)
            return _Pause(0)
        if not isinstance(attempt, tuple):
            return attempt
        tried, notes = attempt
        if tried.outcome.error:
            if rest := course.failed(name, tried):
                await patiently(partial(engine.standings.rest, tenant, ids[name], rest))
            # Asking the next model would be a way round a refusal.
            refused_it = tried.outcome.error.reason == Reason.MODEL_REFUSED
            if refused_it or course.is_over(ranked):
                failure = tried.outcome if refused_it else course.failure()
                return await self._conclude(gate, request, failure, Replied(name, ids[name], None, None))
            return _Pause(0)
        said = ModelReply.stored(tried.outcome.value)
        reply = said.model_copy(update={"message": shaped.restore(said.message), "seconds": round(tried.seconds, 3)})
        sums = {
            "calls": 1,
            "ms": round(tried.seconds * 1000),
            "usd": (tried.used and tried.used.nanos) or 0,
            "written": tried.written or tokens.estimate(said.message.text),
        }
        detour = " ".join(filter(None, [course.detour(ranked, name), shaped.note])) or None
        outcome = Outcome(value=reply.model_dump(mode="json"))
        replied = Replied(name, ids[name], sums, detour, [*gathered.gaps, *notes])
        outcome = await self._conclude(gate, request, outcome, replied)
        await self._drafts.close(gate, tried)
        return outcome

    async def _conclude(
        self, gate: Gate, request: Complete, outcome: Outcome, replied: Replied | None = None
    ) -> Outcome:
        conclude = partial(gate.engine.tasks.conclude, replied=replied, taints=gate.actor.run.tainted)
        return await patiently(partial(conclude, gate.worker, request, outcome))

    async def _attempt(
        self, gate: Gate, request: Complete, name: str, asked: Prompt, sent: Prompt, course: Course, *, may_ask: bool
    ) -> tuple[Tried, Sequence[str]] | _Pause | None:
        """Gives how the try went, and what the task's record must say of it."""
        engine, worker, id, profile = gate.engine, gate.worker, uuid.uuid4().hex, gate.catalog.profiles[name]
        record = await gate.clear(facts := _facts(gate, asked, name), may_ask=may_ask)
        try:
            call = await self._models.prepare(worker.namespace, name, profile, sent, course.adjustments[name])
        except HiveletError as error:
            if error.reason == Reason.DENIED:
                gate.refuse(facts, Verdict.deny(error.message, rule="address"))
            return Tried(Outcome.failed(error.reason, error.message), None), ()
        daily, seconds = engine.policy(gate.catalog).limits, call.seconds + _SETTLING_SECONDS
        try:
            reserved = await engine.budgets.reserve((worker, request), id, call.most, daily, seconds, record)
        except LeaseLost:
            # A later attempt at the task may have joined this one, and `afresh` tells each whether it may go on.
            return _Pause(0)
        if isinstance(reserved, Shortfall):
            may_shrink = profile.model.parameters.max_tokens is None and call.max_tokens > _LEAST_DEFAULT_TOKENS
            if may_shrink and reserved.cause != "unpriced":
                fewer = max(call.max_tokens // 2, _LEAST_DEFAULT_TOKENS)
                course.adjustments[name] = replace(course.adjustments[name], max_tokens=fewer)
                return _Pause(0)
            gate.refuse(facts, budget_refusal(reserved, call.most, name))
        if not reserved:
            return None
        used, begun = None, time.monotonic()
        try:
            making = self._drafts.attempt(gate, call) if sent.stream else call.attempt(None)
            tried = await unless_ended(engine, worker.tenant, request.lease.task, making)
            used, tried = tried.used, replace(tried, seconds=time.monotonic() - begun)
            engine.telemetry.model_called(gate.position.run, request, sent, profile.model, call.max_tokens, tried)
            return tried, call.notes
        finally:
            await patiently(partial(engine.budgets.settle, worker.tenant, id, used))
