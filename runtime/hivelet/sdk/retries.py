"""Runs a step with a timeout and retries. Each try is journaled, and each pause between tries is a durable wait."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import nullcontext, suppress
from dataclasses import dataclass
from functools import partial
from typing import Any, TypeVar

from hivelet import limits
from hivelet.base.values import Json
from hivelet.errors import TEMPORARY, HiveletError, Reason, TimedOut
from hivelet.protocol.worker.effects import Wait
from hivelet.sdk.runtime.attempt import Attempt

F = TypeVar("F", bound=Callable[..., Any])
_RETRIES_ATTRIBUTE = "__hivelet_retries__"
_LONGEST_PAUSE_SECONDS = 3_600


def seconds_of(value: float | None, what: str) -> float | None:
    """Returns a duration unchanged, or raises `InvalidInput` if it is out of range. `what` names it in the error."""
    if value is not None and not (isinstance(value, int | float) and 0 <= value <= limits.WAIT_SECONDS):
        raise HiveletError(Reason.INVALID_INPUT, f"{what} is a number of seconds, from 0 to ten years. Got {value!r}.")
    return value


@dataclass(frozen=True)
class Retries:
    """Holds the retry and timeout settings of a step or a handler."""

    retries: int = 0
    backoff: float = 1
    timeout: float | None = None

    def __post_init__(self) -> None:
        if not (isinstance(self.retries, int) and 0 <= self.retries <= 1_000):
            raise HiveletError(Reason.INVALID_CODE, f"`retries` is a whole number up to 1000. Got {self.retries!r}.")
        seconds_of(self.backoff, "`backoff`")
        seconds_of(self.timeout, "`timeout`")

    @staticmethod
    def of(function: object) -> "Retries":
        """Returns the settings that `@step` gave to a function, or else the defaults."""
        return getattr(function.func if isinstance(function, partial) else function, _RETRIES_ATTRIBUTE, _NO_RETRIES)


_NO_RETRIES = Retries()


def step(*, retries: int = 0, backoff: float = 1, timeout: float | None = None) -> Callable[[F], F]:
    """Gives the decorated function retries and a timeout, which apply when it runs as a step.

        @step(retries=3, timeout=30)
        async def charge(order: Order) -> Receipt: ...

    A step that raises an exception is tried again up to `retries` times. A `HiveletError` is retried only if its reason
    may be temporary. The first pause lasts `backoff` seconds, and each later pause is twice as long, up to an hour.
    `timeout` limits each try separately.
    """

    def mark(function: F) -> F:
        setattr(function, _RETRIES_ATTRIBUTE, Retries(retries, backoff, timeout))
        return function

    return mark


async def pause(attempt: Attempt, seconds: float) -> None:
    """Waits on a timer in the gateway, so that the task can be parked in the meantime."""
    with suppress(TimedOut):
        await attempt.journal.remote(Wait, "sleep", None, seconds=seconds)


async def _timed(attempt: Attempt, title: str, seconds: float | None, run: Callable[[], Awaitable[Json]]) -> Json:
    # A step with a timeout stays on its worker, because parking the task would discard this timer.
    with nullcontext() if seconds is None else attempt.activity.pinned():
        try:
            async with asyncio.timeout(seconds) as clock:
                return await run()
        except TimeoutError:
            if clock.expired():
                raise TimedOut(Reason.TIMEOUT, f"The {title} took over its `timeout` of {seconds:g} s.") from None
            raise


async def run_step(
    attempt: Attempt,
    name: str,
    arguments: object,
    run: Callable[[], Awaitable[Json]],
    retries: Retries,
    kind: str = "step",
    *,
    is_last: bool = False,
) -> Json:
    """Runs a step or a handler through the journal, with its timeout and retries.

    A handler's next try reuses the calls that its earlier tries finished. A step's next try starts from scratch.
    `is_last` is as for `Journal.local`.
    """
    journal, timed = attempt.journal, partial(_timed, attempt, f"{kind} `{name}`", retries.timeout, run)

    async def tries(entry_kind: str) -> Json:
        earlier: list[str] = []
        for number in range(retries.retries + 1):
            if kind == "handler":
                earlier.append(journal.carry_over(earlier))
            try:
                return await journal.local(entry_kind, name, arguments, timed, is_last=is_last and entry_kind == kind)
            except Exception as error:
                if number == retries.retries or (isinstance(error, HiveletError) and error.reason not in TEMPORARY):
                    raise
            await pause(attempt, min(retries.backoff * 2**number, _LONGEST_PAUSE_SECONDS))
        raise AssertionError

    if kind == "step" and retries.retries:
        # The tries are nested in one entry, so that the step has one position in the journal however many it takes.
        return await journal.local(kind, name, arguments, partial(tries, "try"), is_last=is_last)
    return await tries(kind)
