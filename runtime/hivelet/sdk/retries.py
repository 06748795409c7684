"""A step's timeout and retries. Each try is in the journal, and each pause is a durable wait."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import nullcontext, suppress
from dataclasses import dataclass
from functools import partial
from typing import Any, TypeVar

from hivelet import limits
from hivelet.base.values import Json
from hivelet.errors import HiveletError, Reason, TimedOut
from hivelet.protocol.worker.effects import Wait
from hivelet.sdk.runtime.attempt import Attempt

F = TypeVar("F", bound=Callable[..., Any])
_MARK = "__hivelet_retries__"
_LONGEST_PAUSE_SECONDS = 3_600
_PASSING = (
    *(Reason.AGENT_ERROR, Reason.MODEL_ERROR, Reason.EMPTY_REPLY, Reason.TOOL_ERROR),
    *(Reason.TIMEOUT, Reason.UNAVAILABLE, Reason.WORKER_LOST),
)


def seconds_of(value: float | None, what: str) -> float | None:
    if value is not None and not (isinstance(value, int | float) and 0 <= value <= limits.WAIT_SECONDS):
        raise HiveletError(Reason.INVALID_INPUT, f"{what} is a number of seconds, from 0 to ten years. Got {value!r}.")
    return value


@dataclass(frozen=True)
class Retries:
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
        return getattr(function.func if isinstance(function, partial) else function, _MARK, _NONE)


_NONE = Retries()


def step(*, retries: int = 0, backoff: float = 1, timeout: float | None = None) -> Callable[[F], F]:
    """Gives a function retries and a timeout, for when it runs as a step.

    The first pause is `backoff` seconds, and each is twice the last. `timeout` is for each try.
    """

    def mark(function: F) -> F:
        setattr(function, _MARK, Retries(retries, backoff, timeout))
        return function

    return mark


async def pause(attempt: Attempt, seconds: float) -> None:
    with suppress(TimedOut):
        await attempt.journal.remote(Wait, "sleep", None, seconds=seconds)


async def _timed(attempt: Attempt, title: str, seconds: float | None, run: Callable[[], Awaitable[Json]]) -> Json:
    # Parking would stop this clock.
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
    given: Retries,
    kind: str = "step",
) -> Json:
    """A handler's next try keeps what its earlier ones finished. A step's starts afresh."""
    journal, timed = attempt.journal, partial(_timed, attempt, f"{kind} `{name}`", given.timeout, run)

    async def tries(each: str) -> Json:
        earlier: list[str] = []
        for number in range(given.retries + 1):
            if kind == "handler":
                earlier.append(journal.carry_over(earlier))
            try:
                return await journal.local(each, name, arguments, timed)
            except Exception as error:
                if number == given.retries or (isinstance(error, HiveletError) and error.reason not in _PASSING):
                    raise
            await pause(attempt, min(given.backoff * 2**number, _LONGEST_PAUSE_SECONDS))
        raise AssertionError

    if kind == "step" and given.retries:
        # One place in the journal, however many tries it takes.
        return await journal.local(kind, name, arguments, partial(tries, "try"))
    return await tries(kind)
