"""Defines amounts of tokens and dollars, and the refusal of a call that does not fit its budget."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import date
from typing import Literal

from hivelet.errors import Reason
from hivelet.gateway.storage.database import NANOS
from hivelet.guardian.verdicts import Verdict


@dataclass(frozen=True)
class Amount:
    tokens: int
    usd: float | None
    """The cost in dollars, or None if the model has no known price."""

    @property
    def nanos(self) -> int | None:
        # The cost is rounded up, after a first rounding has removed floating-point noise.
        return None if self.usd is None else math.ceil(round(self.usd * NANOS, 3))


@dataclass(frozen=True)
class Spender:
    """Names the row of the ledger that a model call is written to."""

    agent: str
    model: str
    caller: str
    user: str


EPOCH = date(1970, 1, 1)


def periods_of(day: date) -> tuple[int, str]:
    """Returns the names under which a day's and its month's spend are stored."""
    return (day - EPOCH).days, f"{day:%Y-%m}"


@dataclass(frozen=True)
class Shortfall:
    """Describes the budget that refused a reservation."""

    cause: Literal["over", "unpriced"]
    what: Literal["tokens", "usd"]
    pool: str
    """The pool whose budget it is, or an empty string for one of the namespace's."""
    period: Literal["day", "month", ""]
    left: float


def unpriced_refusal(model: str, owner: str, field: str) -> Verdict:
    message = (
        f"The model `{model}` has no known price, and {owner} has {field}. "
        "Give its CapabilityProfile a `cost`, with zeros if it is free."
    )
    return Verdict.deny(message, Reason.PRICE_UNKNOWN, "budget")


def budget_refusal(short: Shortfall, most: Amount, model: str, limit_sources: Mapping[str, str]) -> Verdict:
    """Explains a shortfall. `limit_sources` has the policy that sets each of the namespace's limits."""
    if short.pool:
        owner, field, waiting = f"`{short.pool.partition('/')[0]}`", f"`budget.{short.what}`", ""
    else:
        name = f"{short.what}Per{short.period.title()}"
        owner, field = f"the GuardianPolicy `{limit_sources[name]}`", f"`limits.{name}`"
        waiting = f" The count starts again with the next {short.period} in UTC."
    if short.cause == "unpriced":
        return unpriced_refusal(model, owner, field)
    needed, left = (f"${most.usd:.6f}", f"${short.left:.6f}") if short.what == "usd" else (most.tokens, int(short.left))
    smaller = ", or lower the model's `max_tokens`" if short.left else ""
    message = (
        f"The call may use {needed}{'' if short.what == 'usd' else ' tokens'}, and {left} is left. "
        f"Raise {field} of {owner}{smaller}.{waiting}"
    )
    return Verdict.deny(message, Reason.BUDGET_EXCEEDED, "budget")
