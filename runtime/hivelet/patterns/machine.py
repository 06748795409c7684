"""Implements the state machine pattern, for a process that moves on events and timers."""

import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from pydantic import BaseModel

from hivelet.base.values import Json, as_json
from hivelet.errors import HiveletError, Reason, TimedOut, suggest
from hivelet.protocol.events import Event, input_of
from hivelet.resources.spec.topics import matches
from hivelet.sdk.agent import Agent
from hivelet.sdk.context import Context
from hivelet.sdk.functions import Function
from hivelet.sdk.retries import Retries, seconds_of
from hivelet.sdk.steps import run_bound

_CHECKPOINT, _JOURNAL_ENTRIES = "state", 100


@dataclass(frozen=True)
class Transition:
    """Describes a move to the state named `to`.

    The transition fires `on` an event of that type, `after` that many seconds in the current state, or at once if it
    has neither. `when` is a guard: a function that must return a true value for the transition to be taken.
    """

    to: str
    on: str | None = None
    after: float | None = None
    when: Callable[..., Any] | None = None


class State:
    """Describes one state of a `StateMachine`. A state with no transitions is final.

    `action` runs as a step when the machine enters the state. If it returns a dict, the dict updates the instance's
    data.
    """

    def __init__(self, *transitions: Transition, action: Callable[..., Any] | None = None) -> None:
        self.transitions = transitions
        self.action = action


class _Instance(BaseModel):
    """Holds all that an instance needs in order to go on without its journal."""

    state: str
    data: dict[str, Any]
    event: Event | None
    entered: float | None = None
    """When it began to wait in this state, or None if it has not got that far."""
    fired: int = 0
    """How many of the state's timers have fired, only to be refused by their guards."""


def _check(start: str, states: Mapping[str, State]) -> None:
    def refuse(message: str) -> HiveletError:
        return HiveletError(Reason.INVALID_CODE, message)

    if start not in states:
        raise refuse(f"`start` is the unknown state `{start}`. {suggest(start, states)}")
    for name, state in states.items():
        for each in state.transitions:
            if each.to not in states:
                raise refuse(f"`{name}` leads to the unknown state `{each.to}`. {suggest(each.to, states)}")
            if each.on and seconds_of(each.after, "`after`") is not None:
                raise refuse(f"A transition of `{name}` has `on` and `after`. Split it into two transitions.")
    reached = [start]
    for name in reached:
        for each in states[name].transitions:
            reached += [] if each.to in reached else [each.to]
            if not (each.on or each.when) and each.after is None:
                break
    if unreachable := [name for name in states if name not in reached]:
        raise refuse(f"Nothing leads from `{start}` to `{unreachable[0]}`. Add a transition, or remove that state.")


class StateMachine(Agent):
    """An agent that runs one instance of a state machine for each request, and each event of the type `started_by`.

    An instance begins in the state `start`, with its input as its data. `key` names the field of the data that
    identifies the instance. The instance receives only the events whose subject equals that field's value.

    The parameters of actions and guards are filled by name from the data. They may also take `ctx`, and `event`, which
    is the latest event. The task's result has the final `state` and the `data`.
    """

    def __init__(self, *, start: str, states: Mapping[str, State], key: str, started_by: str | None = None) -> None:
        super().__init__()
        _check(start, states)
        self._start, self._states, self._key = start, dict(states), key
        self.task(name="main")(self._main)
        if started_by:
            self.on(started_by, retries=0)(self._begin)

    async def _main(self, ctx: Context) -> Json:
        return await self._run(ctx, dict(ctx.input), None)

    async def _begin(self, ctx: Context, event: Event) -> Json:
        return await self._run(ctx, ({self._key: event.subject} if event.subject else {}) | input_of(event), event)

    async def _run(self, ctx: Context, data: dict[str, Json], event: Event | None) -> Json:
        if self._key not in data:
            raise HiveletError(Reason.INVALID_INPUT, f"The input needs `{self._key}`, the subject of its events.")
        saved = await ctx._journal.restore(_CHECKPOINT)
        instance = _Instance.model_validate(saved) if saved else _Instance(state=self._start, data=data, event=event)
        subject = str(data[self._key])
        while True:
            state = self._states[instance.state]
            if instance.entered is None:
                await _keep_journal_short(ctx, instance)
                await ctx.progress(instance.state)
                changes = state.action and await _apply(
                    ctx, state.action, instance.state, instance.data, instance.event
                )
                if isinstance(changes, dict):
                    instance.data = instance.data | changes
            if not state.transitions:
                return {"state": instance.state, "data": instance.data}
            name, event = await _next(ctx, instance, state.transitions, subject)
            instance = _Instance(state=name, data=instance.data, event=event)


async def _keep_journal_short(ctx: Context, instance: _Instance) -> None:
    """Replaces a long journal with the instance's state, once the replay has caught up."""
    journal = ctx._journal
    if len(journal.asked) > _JOURNAL_ENTRIES and not journal.recorded():
        # Data that is too large to be one value stays in the entries that it came from.
        try:
            state = as_json(instance, "The machine's state")
        except HiveletError:
            return
        await journal.checkpoint(_CHECKPOINT, state)


async def _apply(ctx: Context, call: Callable[..., Any], name: str, data: dict[str, Json], event: Event | None) -> Json:
    function = Function(call, "step", name)
    function.hints.setdefault("event", Event | None)
    last = {"event": as_json(event, "The event")} if "event" in function.named else {}
    return await run_bound(ctx._attempt, function, function.pick(data, last), Retries.of(call))


async def _next(
    ctx: Context, instance: _Instance, transitions: Sequence[Transition], subject: str
) -> tuple[str, Event | None]:
    """Waits until a transition fires and its guard holds. Returns the next state's name, and the latest event."""
    name, data, event = instance.state, instance.data, instance.event

    async def first(candidates: Iterable[Transition], event: Event | None) -> str | None:
        for each in candidates:
            if each.when is None or await _apply(ctx, each.when, f"{name} -> {each.to}", data, event):
                return each.to
        return None

    types = [each.on for each in transitions if each.on]
    timers = sorted((each for each in transitions if each.after is not None), key=lambda each: each.after or 0)
    if (entered := instance.entered) is None:
        if to := await first((each for each in transitions if not each.on and each.after is None), event):
            return to, event
        entered = instance.entered = await ctx.step(time.time) if timers else 0
    del timers[: instance.fired]
    while types or timers:
        await _keep_journal_short(ctx, instance)
        seconds_left = max((timers[0].after or 0) + entered - await ctx.step(time.time), 0) if timers else None
        received = None
        with suppress(TimedOut):
            received = await (
                ctx.wait_for(*types, subject=subject, timeout=seconds_left) if types else ctx.sleep(seconds_left or 0)
            )
        taken = (
            [each for each in transitions if each.on and matches([each.on], received.type)]
            if received
            else [timers.pop(0)]
        )
        instance.fired += not received
        if to := await first(taken, received or event):
            return to, received or event
    raise HiveletError(Reason.AGENT_ERROR, f"No guard lets it leave the state `{name}`.")
