"""A model call: its models take turns, and each attempt is cleared, reserved, made and settled."""

import asyncio
import time
import uuid
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial

from hivelet import tokens
from hivelet.engine.choosing import choice_for
from hivelet.engine.core import OUTAGES
from hivelet.engine.fallback import LONGEST_WAIT_SECONDS, Course
from hivelet.engine.gate import Gate, Refused
from hivelet.engine.outside import InFlight, Models, Prepared, Tried, patiently, unless_ended
from hivelet.engine.reinforcement import reinforced
from hivelet.engine.standings import model_id
from hivelet.errors import HiveletError, Reason
from hivelet.guardian.facts import Facts
from hivelet.guardian.verdicts import Verdict
from hivelet.link.messages import Complete
from hivelet.link.records import Outcome
from hivelet.resources.choice import Candidate, ModelChoice
from hivelet.store.budgets import Amount, Shortfall
from hivelet.store.connection import LeaseLost
from hivelet.store.tasks import Replied

_SETTLING_SECONDS = 45
_TOKEN_SECONDS = 0.03
"""Tokens that come within this time share one write."""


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


def _text(request: Complete) -> str:
    calls = [call.function.arguments for message in request.messages for call in message.tool_calls or []]
    return "\n\n".join([*(message.content for message in request.messages if message.content), *calls])


async def _make(gate: Gate, request: Complete, call: Prepared) -> Tried:
    voice = gate.position.voice
    if not (request.stream and voice):
        return await call.attempt(None)
    pieces: list[str] = []
    stirred = asyncio.Event()

    def hear(piece: str) -> None:
        pieces.append(piece)
        stirred.set()

    making = asyncio.create_task(call.attempt(hear))
    making.add_done_callback(lambda _: stirred.set())
    kind = "draft"
    try:
        while pieces or not making.done():
            await stirred.wait()
            stirred.clear()
            if text := "".join(pieces):
                pieces.clear()
                # The journal gets the whole reply, so a piece that is lost loses nothing.
                with suppress(*OUTAGES):
                    await gate.engine.tasks.tell(gate.worker.tenant, request.lease.task, voice, kind, text)
                kind = "token"
                await asyncio.wait([making], timeout=_TOKEN_SECONDS)
        return making.result()
    finally:
        making.cancel()


@dataclass(frozen=True)
class _Pause:
    seconds: float


def _facts(gate: Gate, request: Complete, name: str) -> Facts:
    return gate.actor.facts("model", model=gate.model_facts(name), text=_text(request))


class ModelCalls:
    def __init__(self, models: Models, in_flight: InFlight) -> None:
        self._models = models
        self._in_flight = in_flight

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
        engine, tenant = gate.engine, gate.worker.tenant
        candidates = await self._candidates(gate, request)
        ranked, ids = list(candidates), {name: model_id(gate.catalog, name) for name in candidates}
        rests = dict(zip(ranked, await engine.standings.rests(tenant, list(ids.values())), strict=True))
        order = list(course.order(ranked, rests))
        if not order:
            return await self._conclude(gate, request, course.failure())
        approved = [each for each in order if gate.position.yes and gate.has_yes(_facts(gate, request, each[0]))]
        name, wait = (approved or order)[0]
        if wait > LONGEST_WAIT_SECONDS:
            return await self._conclude(gate, request, course.failure((name, wait)))
        if wait > 0:
            return _Pause(wait)
        shaped = await reinforced(request, candidates[name].gaps.given())
        try:
            # A question starts the tries afresh, so a second one could lead back to the first for ever.
            may_ask = bool(approved) or not (gate.position.yes and course.has_failed)
            attempt = await self._attempt(gate, request, name, shaped.request, may_ask=may_ask)
        except Refused as refused:
            first = course.refused(name, refused.verdict)
            if course.is_over(ranked) and not course.has_failed:
                raise Refused(first, refused.record) from None
            with suppress(LeaseLost):
                await engine.tasks.permit(gate.worker, request, refused.record)
            return _Pause(0)
        if not isinstance(attempt, Tried):
            return attempt
        if attempt.outcome.error:
            if rest := course.failed(name, attempt):
                await patiently(partial(engine.standings.rest, tenant, ids[name], rest))
            if course.is_over(ranked):
                return await self._conclude(gate, request, course.failure(), Replied(name, ids[name], None, None))
            return _Pause(0)
        reply = {**shaped.restore(attempt.outcome.value), "model": name, "seconds": round(attempt.seconds, 3)}
        sums = {
            "calls": 1,
            "ms": round(attempt.seconds * 1000),
            "usd": (attempt.used and attempt.used.nanos) or 0,
            "written": attempt.written or tokens.estimate(attempt.outcome.value["text"]),
        }
        replied = Replied(
            name, ids[name], sums, " ".join(filter(None, [course.detour(ranked, name), shaped.note])) or None
        )
        return await self._conclude(gate, request, Outcome(value=reply), replied)

    async def _conclude(
        self, gate: Gate, request: Complete, outcome: Outcome, replied: Replied | None = None
    ) -> Outcome:
        return await patiently(partial(gate.engine.tasks.conclude, gate.worker, request, outcome, replied=replied))

    async def _attempt(
        self, gate: Gate, request: Complete, name: str, sent: Complete, *, may_ask: bool
    ) -> Tried | _Pause | None:
        engine, worker, id = gate.engine, gate.worker, uuid.uuid4().hex
        record = await gate.clear(facts := _facts(gate, request, name), may_ask=may_ask)
        try:
            call = await self._models.prepare(worker.namespace, name, gate.catalog.profiles[name], sent)
        except HiveletError as error:
            if error.reason == Reason.DENIED:
                gate.refuse(facts, Verdict.deny(error.message, rule="address"))
            return Tried(Outcome.failed(error.reason, error.message), None)
        daily, seconds = engine.policy(gate.catalog).limits, call.seconds + _SETTLING_SECONDS
        try:
            reserved = await engine.budgets.reserve((worker, request), id, call.most, daily, seconds, record)
        except LeaseLost:
            # A later attempt at the task may have joined this one, and `afresh` tells each whether it may go on.
            return _Pause(0)
        if isinstance(reserved, Shortfall):
            gate.refuse(facts, budget_refusal(reserved, call.most, name))
        if not reserved:
            return None
        used, begun = None, time.monotonic()
        try:
            tried = await unless_ended(engine, worker.tenant, request.lease.task, _make(gate, sent, call))
            used, seconds, model = tried.used, time.monotonic() - begun, gate.catalog.profiles[name].model
            engine.telemetry.model_called(gate.position.run, sent, model, tried.outcome, used, tried.written, seconds)
            return replace(tried, seconds=seconds)
        finally:
            await patiently(partial(engine.budgets.settle, worker.tenant, id, used))
