"""A model call: each attempt is cleared, reserved, made and settled."""

import asyncio
import uuid
from collections.abc import Awaitable, Callable
from contextlib import suppress
from enum import Enum, auto
from functools import partial

from hivelet.engine.core import OUTAGES
from hivelet.engine.gate import Gate
from hivelet.engine.outside import InFlight, Models, Prepared, Tried, patiently, unless_ended
from hivelet.errors import HiveletError, Reason
from hivelet.guardian.audit import AuditRecord
from hivelet.guardian.decisions import refuse_model
from hivelet.guardian.facts import Facts, ModelFacts
from hivelet.guardian.verdicts import Verdict
from hivelet.link.messages import Complete
from hivelet.link.records import Outcome
from hivelet.store.budgets import Amount, Shortfall
from hivelet.store.tasks import LeaseLost

_RETRY_AFTER_SECONDS = (0.5, 2.0)
_SETTLING_SECONDS = 45
_TOKEN_SECONDS = 0.03
"""Tokens that come within this time share one write."""


class _Later(Enum):
    BUSY = auto()
    RETRY = auto()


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


class ModelCalls:
    def __init__(self, models: Models) -> None:
        self._models = models
        self._in_flight = InFlight()

    async def complete(self, gate: Gate, request: Complete, afresh: Callable[[], Awaitable[Gate | Outcome]]) -> Outcome:
        """`afresh` gives a new gate, or the answer if another gateway has recorded one."""
        pauses = list(_RETRY_AFTER_SECONDS)
        key = (gate.worker.tenant, request.lease.task, request.key)
        with gate.engine.signals.watch(gate.worker.tenant, "settled") as watch:
            while True:
                result = await self._in_flight.join(key, partial(self._attempt, gate, request, last=not pauses))
                if isinstance(result, Outcome):
                    return result
                await (asyncio.sleep(pauses.pop(0)) if result is _Later.RETRY and pauses else watch.changed())
                if isinstance(fresh := await afresh(), Outcome):
                    return fresh
                gate = fresh

    async def _clear(self, gate: Gate, request: Complete) -> tuple[Facts, Prepared, AuditRecord]:
        actor = gate.actor
        asked = actor.facts("model", model=ModelFacts(profile=request.profile or ""))
        gate.refuse(asked, refuse_model(request.profile, actor))
        name, profile = gate.catalog.profile(request.profile or actor.grant.model)
        facts = actor.facts("model", model=ModelFacts(profile=name, name=profile.model.name), text=_text(request))
        record = await gate.clear(facts)
        try:
            return facts, await self._models.prepare(gate.worker.namespace, name, profile, request), record
        except HiveletError as error:
            if error.reason == Reason.DENIED:
                gate.refuse(facts, Verdict.deny(error.message, rule="address"))
            raise

    async def _attempt(self, gate: Gate, request: Complete, *, last: bool) -> Outcome | _Later:
        engine, worker, id = gate.engine, gate.worker, uuid.uuid4().hex
        facts, call, record = await self._clear(gate, request)
        daily, seconds = engine.policy(gate.catalog).limits, call.seconds + _SETTLING_SECONDS
        try:
            reserved = await engine.budgets.reserve((worker, request), id, call.most, daily, seconds, record)
        except LeaseLost:
            # A later attempt at the task may have joined this one, and `afresh` tells each whether it may go on.
            return _Later.RETRY
        if isinstance(reserved, Shortfall):
            gate.refuse(facts, budget_refusal(reserved, call.most, facts.model.profile))
        if not reserved:
            return _Later.BUSY
        used = None
        try:
            tried = await unless_ended(engine, worker.tenant, request.lease.task, _make(gate, request, call))
            used = tried.used
        finally:
            await patiently(partial(engine.budgets.settle, worker.tenant, id, used))
        if tried.transient and not last:
            return _Later.RETRY
        return await patiently(
            partial(engine.tasks.conclude, worker, request, tried.outcome, model=facts.model.profile)
        )
